package plant

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"
)

const (
	maxFileRegisters = 121
	// fileReferenceType is the only one that function 20 has.
	fileReferenceType = 6
)

var writingFunctions = []byte{
	functionWriteCoil, functionWriteOne, functionWriteCoils, functionWriteSeveral,
	functionWriteFile, functionMaskWrite, functionReadWrite,
}

// answer is the hook by which a device serves its log.
func (l *Log) answer(request []byte, now time.Time) []byte {
	function := request[0]
	switch {
	case slices.Contains(writingFunctions, function):
		l.writes.Add(1)
		if l.config.Method == "window" {
			return l.selectWindow(request, now)
		}
	case function == functionReadFile && l.config.Method == "file":
		return l.readFile(request, now)
	case Table(function) == Holding && len(request) == fixedPDUSize:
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

// registers returns the data for a read. A result of another size than was requested means that the log does not serve
// this read.
func (l *Log) registers(first, count int, now time.Time) []byte {
	c := l.config
	switch {
	case first == logHeadAt:
		return binary.BigEndian.AppendUint16(nil, uint16((l.newest(now)+1)%int64(c.Capacity)))
	case first == logClockAt:
		return l.stamp(now)
	case c.Method == "ring" && first >= logRecordsAt:
		return l.flatRegisters(first-logRecordsAt, count, now)
	case c.Method != "window":
		return nil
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

// flatRegisters returns registers of the log, as if its entries lay end to end.
func (l *Log) flatRegisters(first, count int, now time.Time) []byte {
	if first+count > l.config.Capacity*l.length {
		return nil
	}
	var data []byte
	for entry := first / l.length; entry*l.length < first+count; entry++ {
		data = append(data, l.entry(int64(entry), now)...)
	}
	start := 2 * (first % l.length)
	return data[start : start+2*count]
}

// readFile takes one sub-request only, as many devices do.
func (l *Log) readFile(request []byte, now time.Time) []byte {
	if len(request) != 9 || request[1] != 7 {
		return exceptionPDU(request, illegalValue)
	}
	first := wordAt(request, 5)
	count := wordAt(request, 7)
	maxCount := maxFileRegisters
	if l.config.ByEntry {
		first *= l.length
		maxCount = l.length
	}
	if request[2] != fileReferenceType || wordAt(request, 3) != logFile || count < 1 || count > maxCount {
		return exceptionPDU(request, illegalAddress)
	}
	data := l.flatRegisters(first, count, now)
	if data == nil {
		return exceptionPDU(request, illegalAddress)
	}
	return append([]byte{functionReadFile, byte(2 + len(data)), byte(1 + len(data)), fileReferenceType}, data...)
}

// selectWindow sets the window to an entry, or to the first record at or after a time.
func (l *Log) selectWindow(request []byte, now time.Time) []byte {
	var value []byte
	switch {
	case request[0] == functionWriteOne && len(request) == fixedPDUSize:
		value = request[3:]
	case request[0] != functionWriteSeveral:
		return exceptionPDU(request, illegalFunction)
	case len(request) < 6 || int(request[5]) != len(request)-6 || 2*wordAt(request, 3) != len(request)-6:
		return exceptionPDU(request, illegalValue)
	default:
		value = request[6:]
	}

	switch {
	case wordAt(request, 1) != logSelectAt:
		return exceptionPDU(request, illegalAddress)
	case l.config.ByTime && len(value) == 2*logTimeWords[l.config.Time]:
		l.shown = l.firstRecordSince(value, now)
	case !l.config.ByTime && len(value) == 2 && wordAt(value, 0) < l.config.Capacity:
		l.shown = int64(wordAt(value, 0))
	default:
		return exceptionPDU(request, illegalValue)
	}
	l.seeking = l.config.SeekPolls
	return slices.Clone(request[:fixedPDUSize])
}

// firstRecordSince returns the number of the first record whose stamp is not
// before this one, or of the record after the newest if there is none.
func (l *Log) firstRecordSince(stamp []byte, now time.Time) int64 {
	newest := l.newest(now)
	for n := newest - int64(l.config.Capacity); n <= newest; n++ {
		if l.holds(n, now) && bytes.Compare(l.stamp(l.recordTime(n)), stamp) >= 0 {
			return n
		}
	}
	return newest + 1
}

// window returns the records that the window shows, which are empty while the device seeks.
func (l *Log) window(now time.Time) []byte {
	if l.seeking > 0 {
		return make([]byte, 2*l.config.Shows*l.length)
	}
	var data []byte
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
