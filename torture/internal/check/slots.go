package check

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// deviceRecords is what the store has of one device.
type deviceRecords struct {
	device   Device
	readings map[int64]rig.Line // by slot, in milliseconds
	outages  []rig.Line         // in order of time
}

// checkSlots requires that each device has every slot of its terms once, and no other.
func (r *Report) checkSlots(e Evidence, h history) {
	for device, stored := range r.groupByDevice(e) {
		r.checkNoExtraSlots(stored, e.Terms[device], h)
		for _, term := range e.Terms[device] {
			r.checkNoMissingSlots(stored, term, h)
		}
	}
}

// groupByDevice returns the records of each configured device, and requires that the store has no others.
func (r *Report) groupByDevice(e Evidence) map[Device]*deviceRecords {
	byDevice := map[Device]*deviceRecords{}
	for device := range e.Terms {
		byDevice[device] = &deviceRecords{device: device, readings: map[int64]rig.Line{}}
	}

	for _, line := range e.Store {
		k := keyOf(line)
		stored, isConfigured := byDevice[k.device]
		switch {
		case isConfigured && line.Kind == "reading":
			r.Readings++
			stored.readings[k.at] = line
		case isConfigured && line.Kind == "outage":
			r.Outages++
			stored.outages = append(stored.outages, line)
			r.checkOutageCause(line, e.Downtimes)
		default:
			r.breach(Invented, "the store has %v", k)
		}
	}

	for _, stored := range byDevice {
		slices.SortFunc(stored.outages, func(a, b rig.Line) int { return a.From.Compare(b.From) })
	}
	return byDevice
}

func (r *Report) checkNoExtraSlots(stored *deviceRecords, terms []Term, h history) {
	for i := 1; i < len(stored.outages); i++ {
		if stored.outages[i].From.Before(stored.outages[i-1].To) {
			r.breach(Doubled, "%v overlaps the one before", keyOf(stored.outages[i]))
		}
	}

	for _, reading := range stored.readings {
		if !slices.ContainsFunc(terms, func(t Term) bool { return t.allows(reading.Slot) }) {
			r.breach(Invented, "%v is in no configured slot", keyOf(reading))
		}
		// An outage stays as history when a log fills its slots.
		firstRevision := h.upTo(reading)[0]
		if stored.isInOutage(reading.Slot) && !isBackfilled(firstRevision) {
			r.breach(Doubled, "%v is also inside an outage", keyOf(reading))
		}
	}
}

func (r *Report) checkNoMissingSlots(stored *deviceRecords, term Term, h history) {
	for slot := term.slotAfter(term.From.Latest); !slot.After(term.To.Earliest); slot = slot.Add(term.Interval) {
		r.Slots++
		if stored.isInOutage(slot) {
			r.SlotsInOutages++
			continue
		}
		if !stored.wasPolled(slot, h) {
			r.breach(Unaccounted, "%s/%s has neither a poll nor an outage for %s",
				stored.device.Input, stored.device.Name, formatTime(slot))
		}
	}
}

// checkOutageCause refuses a false cause: the storm damages no disk, and knows when the agent was down.
func (r *Report) checkOutageCause(outage rig.Line, downtimes []Window) {
	if outage.Quality != "BadOutOfService" {
		r.breach(Lost, "%v is %s: %s", keyOf(outage), outage.Quality, outage.Reason)
		return
	}

	overlaps := func(down Window) bool {
		return outage.From.Before(down.Latest) && outage.To.After(down.Earliest.Add(-time.Second))
	}
	if outage.Reason == "the agent was not running" && !slices.ContainsFunc(downtimes, overlaps) {
		r.breach(Invented, "%v says that the agent was not running, and it was", keyOf(outage))
	}
}

func (t Term) slotAfter(at time.Time) time.Time {
	return time.Unix(0, (at.UnixNano()/int64(t.Interval)+1)*int64(t.Interval))
}

// allows reports whether a slot can belong to the term.
func (t Term) allows(slot time.Time) bool {
	isAligned := slot.UnixNano()%int64(t.Interval) == 0
	return isAligned && slot.After(t.From.Earliest.Add(-t.Interval)) && !slot.After(t.To.Latest)
}

// isInOutage reports whether an outage covers the slot.
func (d *deviceRecords) isInOutage(slot time.Time) bool {
	i, startsOutage := slices.BinarySearchFunc(d.outages, slot, func(outage rig.Line, slot time.Time) int {
		return outage.From.Compare(slot)
	})
	return startsOutage || (i > 0 && slot.Before(d.outages[i-1].To))
}

// wasPolled reports whether the slot has the reading of a poll, whether Good or not.
func (d *deviceRecords) wasPolled(slot time.Time, h history) bool {
	reading, ok := d.readings[slot.UnixMilli()]
	if !ok {
		return false
	}
	// If revision 1 comes from a log, the slot had no reading before it.
	first := h.upTo(reading)[0]
	return !isBackfilled(first) || first.Revision != 1
}

func isBackfilled(line rig.Line) bool { return slices.Contains(line.Flags, "backfilled") }
