package importer

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type slotKey struct {
	source *sdk.Source
	slot   time.Time
}

func (r *row) key() slotKey {
	return slotKey{r.source, clock.Schedule{Interval: r.source.Interval, Offset: r.source.Offset}.Nearest(r.at)}
}

// place gives each slot the rows of the one time that is nearest to it.
func place(rows []*row, o Options) Result {
	result := Result{Rows: len(rows)}
	refuse := func(r *row, format string, args ...any) {
		result.Refused = append(result.Refused, Note{r.line, shorten(fmt.Sprintf(format, args...))})
	}
	show := func(slot time.Time) string { return slot.In(o.Zone).Format(time.RFC3339Nano) }

	var fit []*row
	nearest := map[slotKey]*row{}
	for _, r := range rows {
		key := r.key()
		empty := !slices.ContainsFunc(r.values, func(v sdk.Value) bool { return !v.IsZero() })
		switch away := r.at.Sub(key.slot).Abs(); {
		case empty && r.marked: // the device had no value, and the row rightly says so
		case empty:
			refuse(r, "the row has no value")
		case r.at.After(o.Now):
			refuse(r, "%q is in the future", r.typed)
		case key.slot.After(o.Now):
			refuse(r, "%q belongs to the slot %s, which is in the future", r.typed, show(key.slot))
		case o.Tolerance > 0 && away > o.Tolerance:
			refuse(r, "%q is %s from the nearest slot, %s, and --tolerance is %s", r.typed, away, show(key.slot), o.Tolerance)
		default:
			fit = append(fit, r)
			if best := nearest[key]; best == nil || nearer(r.at, best.at, key.slot) {
				nearest[key] = r
			}
		}
	}
	for _, r := range fit {
		key := r.key()
		if best := nearest[key]; !best.at.Equal(r.at) {
			refuse(r, "%q belongs to the slot %s, which goes to the nearer time on line %d", r.typed, show(key.slot), best.line)
			continue
		}
		result.Readings = append(result.Readings, &sdk.Reading{Source: r.source, Slot: key.slot, DeviceTime: r.at, Values: r.values})
	}
	slices.SortFunc(result.Refused, byLine)
	return result
}

// nearer gives a tie to the later time, which is inside the slot as a poll would be.
func nearer(a, b, slot time.Time) bool {
	da, db := a.Sub(slot).Abs(), b.Sub(slot).Abs()
	return da < db || da == db && a.After(b)
}
