package completeness

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// LostReason is the reason of the slots that a fleet should have a record for, and that are in none of its stores.
const LostReason = "the fleet had the device then, but no store that is left has a record of these slots"

// Fleet says that a query is given the tracks of every store that can be read. Only then does a slot without a record
// count as lost, since one member's ledger has a hole wherever another member held the device.
type Fleet struct {
	// Absent names the members that do not answer. While there is one, no slot is called lost.
	Absent []string
	// InPipeline reports whether a device is in the pipeline now. It is called only for a device that a copy has on its
	// roll and that nobody has recorded since. If it is nil, such a device is expected only until the copy ends.
	InPipeline func(ledger.Key) bool
}

// AsCopy returns a track that was read from a former store, or from the copy of a member that does not answer. Nobody
// polls into such a store, so its roll says only that the device was still due when its records ended.
func (t Track) AsCopy() Track {
	if !t.Due.IsZero() {
		t.CopyEnds = []time.Time{t.Due}
		t.Due = time.Time{}
	}
	return t
}

// LostSpan returns the time from the first slot in the period that a fleet has no record of to the end of the last. It
// includes those that have been recorded as lost since. A nil *Slots has none.
func (s *Slots) LostSpan() (span ledger.Period, found bool) {
	for _, part := range s.overlapping(minTime, maxTime) {
		if !part.Unrecorded && part.Reason != LostReason {
			continue
		}
		if !found {
			span.From = part.From
		}
		span.To = part.To
		found = true
	}
	return span, found
}

// withLost adds to a device's merged track a stretch for the slots of the period that should have a record and have
// none.
func (q Query) withLost(t Track) Track {
	if q.Fleet == nil || len(t.Inherited)+len(t.CopyEnds) == 0 {
		return t
	}
	// A track has the nearest run on each side of the period, so these have every hole that reaches into it.
	known := slices.Concat(t.Before[max(0, len(t.Before)-1):], t.Stretches, t.After[:min(1, len(t.After))])
	var lost []Stretch
	for i := range len(known) + 1 {
		h := hole{Period: ledger.Period{From: minTime, To: maxTime}}
		if i > 0 {
			h.previous = &known[i-1].Run
			h.From = h.previous.To
		}
		if i < len(known) {
			h.next = &known[i].Run
			h.To = h.next.From
		}
		if h.From.Before(h.To) {
			lost = append(lost, q.lostIn(h, t)...)
		}
	}
	if len(lost) > 0 {
		t.Stretches = slices.Concat(t.Stretches, lost)
		slices.SortFunc(t.Stretches, func(a, b Stretch) int { return a.From.Compare(b.From) })
	}
	return t
}

// hole is time without a record. previous and next are the runs around it, and nil at the ends of a device's history.
type hole struct {
	ledger.Period
	previous, next *ledger.Run
}

// lostIn returns the stretches of a hole in which the device is known to have been in the pipeline.
func (q Query) lostIn(h hole, t Track) []Stretch {
	var lost []Stretch
	for _, p := range joinPeriods(slices.Concat(t.Inherited, q.afterCopies(h, t))) {
		run := h.slotsIn(p, t.Schedule)
		if run.Slots() == 0 {
			continue
		}
		run = run.Within(q.From, q.To)
		if run.Slots() == 0 {
			continue
		}

		run.Outage = true
		run.Joined = true // This makes it count as polled time, and not as imported rows.
		run.Quality, run.Reason = q.Fleet.verdict()
		lost = append(lost, Stretch{Run: run, Unrecorded: true})
	}
	return lost
}

// afterCopies returns the part of a hole that follows the end of a copy which had the device on its roll.
func (q Query) afterCopies(h hole, t Track) []ledger.Period {
	var periods []ledger.Period
	for _, end := range t.CopyEnds {
		// Whoever has recorded the device since knows better when it left the pipeline.
		if end.Before(h.From) || !end.Before(h.To) {
			continue
		}
		switch {
		case h.next != nil:
			periods = append(periods, ledger.Period{From: end, To: h.To})
		case t.Due.After(end):
			periods = append(periods, ledger.Period{From: end, To: t.Due})
		case t.Schedule.Interval > 0 && q.Fleet.InPipeline != nil && q.Fleet.InPipeline(t.Key):
			periods = append(periods, ledger.Period{From: end, To: t.Schedule.Slot(q.Now)})
		}
	}
	return periods
}

// slotsIn returns the slots that lie both in the hole and in a period. onRoll is the device's schedule if some store
// has it on its roll.
func (h hole) slotsIn(p ledger.Period, onRoll clock.Schedule) ledger.Run {
	from := later(h.From, p.From)
	to := earlier(h.To, p.To)
	schedule := onRoll
	layout := &ledger.Layout{}
	if h.next != nil {
		schedule = h.next.Schedule()
		layout = h.next.Layout
	}
	// A change of schedule leaves a hole by itself, but none of the new schedule's slots is in it.
	if !from.Before(to) || schedule.Interval > 0 && !schedule.Ceil(from).Before(to) {
		return ledger.Run{}
	}

	if h.previous != nil {
		layout = h.previous.Layout
		// Nothing says when in the hole the interval changed, so only the fewer slots are certain to have been due.
		if h.previous.Interval > schedule.Interval {
			schedule = h.previous.Schedule()
		}
	}
	if schedule.Interval == 0 {
		return ledger.Run{}
	}
	end := earlier(schedule.Ceil(to), h.To)
	return ledger.Run{From: schedule.Ceil(from), To: end, Interval: schedule.Interval, Layout: layout}
}

// verdict returns the quality and the reason of slots that have no record.
func (f *Fleet) verdict() (sdk.Quality, string) {
	if len(f.Absent) == 0 {
		return sdk.BadDataLost, LostReason
	}
	names := strings.Join(slices.Compact(slices.Sorted(slices.Values(f.Absent))), ", ")
	return sdk.BadOutOfService, "a member that cannot be reached may have these slots: " + names
}

// joinPeriods sorts periods in place, and joins those that touch.
func joinPeriods(periods []ledger.Period) []ledger.Period {
	slices.SortFunc(periods, func(a, b ledger.Period) int { return a.From.Compare(b.From) })
	var joined []ledger.Period
	for _, p := range periods {
		last := len(joined) - 1
		if last >= 0 && !p.From.After(joined[last].To) {
			joined[last].To = later(joined[last].To, p.To)
			continue
		}
		joined = append(joined, p)
	}
	return joined
}

// periodsWithin returns the parts of some periods that lie in [from, to).
func periodsWithin(periods []ledger.Period, from, to time.Time) []ledger.Period {
	var parts []ledger.Period
	for _, p := range periods {
		part := ledger.Period{From: later(p.From, from), To: earlier(p.To, to)}
		if part.From.Before(part.To) {
			parts = append(parts, part)
		}
	}
	return parts
}
