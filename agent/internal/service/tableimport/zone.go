package tableimport

import (
	"encoding/binary"
	"slices"
	"time"
)

// A zone is described for a little more than the years that a table can name.
const (
	firstZoneYear = 1969
	lastZoneYear  = 2201
)

// Zone describes a time zone by its offsets from UTC. Sending its name would not work: "Local" means another zone in a
// command whose TZ differs from the agent's.
type Zone struct {
	Name    string       `json:"name"`
	Periods []ZonePeriod `json:"periods"`
}

// ZonePeriod lasts until the next one.
type ZonePeriod struct {
	Start  int64 `json:"start"`  // in Unix seconds
	Offset int   `json:"offset"` // in seconds east of UTC
}

// NewZone describes a location.
func NewZone(location *time.Location) Zone {
	zone := Zone{Name: location.String()}
	start := time.Date(firstZoneYear, 1, 1, 0, 0, 0, 0, location)
	for start.Year() <= lastZoneYear {
		_, offset := start.Zone()
		zone.Periods = append(zone.Periods, ZonePeriod{Start: start.Unix(), Offset: offset})

		_, end := start.ZoneBounds()
		if end.IsZero() {
			break
		}
		// After a zone's last listed transition, ZoneBounds ends a leap year's last period a day early, and so would
		// not advance.
		if !end.After(start) {
			end = start.Add(24 * time.Hour)
		}
		start = end
	}
	return zone
}

// Location returns the zone for package time, which takes one only in the format TZif (RFC 8536).
func (z Zone) Location() (*time.Location, error) {
	var starts, types, records []byte
	var offsets []int
	for _, period := range z.Periods {
		if !slices.Contains(offsets, period.Offset) {
			offsets = append(offsets, period.Offset)
			records = binary.BigEndian.AppendUint32(records, uint32(period.Offset))
			records = append(records, 0, 0) // no daylight flag, and an empty abbreviation
		}
		starts = binary.BigEndian.AppendUint64(starts, uint64(period.Start))
		types = append(types, byte(slices.Index(offsets, period.Offset)))
	}

	abbreviations := []byte{0}
	data := slices.Concat(
		tzifHeader(0, 0, 0), // the section for 32-bit times is left empty
		tzifHeader(len(z.Periods), len(offsets), len(abbreviations)),
		starts, types, records, abbreviations,
	)
	return time.LoadLocationFromTZData(z.Name, data)
}

func tzifHeader(transitions, types, abbreviationBytes int) []byte {
	const reservedBytes = 15
	header := append([]byte("TZif2"), make([]byte, reservedBytes)...)
	// The first three counts are of UT indicators, standard indicators and leap seconds.
	for _, count := range []int{0, 0, 0, transitions, types, abbreviationBytes} {
		header = binary.BigEndian.AppendUint32(header, uint32(count))
	}
	return header
}
