package readinglog

import (
	"database/sql"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// deviceTable numbers the sources of the segment that is being written.
//
// A segment begins with the roll as it was at that time, so it can be read without any other file. Further sources are
// appended to that list when a revision or an outage refers to a device as it was configured at another time.
type deviceTable struct {
	devices []ledger.Enrollment
	byKey   map[ledger.Key][]int64
	// byPointer spares the sources of the roll a search by their names.
	byPointer map[*sdk.Source]int64
	written   int // how many of the devices the segment has
}

func newDeviceTable(roll []ledger.Enrollment) *deviceTable {
	t := &deviceTable{devices: slices.Clip(roll), byKey: make(map[ledger.Key][]int64, len(roll)), written: len(roll)}
	t.byPointer = make(map[*sdk.Source]int64, len(roll))
	for i, e := range roll {
		key := ledger.KeyOf(e.Source)
		t.byKey[key] = append(t.byKey[key], int64(i))
		t.byPointer[e.Source] = t.indexOf(e.Source)
	}
	return t
}

// indexOf returns a source's number, and adds the source if it is new.
func (t *deviceTable) indexOf(source *sdk.Source) int64 {
	if index, ok := t.byPointer[source]; ok {
		return index
	}
	key := ledger.KeyOf(source)
	for _, index := range t.byKey[key] {
		known := t.devices[index].Source
		if known == source || sameDescription(known, source) {
			return index
		}
	}
	index := int64(len(t.devices))
	t.devices = append(t.devices, ledger.Enrollment{Source: source})
	t.byKey[key] = append(t.byKey[key], index)
	return index
}

// insertUnwritten adds to the segment's roll the devices that it lacks.
func (t *deviceTable) insertUnwritten(tx *sql.Tx, segment int64) error {
	if t.written == len(t.devices) {
		return nil
	}
	row, err := newRollRow(segment, t.written, t.devices[t.written:])
	if err != nil {
		return err
	}
	_, err = tx.Exec(insertRoll, row.fields()...)
	return err
}

// sameDescription compares two sources of one device.
func sameDescription(a, b *sdk.Source) bool {
	return a.Interval == b.Interval &&
		a.Offset == b.Offset &&
		maps.Equal(a.Tags, b.Tags) &&
		slices.Equal(a.Points, b.Points) &&
		a.Meter.Equal(b.Meter)
}
