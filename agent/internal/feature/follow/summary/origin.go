package summary

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// sameBatch is how far apart values can be collected and still share an origin.
const sameBatch = int64(time.Second)

// Origin says how some of a cell's values were stored. That decides whose values stand where two stores have a slot.
type Origin struct {
	// From is the first slot that it applies to. It is 0 for a cell's first origin.
	From     int64
	Revision int
	// Collected is when the values were backfilled or imported. It is 0 for values that were polled.
	Collected int64
	Imported  bool
}

// polledOnce is the origins of nearly every cell, which share it.
var polledOnce = []Origin{{Revision: 1}}

func originOf(r *frame.Row) Origin {
	origin := Origin{From: r.Slot, Revision: r.Revision, Imported: r.Flags&sdk.Imported != 0}
	if r.Flags&(sdk.Imported|sdk.Backfilled) != 0 {
		origin.Collected = r.CollectedAt
	}
	return origin
}

func (o Origin) isContinuedBy(next Origin) bool {
	apart := max(next.Collected-o.Collected, o.Collected-next.Collected)
	return o.Revision == next.Revision && o.Imported == next.Imported && apart < sameBatch
}

// OriginAt returns the origin of a slot. It is zero if the cell has none.
func (c *Cell) OriginAt(slot int64) Origin {
	var found Origin
	for i, origin := range c.Origins {
		if i > 0 && origin.From > slot {
			break
		}
		found = origin
	}
	return found
}

// noteOrigin takes the origin of the value that was added last.
func (m *CellMaker) noteOrigin(origin Origin) {
	c := &m.cells[len(m.cells)-1]
	if len(c.Origins) == 0 {
		origin.From = 0
		if origin == polledOnce[0] {
			c.Origins = polledOnce
			return
		}
	} else if c.Origins[len(c.Origins)-1].isContinuedBy(origin) {
		return
	}
	c.Origins = append(c.Origins, origin)
}

// encodeOrigins lists the origins of each cell that has others than the cell before.
func encodeOrigins(cells []Cell) string {
	var e codec.Encoder
	var previous []Origin
	var collected int64
	for i := range cells {
		c := &cells[i]
		if slices.Equal(c.Origins, previous) {
			continue
		}
		previous = c.Origins
		e.Int(int64(i))
		e.Int(int64(len(c.Origins)))
		for j, origin := range c.Origins {
			if j > 0 {
				e.Int((origin.From - c.First) / c.Interval)
			}
			revision := int64(origin.Revision)
			if origin.Imported {
				revision = -revision
			}
			e.Int(revision)
			e.Delta(&collected, origin.Collected)
		}
	}
	return string(e.Bytes())
}

// decodeOrigins gives a day's cells their origins.
func decodeOrigins(cells []Cell, text string) error {
	d := codec.NewDecoder([]byte(text))
	var origins []Origin
	var collected int64
	next := 0
	for d.Remaining() > 0 {
		index := d.Int()
		if d.Err() != nil || index < int64(next) || index >= int64(len(cells)) {
			return errDamaged
		}
		setOrigins(cells[next:index], origins)
		next = int(index)

		origins = nil
		for j := range d.Length() {
			var origin Origin
			if j > 0 {
				origin.From = cells[index].First + d.Int()*cells[index].Interval
			}
			revision := d.Int()
			origin.Revision = int(max(revision, -revision))
			origin.Imported = revision < 0
			origin.Collected = d.Delta(&collected)
			origins = append(origins, origin)
		}
	}
	if d.Err() != nil {
		return errDamaged
	}
	setOrigins(cells[next:], origins)
	return nil
}

func setOrigins(cells []Cell, origins []Origin) {
	for i := range cells {
		cells[i].Origins = origins
	}
}
