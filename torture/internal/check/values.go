package check

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// outOfRange is what a faulty simulated sensor reads. It may be stored, but never as Good.
const outOfRange = 850.0

// checkValues requires that each value is what its device measured for its slot.
func (r *Report) checkValues(e Evidence, h history) {
	stamps := map[Device]map[int64]int64{}
	for _, line := range e.Store {
		if line.Kind != "reading" {
			continue
		}
		r.countReading(line)
		var before rig.Line
		for _, revision := range h.upTo(line) {
			r.checkRevision(e, before, revision)
			before = revision
		}
		k := keyOf(line)
		if stamp, ok := line.Values["stamp"].(float64); ok {
			if stamps[k.device] == nil {
				stamps[k.device] = map[int64]int64{}
			}
			stamps[k.device][k.at] = int64(stamp)
		}
		if line.Slot.Before(e.Calm) && IsUnchecked(line) {
			r.breach(Unchecked, "%v is still Uncertain", k)
		}
	}
	for device, bySlot := range stamps {
		r.checkOrder(device, bySlot)
	}
}

// IsUnchecked reports whether a reading has a value that missed a processor.
func IsUnchecked(line rig.Line) bool {
	for _, p := range line.Problems {
		if p.Quality == "Uncertain" {
			return true
		}
	}
	return line.Quality == "Uncertain"
}

func (r *Report) countReading(line rig.Line) {
	if line.Quality == "Good" {
		r.Good++
	}
	if line.Revision > 1 {
		r.Revised++
	}
	if isBackfilled(line) {
		r.Backfilled++
	}
}

// measurements returns a reading's values, Good or suspect.
func measurements(line rig.Line) map[string]any {
	all := map[string]any{}
	for point, p := range line.Problems {
		if p.Value != nil {
			all[point] = p.Value
		}
	}
	maps.Copy(all, line.Values)
	return all
}

// checkRevision checks the values that are new in a revision, since only its times and flags describe them.
func (r *Report) checkRevision(e Evidence, before, line rig.Line) {
	for point, v := range before.Values {
		if line.Values[point] != v {
			r.breach(Wrong, "revision %d of %v changes the Good %s from %v to %v",
				line.Revision, keyOf(line), point, v, line.Values[point])
		}
	}
	if line.Quality == "Good" && (len(line.Values) == 0 || len(line.Problems) > 0) {
		r.breach(Wrong, "%v is Good, with the values %v and the problems %v", keyOf(line), line.Values, line.Problems)
	}
	old := measurements(before)
	all := measurements(line)
	for point, v := range all {
		_, good := line.Values[point]
		switch {
		case v == outOfRange && point == "temperature":
			if good {
				r.breach(Wrong, "%v has a Good temperature that is out of range", keyOf(line))
			}
		case line.Problems[point].Quality == "UncertainEngineeringUnitsExceeded":
			r.breach(Wrong, "%v calls a %s of %v out of range", keyOf(line), point, v)
		case v != old[point]:
			r.Values++
			if !wasMeasured(e, line, point, all) {
				r.breach(Wrong, "%v, collected at %s, has the %s %v", keyOf(line), formatTime(line.CollectedAt), point, v)
			}
		}
	}
}

// wasMeasured reports whether the device really had this value of a point between the slot and the collection.
func wasMeasured(e Evidence, line rig.Line, point string, all map[string]any) bool {
	last := line.CollectedAt
	if isBackfilled(line) {
		last = line.Slot
	}
	if point == "stamp" || point == "seal" {
		stamp, _ := all["stamp"].(float64)
		at := time.UnixMilli(int64(stamp))
		return !at.Before(line.Slot) && !at.After(last) && all["seal"] == e.Truth(line.Device, "seal", at)
	}
	for at := line.Slot.Truncate(time.Second); !at.After(last); at = at.Add(time.Second) {
		if all[point] == e.Truth(line.Device, point, at) {
			return true
		}
	}
	return false
}

// checkOrder finds values that are filed too early. One late answer is no fault,
// but answers come in the order of their slots, and most before the next slot.
func (r *Report) checkOrder(device Device, stamps map[int64]int64) {
	slots := slices.Sorted(maps.Keys(stamps))
	late := 0
	for i := 1; i < len(slots); i++ {
		if stamps[slots[i]] < stamps[slots[i-1]] {
			reading := key{kind: "reading", device: device, at: slots[i]}
			r.breach(Wrong, "%v was measured before the slot ahead of it", reading)
		}
		if stamps[slots[i-1]] >= slots[i] {
			late++
		}
	}

	const maxLateByChance = 10
	if late > maxLateByChance && late > len(slots)/2 {
		r.breach(Wrong, "%d of the %d values of %s/%s were measured in a later slot",
			late, len(slots), device.Input, device.Name)
	}
}
