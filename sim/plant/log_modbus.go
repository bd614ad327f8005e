package plant

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"
)

const (
	functionWriteOne     = 0x06
	functionWriteSeveral = 0x10
	functionReadFile     = 0x14
	maxFileRegisters     = 121
)

var writingFunctions = []byte{0x05, functionWriteOne, 0x0F, functionWriteSeveral, 0x15, 0x16, 0x17}

// answer is the hook by which a device serves its log.
func (l *Log) answer(request []byte, now time.Time) []byte {
	switch function := request[0]; {
	case slices.Contains(writingFunctions, function):
		l.writes.Add(1)
		if l.config.Method == "window" {
			return l.choose(request, now)
		}
	case function == functionReadFile && l.config.Method == "file":
		return l.readFile(request, now)
	case Table(function) == Holding && len(request) == 5:
		first := wordAt(request, 1)
		count := wordAt(request, 3)
		if count < 1 || count > maxRegisters {
			return nil
		}
		if data := l.registers(first, count, now); len(data) == 2*count {
			return append([]byte{function, byte(len(data))}, data...)
		}
	}
	return nil
}

func wordAt(b []byte, i int) int { return int(binary.BigEndian.Uint16(b[i:])) }

// registers returns what a read gets. Any other size than was asked for is a refusal.
func (l *Log) registers(first, count int, now time.Time) []byte {
	c := l.config
	switch {
	case first == logHeadAt:
		return binary.BigEndian.AppendUint16(nil, uint16((l.newest(now)+1)%int64(c.Capacity)))
	case first == logClockAt:
		return l.stamp(now)
	case c.Method == "ring" && first >= logRecordsAt:
		return l.stretch(first-logRecordsAt, count, now)
	case c.Method != "window":
	case first == logReadyAt && l.seeking > 0:
		l.seeking--
		return []byte{0, 0}
	case first == logReadyAt:
		return []byte{0, 1}
	case first == logRecordsAt && count == c.Shows*l.length:
		return l.window(now)
	}
	return nil
}

// stretch returns registers of the log, as if its entries lay end to end.
func (l *Log) stretch(first, count int, now time.Time) (data []byte) {
	if first+count > l.config.Capacity*l.length {
		return nil
	}
	for entry := first / l.length; entry*l.length < first+count; entry++ {
		data = append(data, l.entry(int64(entry), now)...)
	}
	return data[2*(first%l.length):][:2*count]
}

// readFile takes one sub-request only, as many devices do.
func (l *Log) readFile(request []byte, now time.Time) []byte {
	if len(request) != 9 || request[1] != 7 {
		return refusal(request, illegalValue)
	}
	first := wordAt(request, 5)
	count := wordAt(request, 7)
	most := maxFileRegisters
	if l.config.ByEntry {
		first = first * l.length
		most = l.length
	}
	if request[2] != 6 || wordAt(request, 3) != logFile || count < 1 || count > most {
		return refusal(request, illegalAddress)
	}
	data := l.stretch(first, count, now)
	if data == nil {
		return refusal(request, illegalAddress)
	}
	return append([]byte{functionReadFile, byte(2 + len(data)), byte(1 + len(data)), 6}, data...)
}

// choose sets the window to an entry, or to the first record at or after a time.
func (l *Log) choose(request []byte, now time.Time) []byte {
	var value []byte
	switch {
	case request[0] == functionWriteOne && len(request) == 5:
		value = request[3:]
	case request[0] != functionWriteSeveral:
		return refusal(request, illegalFunction)
	case len(request) < 6 || int(request[5]) != len(request)-6 || 2*wordAt(request, 3) != len(request)-6:
		return refusal(request, illegalValue)
	default:
		value = request[6:]
	}
	switch {
	case wordAt(request, 1) != logSelectAt:
		return refusal(request, illegalAddress)
	case l.config.ByTime && len(value) == 2*logTimeWords[l.config.Time]:
		newest := l.newest(now)
		l.shown = newest - int64(l.config.Capacity)
		for l.shown <= newest && (!l.holds(l.shown, now) || bytes.Compare(l.stamp(l.taken(l.shown)), value) < 0) {
			l.shown++
		}
	case !l.config.ByTime && len(value) == 2 && wordAt(value, 0) < l.config.Capacity:
		l.shown = int64(wordAt(value, 0))
	default:
		return refusal(request, illegalValue)
	}
	l.seeking = l.config.SeekPolls
	return slices.Clone(request[:5])
}

// window is empty while the device seeks.
func (l *Log) window(now time.Time) (data []byte) {
	if l.seeking > 0 {
		return make([]byte, 2*l.config.Shows*l.length)
	}
	for i := range int64(l.config.Shows) {
		if l.config.ByTime {
			data = append(data, l.record(l.shown+i, now)...)
		} else {
			data = append(data, l.entry(l.shown+i, now)...)
		}
	}
	if l.config.Advances {
		l.shown += int64(l.config.Shows)
	}
	return data
}
