package importer

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// local is a row with the instants that its wall clock can mean, earliest first.
type local struct {
	*row
	instants []time.Time
	skipped  bool // the zone's clocks never showed this time
}

func (l local) certain() bool { return len(l.instants) == 1 }

// givesPeriods catches a column of times such as "08:00-08:15", whose second
// halves would pass for offsets from UTC. A true offset does not follow the clock.
func givesPeriods(rows []*row, column string, m *mistakes) bool {
	ends := map[int]bool{}
	lengths := map[time.Duration]bool{}
	for _, r := range rows {
		if length := -time.Duration(r.stamp.offset)*time.Second - r.stamp.clock; length > 0 {
			ends[r.stamp.offset] = true
			lengths[length] = true
		} else if r.stamp.offset != 0 { // "23:45-00:00" has none
			return false
		}
	}
	// Two offsets can be a change to daylight saving, but only if they are whole or half hours.
	if len(ends) > 2 && len(lengths) == 1 || slices.ContainsFunc(rows, func(r *row) bool { return r.stamp.offset%1800 != 0 }) {
		m.add(rows[0].line, column, "%q is a period; give the one time at which the values were read, which for a counter is the period's end", rows[0].typed)
		return true
	}
	return false
}

// settleZones turns each row's wall clock into an instant.
func settleZones(rows []*row, zone *time.Location, column string, m *mistakes) {
	devices := map[*sdk.Source][]local{}
	for _, r := range rows {
		l := locate(r, zone)
		if len(l.instants) == 0 {
			m.add(r.line, column, "%q names a zone that is not in force in %s then; write an offset such as +01:00, or give --timezone", r.typed, zone)
		} else if r.source != nil {
			devices[r.source] = append(devices[r.source], l)
		}
	}
	for _, locals := range devices {
		for from := 0; from < len(locals); {
			to := from + 1
			if !locals[from].certain() {
				for to < len(locals) && !locals[to].certain() {
					to++
				}
				if !settleByOrder(locals, from, to) {
					locals[from].explain(zone, column, m)
				}
			}
			from = to
		}
		for _, l := range locals {
			l.at = l.instants[0]
		}
	}
}

func locate(r *row, zone *time.Location) local {
	by := func(offset int) time.Time { return r.at.Add(-time.Duration(offset) * time.Second) }
	if r.stamp.zoned {
		return local{row: r, instants: []time.Time{by(r.stamp.offset)}}
	}
	_, before := r.at.Add(-24 * time.Hour).In(zone).Zone()
	_, after := r.at.Add(24 * time.Hour).In(zone).Zone()
	l := local{row: r}
	for _, offset := range slices.Compact([]int{max(before, after), min(before, after)}) {
		name, inForce := by(offset).In(zone).Zone()
		if inForce == offset && (r.stamp.abbreviation == "" || strings.EqualFold(name, r.stamp.abbreviation)) {
			l.instants = append(l.instants, by(offset))
		}
	}
	if len(l.instants) == 0 && r.stamp.abbreviation == "" {
		l.instants = []time.Time{by(after), by(before)}
		l.skipped = true
	}
	return l
}

// settleByOrder settles the rows [from, to) of one device if there is exactly
// one way to keep them, and the rows around them, in order: oldest first or newest first.
func settleByOrder(locals []local, from, to int) bool {
	// A clock that ignores daylight saving shows skipped times too, and only
	// the rows on both sides give it away.
	if locals[from].skipped && (from == 0 || to == len(locals)) {
		return false
	}
	const around = 2
	first := max(0, from-around)
	window := locals[first:min(len(locals), to+around)]
	var settled []time.Time
	for _, direction := range []int{1, -1} {
		// Every way lies between the one that hurries and the one that lingers.
		one, ok := walk(slices.All(window), len(window), direction)
		if !ok {
			continue
		}
		other, _ := walk(slices.Backward(window), len(window), -direction)
		if settled != nil || !slices.EqualFunc(one[from-first:to-first], other[from-first:to-first], time.Time.Equal) {
			return false
		}
		settled = one
	}
	for i := from; i < to && settled != nil; i++ {
		locals[i].instants = []time.Time{settled[i-first]}
	}
	return settled != nil
}

// walk gives each of n rows the nearest instant beyond the last row's, in the direction 1 or -1.
func walk(rows iter.Seq2[int, local], n, direction int) ([]time.Time, bool) {
	chosen := make([]time.Time, n)
	var last time.Time
	for i, l := range rows {
		for _, t := range l.instants {
			beyond := last.IsZero() || t.Compare(last) == direction
			if beyond && (chosen[i].IsZero() || chosen[i].Compare(t) == direction) {
				chosen[i] = t
			}
		}
		last = chosen[i]
		if last.IsZero() {
			return nil, false
		}
	}
	return chosen, true
}

func (l local) explain(zone *time.Location, column string, m *mistakes) {
	if l.skipped {
		m.add(l.line, column, "%q never occurred in %s, where the clocks went forward; correct it, or for a clock that ignores daylight saving give an offset such as --timezone +01:00",
			l.typed, zone)
		return
	}
	m.add(l.line, column, "%q occurred twice in %s, and the order of the rows does not say which is meant; add %s for the first or %s for the second to each time in that hour",
		l.typed, zone, l.instants[0].In(zone).Format("-07:00"), l.instants[1].In(zone).Format("-07:00"))
}
