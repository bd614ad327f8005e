package check

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// slots requires that each device has every slot of its terms once, and no other.
func (r *Report) slots(e Evidence, h history) {
	readings := map[Device]map[int64]rig.Line{}
	outages := map[Device][]rig.Line{}
	for device := range e.Terms {
		readings[device] = map[int64]rig.Line{}
	}
	for _, l := range e.Store {
		switch k := keyOf(l); {
		case readings[k.device] == nil || l.Kind != "reading" && l.Kind != "outage":
			r.breach(Invented, "the store has %v", k)
		case l.Kind == "outage":
			r.Outages++
			outages[k.device] = append(outages[k.device], l)
			r.outage(e, l)
		default:
			r.Readings++
			readings[k.device][k.at] = l
		}
	}
	for device, terms := range e.Terms {
		own := outages[device]
		slices.SortFunc(own, func(a, b rig.Line) int { return a.From.Compare(b.From) })
		for i := 1; i < len(own); i++ {
			if own[i].From.Before(own[i-1].To) {
				r.breach(Doubled, "%v overlaps the one before", keyOf(own[i]))
			}
		}
		for _, l := range readings[device] {
			if !slices.ContainsFunc(terms, func(t Term) bool { return t.allows(l.Slot) }) {
				r.breach(Invented, "%v is in no configured slot", keyOf(l))
			}
			// An outage stays as history when a log fills its slots.
			if inside(own, l.Slot) && !backfilled(h.with(l)[0]) {
				r.breach(Doubled, "%v is also inside an outage", keyOf(l))
			}
		}
		for _, t := range terms {
			for slot := t.after(t.From.Latest); !slot.After(t.To.Earliest); slot = slot.Add(t.Interval) {
				r.Slots++
				// A first revision from a log is in a slot that had no reading, and so must have had an outage.
				l, read := readings[device][slot.UnixMilli()]
				if inside(own, slot) {
					r.SlotsInOutages++
				} else if !read || backfilled(h.with(l)[0]) && h.with(l)[0].Revision == 1 {
					r.breach(Unaccounted, "%s/%s has neither a poll nor an outage for %s", device.Input, device.Name, clock(slot))
				}
			}
		}
	}
}

// outage refuses excuses: the storm damages no disk, and knows when the agent was down.
func (r *Report) outage(e Evidence, l rig.Line) {
	switch {
	case l.Quality != "BadOutOfService":
		r.breach(Lost, "%v is %s: %s", keyOf(l), l.Quality, l.Reason)
	case l.Reason == "the agent was not running" && !slices.ContainsFunc(e.Downtimes, func(w Window) bool {
		return l.From.Before(w.Latest) && l.To.After(w.Earliest.Add(-time.Second))
	}):
		r.breach(Invented, "%v says that the agent was not running, and it was", keyOf(l))
	}
}

func (t Term) after(at time.Time) time.Time {
	return time.Unix(0, (at.UnixNano()/int64(t.Interval)+1)*int64(t.Interval))
}

func (t Term) allows(slot time.Time) bool {
	return slot.UnixNano()%int64(t.Interval) == 0 && slot.After(t.From.Earliest.Add(-t.Interval)) && !slot.After(t.To.Latest)
}

// inside takes outages in order.
func inside(outages []rig.Line, slot time.Time) bool {
	i, starts := slices.BinarySearchFunc(outages, slot, func(o rig.Line, slot time.Time) int { return o.From.Compare(slot) })
	return starts || i > 0 && slot.Before(outages[i-1].To)
}

func backfilled(l rig.Line) bool { return slices.Contains(l.Flags, "backfilled") }
