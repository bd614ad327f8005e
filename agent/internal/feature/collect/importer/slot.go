package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type slotKey struct {
	source *sdk.Source
	slot   time.Time
}

func (r *row) key() slotKey { return slotKey{r.source, r.slot} }

// away returns how far the row lies from its slot.
func (r *row) away() time.Duration { return r.at.Sub(r.slot).Abs() }

// place gives each slot the rows of the one time that is nearest to it.
func place(rows []*row, o Options) (Result, error) {
	result := Result{Rows: len(rows)}
	refuse := func(r *row, format string, args ...any) {
		result.Refused = append(result.Refused, Note{r.line, shorten(fmt.Sprintf(format, args...))})
	}
	show := func(slot time.Time) string { return slot.In(o.Zone).Format(time.RFC3339Nano) }

	var usable []*row
	for _, r := range rows {
		empty := !slices.ContainsFunc(r.values, func(v sdk.Value) bool { return !v.IsZero() })
		switch {
		case empty && r.marked: // the device had no value, and the row rightly says so
		case empty:
			refuse(r, "the row has no value")
		case r.at.After(o.Now):
			refuse(r, "%q is in the future", r.typed)
		default:
			usable = append(usable, r)
		}
	}
	if err := chooseSlots(usable, o); err != nil {
		return Result{}, err
	}

	var fit []*row
	for _, r := range usable {
		switch {
		case r.refusal != "":
			refuse(r, "%s", r.refusal)
		case r.slot.After(o.Now):
			refuse(r, "%q belongs to the slot %s, which is in the future", r.typed, show(r.slot))
		case o.Tolerance > 0 && r.away() > o.Tolerance:
			refuse(r, "%q is %s from the nearest slot, %s, and --tolerance is %s", r.typed, r.away(), show(r.slot), o.Tolerance)
		default:
			fit = append(fit, r)
		}
	}

	var filed []*row
	nearest := nearestRows(fit)
	sources := map[filing]*sdk.Source{}
	for _, r := range fit {
		if best := nearest[r.key()]; !best.at.Equal(r.at) {
			refuse(r, "%q belongs to the slot %s, which goes to the nearer time on line %d", r.typed, show(r.slot), best.line)
			continue
		}
		filed = append(filed, r)
		result.Readings = append(result.Readings, &sdk.Reading{
			Source:     r.filedSource(sources),
			Slot:       r.slot,
			DeviceTime: r.at,
			Values:     r.values,
		})
	}
	slices.SortFunc(result.Refused, byLine)
	result.Notices = slices.Concat(refiledNotices(filed), movedNotices(filed))
	return result, nil
}

// chooseSlots gives each row the input's nearest slot, or one at the row's own time.
func chooseSlots(rows []*row, o Options) error {
	byDevice := map[*sdk.Source][]*row{}
	for _, r := range rows {
		r.slot = clock.Of(r.source).Nearest(r.at)
		r.length = r.source.Interval
		byDevice[r.source] = append(byDevice[r.source], r)
	}
	for _, own := range byDevice {
		if err := refile(own, o); err != nil {
			return err
		}
	}
	return nil
}

// nearestRows returns for each slot the first of the rows that are nearest to it.
func nearestRows(rows []*row) map[slotKey]*row {
	nearest := map[slotKey]*row{}
	for _, r := range rows {
		if best := nearest[r.key()]; best == nil || nearer(r.at, best.at, r.slot) {
			nearest[r.key()] = r
		}
	}
	return nearest
}

// nearer gives a tie to the later time, which is inside the slot as a poll would be.
func nearer(a, b, slot time.Time) bool {
	da := a.Sub(slot).Abs()
	db := b.Sub(slot).Abs()
	return da < db || da == db && a.After(b)
}

// refiledNotices has a sentence for each routine by which rows were filed at their own time.
func refiledNotices(filed []*row) []string {
	type group struct {
		rows    int
		devices []string
	}
	groups := map[string]*group{}
	byRefiler := map[*refiler]*group{}
	for _, r := range filed {
		if r.refiledBy == nil {
			continue
		}
		g := byRefiler[r.refiledBy]
		if g == nil {
			advice := r.refiledBy.advice(r.at)
			if groups[advice] == nil {
				groups[advice] = &group{}
			}
			g = groups[advice]
			g.devices = append(g.devices, r.source.Device)
			byRefiler[r.refiledBy] = g
		}
		g.rows++
	}
	var notices []string
	for _, advice := range slices.Sorted(maps.Keys(groups)) {
		g := groups[advice]
		notices = append(notices, fmt.Sprintf("Filed %s of %s at their own time, which is far from the input's slots. %s",
			english.Plural(g.rows, "row", ""), some(g.devices), advice))
	}
	return notices
}

// movedNotices has a sentence if any rows lie far from the slots that they got.
func movedNotices(filed []*row) []string {
	moved := slices.DeleteFunc(slices.Clone(filed), func(r *row) bool { return r.away() < longMove })
	if len(moved) == 0 {
		return nil
	}
	farthest := slices.MaxFunc(moved, func(a, b *row) int { return cmp.Compare(a.away(), b.away()) })
	return []string{fmt.Sprintf("Moved %s by %s or more to the nearest slot, the farthest by %s (line %d). Reports take each value as read at its slot.",
		english.Plural(len(moved), "row", ""), clock.FormatDuration(longMove), clock.FormatDuration(farthest.away().Round(time.Second)), farthest.line)}
}
