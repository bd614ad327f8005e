package check

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// outOfRange is what a faulty simulated sensor reads. It may be stored, but never as Good.
const outOfRange = 850.0

// values requires that each value is what its device measured for its slot.
func (r *Report) values(e Evidence, h history) {
	stamps := map[Device]map[int64]int64{}
	for _, l := range e.Store {
		if l.Kind != "reading" {
			continue
		}
		r.tally(l)
		var before rig.Line
		for _, revision := range h.with(l) {
			r.revision(e, before, revision)
			before = revision
		}
		k := keyOf(l)
		if stamp, ok := l.Values["stamp"].(float64); ok {
			if stamps[k.device] == nil {
				stamps[k.device] = map[int64]int64{}
			}
			stamps[k.device][k.at] = int64(stamp)
		}
		if l.Slot.Before(e.Calm) && IsUnchecked(l) {
			r.breach(Unchecked, "%v is still Uncertain", k)
		}
	}
	for device, own := range stamps {
		r.order(device, own)
	}
}

// IsUnchecked reports whether a reading has a value that missed a processor.
func IsUnchecked(l rig.Line) bool {
	for _, p := range l.Problems {
		if p.Quality == "Uncertain" {
			return true
		}
	}
	return l.Quality == "Uncertain"
}

func (r *Report) tally(l rig.Line) {
	if l.Quality == "Good" {
		r.Good++
	}
	if l.Revision > 1 {
		r.Revised++
	}
	if backfilled(l) {
		r.Backfilled++
	}
}

// measurements returns a reading's values, Good or suspect.
func measurements(l rig.Line) map[string]any {
	all := map[string]any{}
	for point, p := range l.Problems {
		if p.Value != nil {
			all[point] = p.Value
		}
	}
	maps.Copy(all, l.Values)
	return all
}

// revision judges the values that are new in a revision, since only its times and flags describe them.
func (r *Report) revision(e Evidence, before, l rig.Line) {
	for point, v := range before.Values {
		if l.Values[point] != v {
			r.breach(Wrong, "revision %d of %v changes the Good %s from %v to %v", l.Revision, keyOf(l), point, v, l.Values[point])
		}
	}
	if l.Quality == "Good" && (len(l.Values) == 0 || len(l.Problems) > 0) {
		r.breach(Wrong, "%v is Good, with the values %v and the problems %v", keyOf(l), l.Values, l.Problems)
	}
	old := measurements(before)
	all := measurements(l)
	for point, v := range all {
		_, good := l.Values[point]
		switch {
		case v == outOfRange && point == "temperature":
			if good {
				r.breach(Wrong, "%v has a Good temperature that is out of range", keyOf(l))
			}
		case l.Problems[point].Quality == "UncertainEngineeringUnitsExceeded":
			r.breach(Wrong, "%v calls a %s of %v out of range", keyOf(l), point, v)
		case v != old[point]:
			r.Values++
			if !measured(e, l, point, all) {
				r.breach(Wrong, "%v, collected at %s, has the %s %v", keyOf(l), clock(l.CollectedAt), point, v)
			}
		}
	}
}

func measured(e Evidence, l rig.Line, point string, all map[string]any) bool {
	last := l.CollectedAt
	if backfilled(l) {
		last = l.Slot
	}
	if point == "stamp" || point == "seal" {
		stamp, _ := all["stamp"].(float64)
		at := time.UnixMilli(int64(stamp))
		return !at.Before(l.Slot) && !at.After(last) && all["seal"] == e.Truth(l.Device, "seal", at)
	}
	for at := l.Slot.Truncate(time.Second); !at.After(last); at = at.Add(time.Second) {
		if all[point] == e.Truth(l.Device, point, at) {
			return true
		}
	}
	return false
}

// order finds values that are filed too early. One late answer is no fault,
// but answers come in the order of their slots, and most before the next slot.
func (r *Report) order(device Device, stamps map[int64]int64) {
	slots := slices.Sorted(maps.Keys(stamps))
	late := 0
	for i := 1; i < len(slots); i++ {
		if stamps[slots[i]] < stamps[slots[i-1]] {
			r.breach(Wrong, "%v was measured before the slot ahead of it", key{kind: "reading", device: device, at: slots[i]})
		}
		if stamps[slots[i-1]] >= slots[i] {
			late++
		}
	}
	if late > 10 && late > len(slots)/2 {
		r.breach(Wrong, "%d of the %d values of %s/%s were measured in a later slot", late, len(slots), device.Input, device.Name)
	}
}
