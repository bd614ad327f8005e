package plant

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// LogConfig says what log a device keeps. Interval and Capacity must be set.
type LogConfig struct {
	Method   string   // "ring" (the default), "file" or "window"
	Points   []string // by default, all that are in registers
	Interval time.Duration
	Capacity int
	// Since is when logging began. With the zero time, the log is always full.
	Since time.Time
	// Erased fills the entries that are not yet written with ones, not zeros.
	Erased bool
	// NoHead leaves the pointer to the next entry out of [Log.TOML].
	NoHead bool

	Time string         // "unix32" (the default), "bytes", "bcd" or "registers"
	Zone *time.Location // of the device's clock, by default UTC
	// ClockError is how far ahead the device's clock is. Records are taken at multiples of Interval in true time, and
	// are stamped with the device's time.
	ClockError time.Duration
	// ReadClock adds the device's clock register to [Log.TOML]. The input compares that clock with its own, so use it
	// only if [Config.Now] is the input's clock too.
	ReadClock bool

	ByEntry bool // a file's record numbers count entries, not registers

	ByTime    bool // a window is chosen by a time, not an index
	Shows     int  // how many records a window shows, by default 1
	Advances  bool // reading a window moves it on
	SeekPolls int  // how often the ready register says no after each write
}

// The holding registers of a log, and its file.
const (
	logHeadAt    = 900
	logSelectAt  = 902
	logReadyAt   = 910
	logClockAt   = 920
	logRecordsAt = 1000
	logFile      = 1
)

// Log is a device's circular log. A record is its time and then its points, and
// is worked out when it is read, so the log follows [Config.Now] at any speed.
type Log struct {
	config LogConfig
	device *Device
	points []*point
	length int // of a record, in registers
	writes atomic.Int64

	// The window, under the device's lock.
	shown   int64 // an entry, or a record's number if it is chosen by time
	seeking int   // how many more polls of the ready register say no
}

// KeepLog gives the device a log. It panics if c describes none.
func (d *Device) KeepLog(c LogConfig) *Log {
	c.Method = cmp.Or(c.Method, "ring")
	c.Time = cmp.Or(c.Time, "unix32")
	c.Zone = cmp.Or(c.Zone, time.UTC)
	c.Shows = max(c.Shows, 1)

	l := &Log{config: c, device: d, length: logTimeWords[c.Time]}
	for i := range d.Model.points {
		p := &d.Model.points[i]
		if p.format != bitFormat && (c.Points == nil || slices.Contains(c.Points, p.name)) {
			l.points = append(l.points, p)
			l.length += p.format.words()
		}
	}

	const room = tableSize - logRecordsAt
	switch {
	case !slices.Contains([]string{"ring", "file", "window"}, c.Method) || logTimeWords[c.Time] == 0:
		panic(fmt.Sprintf("plant: no log has the method %q and the time %q", c.Method, c.Time))
	case len(l.points) == 0 || len(l.points) < len(c.Points):
		panic(fmt.Sprintf("plant: %s cannot log the points %q", d.Name, c.Points))
	case c.Interval < time.Second || c.Interval%time.Second != 0:
		panic("plant: a log's interval is a whole number of seconds")
	case c.Capacity < 1 || c.Capacity*l.length > room:
		panic(fmt.Sprintf("plant: a log of %d registers a record holds from 1 to %d", l.length, room/l.length))
	}
	d.addHook(l.answer)
	return l
}

// Writes counts the write requests that the device has handled since it got the log, including refused ones.
func (l *Log) Writes() int { return int(l.writes.Load()) }

// TOML returns the table [inputs.modbus.history] that reads the log. It goes
// after the input's other keys, whose points must include the log's.
func (l *Log) TOML() string {
	var b strings.Builder
	b.WriteString("[inputs.modbus.history]\n")
	fmt.Fprintf(&b, "method = %q\nrecords = %d\nrecord_length = %d\n", l.config.Method, l.config.Capacity, l.length)
	l.writeSourceKeys(&b)
	l.writeTimeKeys(&b)

	b.WriteString("points = [\n")
	at := logTimeWords[l.config.Time]
	for _, p := range l.points {
		fmt.Fprintf(&b, "  { name = %q, at = %d, type = %q },\n", p.name, at, typeNames[p.format])
		at += p.format.words()
	}
	b.WriteString("]\n")
	return b.String()
}

const windowKeys = `allow_writes = true
window = { by = %q, select = { register = "holding:%d" }, ready = { register = "holding:%d" }, records = %d, advances = %t }
`

// writeSourceKeys writes the keys that say where the records are.
func (l *Log) writeSourceKeys(b *strings.Builder) {
	c := l.config
	if c.Method == "window" {
		by := "index"
		if c.ByTime {
			by = "time"
		}
		fmt.Fprintf(b, windowKeys, by, logSelectAt, logReadyAt, c.Shows, c.Advances)
	}
	if c.Method == "file" {
		counts := "registers"
		if c.ByEntry {
			counts = "entries"
		}
		fmt.Fprintf(b, "file = { number = %d, counts = %q }\n", logFile, counts)
	} else {
		fmt.Fprintf(b, "register = \"holding:%d\"\n", logRecordsAt)
	}
	if !c.NoHead && !c.ByTime {
		fmt.Fprintf(b, "head = { register = \"holding:%d\" }\n", logHeadAt)
	}
}

// writeTimeKeys writes the keys that say how the device tells the time.
func (l *Log) writeTimeKeys(b *strings.Builder) {
	c := l.config
	form := fmt.Sprintf("type = %q", c.Time)
	if c.Time != "unix32" || c.Zone != time.UTC {
		fmt.Fprintf(b, "timezone = %q\n", c.Zone)
		if c.Time == "unix32" {
			form += ", local = true"
		}
	}
	fmt.Fprintf(b, "time = { at = 0, %s }\n", form)
	if c.ReadClock {
		fmt.Fprintf(b, "clock = { register = \"holding:%d\", %s }\n", logClockAt, form)
	}
}

// Records are numbered by their time, in intervals since 1970. Record n is in
// entry n modulo the capacity.

func (l *Log) newest(now time.Time) int64 {
	return now.Unix() / int64(l.config.Interval/time.Second)
}

func (l *Log) recordTime(n int64) time.Time {
	return time.Unix(n*int64(l.config.Interval/time.Second), 0)
}

// entry returns what an entry holds now.
func (l *Log) entry(entry int64, now time.Time) []byte {
	newest := l.newest(now)
	capacity := int64(l.config.Capacity)
	age := ((newest-entry)%capacity + capacity) % capacity
	return l.record(newest-age, now)
}

func (l *Log) holds(n int64, now time.Time) bool {
	newest := l.newest(now)
	return n <= newest && n > newest-int64(l.config.Capacity) && !l.recordTime(n).Before(l.config.Since)
}

// record returns record n, or an empty one if the log does not hold it.
func (l *Log) record(n int64, now time.Time) []byte {
	if !l.holds(n, now) {
		if l.config.Erased {
			return slices.Repeat([]byte{0xFF}, 2*l.length)
		}
		return make([]byte, 2*l.length)
	}
	data := l.stamp(l.recordTime(n))
	for _, p := range l.points {
		for i := range p.format.words() {
			word, _ := l.device.word(cell{table: p.table, address: p.address + i}, l.recordTime(n).Unix(), 0)
			data = binary.BigEndian.AppendUint16(data, word)
		}
	}
	return data
}

var logTimeWords = map[string]int{"unix32": 2, "bytes": 3, "bcd": 3, "registers": 6}

// stamp encodes what the device's clock shows at t. In every format, a later time compares greater as bytes.
func (l *Log) stamp(t time.Time) []byte {
	t = t.Add(l.config.ClockError).In(l.config.Zone)
	if l.config.Time == "unix32" {
		_, offset := t.Zone()
		return binary.BigEndian.AppendUint32(nil, uint32(t.Unix()+int64(offset)))
	}

	var data []byte
	for _, part := range []int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second()} {
		switch l.config.Time {
		case "registers":
			data = binary.BigEndian.AppendUint16(data, uint16(part))
		case "bcd":
			data = append(data, byte(part%100/10*16+part%10))
		default:
			data = append(data, byte(part%100))
		}
	}
	return data
}
