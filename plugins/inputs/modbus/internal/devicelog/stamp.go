package devicelog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/codec"
)

// Form is a way to hold a time in registers.
type Form uint8

// The forms.
const (
	Seconds   Form = iota + 1 // an unsigned 32-bit count
	Bytes                     // a binary byte for each part
	BCD                       // two decimal digits in a byte for each part
	Registers                 // a register for each part
)

// parts are the letters of [Stamp.Fields], from the year to the second.
const parts = "YMDhms"

// Stamp says how a device writes a time.
//
// A Stamp reads and writes wall times: the digits on the device's display, held in a [time.Time] in UTC.
// [Stamp.Instants] converts a wall time to real instants.
type Stamp struct {
	Form   Form
	Order  codec.Order // of Seconds
	Epoch  time.Time   // of Seconds
	Fields string      // of the others: a letter for each part, or - for one to skip
	Local  bool        // the wall time is in the device's zone, and not in UTC
}

// CheckFields says what is wrong with a value for [Stamp.Fields].
func CheckFields(fields string) error {
	if strings.Trim(fields, parts+"-") != "" {
		return fmt.Errorf("%q may hold only Y, M and D for the date, h, m and s for the time, and - for a part to skip", fields)
	}
	for _, part := range parts {
		if n := strings.Count(fields, string(part)); n > 1 || n == 0 && part != 's' {
			return errors.New("each of Y, M, D, h and m must appear once, and s at most once; M is the month and m the minute")
		}
	}
	return nil
}

// Words is the number of registers that the time takes.
func (s Stamp) Words() int {
	switch s.Form {
	case Seconds:
		return 2
	case Registers:
		return len(s.Fields)
	}
	return (len(s.Fields) + 1) / 2
}

// Resolution is the least difference between two times.
func (s Stamp) Resolution() time.Duration {
	if s.Form == Seconds || strings.Contains(s.Fields, "s") {
		return time.Second
	}
	return time.Minute
}

// blank reports whether the time that data starts with is all 0 or all 1, as
// memory is before it is written.
func (s Stamp) blank(data []byte) bool {
	data = data[:2*s.Words()]
	return (data[0] == 0 || data[0] == 0xFF) && !slices.ContainsFunc(data, func(b byte) bool { return b != data[0] })
}

// Decode returns the wall time that data starts with, if it is one.
func (s Stamp) Decode(data []byte) (time.Time, bool) {
	if s.blank(data) {
		return time.Time{}, false
	}
	if s.Form == Seconds {
		count := binary.BigEndian.Uint32(reorder(data[:4], s.Order))
		return s.Epoch.Add(time.Duration(count) * time.Second), true
	}

	var values [len(parts)]int
	for i, field := range s.Fields {
		part := strings.IndexRune(parts, field)
		switch {
		case part < 0:
			continue
		case s.Form == Registers:
			values[part] = int(binary.BigEndian.Uint16(data[2*i:]))
		case s.Form == Bytes:
			values[part] = int(data[i])
		case data[i]>>4 > 9 || data[i]&0xF > 9:
			return time.Time{}, false
		default:
			values[part] = int(data[i]>>4*10 + data[i]&0xF)
		}
	}
	if values[0] < 100 {
		values[0] += 2000
	}

	// time.Date turns 31 April into 1 May, so a date is valid only if its parts are unchanged.
	wall := time.Date(values[0], time.Month(values[1]), values[2], values[3], values[4], values[5], 0, time.UTC)
	exists := splitTime(wall) == values
	plausibleYear := values[0] >= 1970 && values[0] < 2200
	return wall, exists && plausibleYear
}

// Encode returns the registers that hold a wall time, with a year of two digits
// in a byte and of four in a register.
func (s Stamp) Encode(wall time.Time) []byte {
	if s.Form == Seconds {
		count := max(0, wall.Unix()-s.Epoch.Unix())
		return reorder(binary.BigEndian.AppendUint32(nil, uint32(count)), s.Order)
	}
	data := make([]byte, 2*s.Words())
	values := splitTime(wall)
	for i, field := range s.Fields {
		part := strings.IndexRune(parts, field)
		switch {
		case part < 0:
			continue
		case s.Form == Registers:
			binary.BigEndian.PutUint16(data[2*i:], uint16(values[part]))
		case s.Form == Bytes:
			data[i] = byte(values[part] % 100)
		default:
			data[i] = byte(values[part]%100/10<<4 | values[part]%10)
		}
	}
	return data
}

func splitTime(t time.Time) [len(parts)]int {
	return [...]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second()}
}

// reorder returns a copy of data converted between big-endian and order o. The conversion is its own inverse.
func reorder(data []byte, o codec.Order) []byte {
	data = slices.Clone(data)
	if o.LowWordFirst {
		slices.Reverse(data)
	}
	if o.LowWordFirst != o.LowByteFirst {
		for word := range slices.Chunk(data, 2) {
			slices.Reverse(word)
		}
	}
	return data
}

// Instants returns, in order, each time at which a clock in the zone shows this
// wall time: none in the hour that spring skips, and two in the hour that autumn
// repeats. [time.Date] would pick one in both cases.
func (s Stamp) Instants(wall time.Time, zone *time.Location) []time.Time {
	if !s.Local {
		return []time.Time{wall}
	}
	var found []time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 0, 24 * time.Hour} {
		_, offset := wall.Add(near).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second)
		if s.wall(t, zone).Equal(wall) && !slices.ContainsFunc(found, t.Equal) {
			found = append(found, t)
		}
	}
	slices.SortFunc(found, time.Time.Compare)
	return found
}

// Times returns the instants of the time that data starts with, if it is one.
func (s Stamp) Times(data []byte, zone *time.Location) []time.Time {
	wall, ok := s.Decode(data)
	if !ok {
		return nil
	}
	return s.Instants(wall, zone)
}

// wall returns what a clock in the zone shows at t.
func (s Stamp) wall(t time.Time, zone *time.Location) time.Time {
	if !s.Local {
		return t.UTC()
	}
	_, offset := t.In(zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
