package completeness

import (
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// MissingRows is the reason of a gap between imported rows.
const MissingRows = "rows are missing from the imported history"

// The ends of the store's time.
var (
	minTime = time.Unix(0, math.MinInt64)
	maxTime = time.Unix(0, math.MaxInt64)
)

// expectedSlots returns the slots that are expected of a device with these stretches, and the time in which no slot is
// expected. There must be at least one stretch.
//
// While a device is in the pipeline, each of its slots has a record. So time without a record lies either
// next to polled slots, where nothing is expected, or between imported rows, where their spacing decides.
// The slots whose records a fleet has lost must be among the stretches already; see [Query.withLost].
func expectedSlots(stretches []Stretch, zone *time.Location) ([]Part, []uncountedSpan) {
	e := expectation{zone: zone}
	e.uncounted = []uncountedSpan{{from: minTime, to: stretches[0].From, schedule: stretches[0].Schedule()}}
	polled := findPolled(stretches)
	for first := 0; first < len(stretches); {
		last := first
		for last+1 < len(stretches) && !polled[first] && !polled[last+1] {
			last++
		}

		tail := stretches[last].Interval
		if polled[first] {
			e.add(Part{Stretch: stretches[first]})
		} else {
			tail = e.addRows(stretches[first : last+1])
		}

		first = last + 1
		if first < len(stretches) {
			e.leaveUncounted(tail, stretches[first].From, stretches[first].Run)
		} else {
			e.leaveUncounted(tail, maxTime, stretches[last].Run)
		}
	}
	return e.parts, e.uncounted
}

// findPolled flags the stretches that are known to be from a time when the device was in the pipeline: those that only
// polling can produce (see showsPolling), and those that follow such a stretch without a break.
func findPolled(stretches []Stretch) []bool {
	polled := make([]bool, len(stretches))
	// remaining is how many more runs count as polled after the last run that showed polling. It is limited because a
	// query reads only contextRuns runs before its period, and the result must not depend on the period.
	remaining := 0
	for i, s := range stretches {
		if showsPolling(s.Run) {
			remaining = neighbours
			polled[i] = true
			continue
		}
		if remaining == 0 {
			continue
		}

		switch {
		case s.From.After(stretches[i-1].To):
			remaining = 0
		case !areAlike(stretches[i-1].Run, s.Run):
			remaining--
		}
		polled[i] = remaining > 0
	}
	return polled
}

// showsPolling reports whether a run must come from polling, and not from an imported table or a device's log.
func showsPolling(run ledger.Run) bool {
	if run.Mix != nil {
		return run.Joined || slices.ContainsFunc(run.Mix.Shares, func(s ledger.Share) bool { return showsPolling(run.As(s)) })
	}
	switch run.Quality {
	case sdk.BadTimeout, sdk.BadNoCommunication, sdk.BadCommunicationError,
		sdk.BadConfigurationError, sdk.BadResourceUnavailable:
		return true
	case sdk.BadDataLost: // Damage can hit an imported reading too.
		return run.Joined
	}
	return run.Joined || run.Outage
}

// areAlike reports whether two runs could be pieces of one.
func areAlike(a, b ledger.Run) bool {
	return a.Interval == b.Interval && a.Quality == b.Quality && a.Points == b.Points && a.Outage == b.Outage &&
		(a.Layout == b.Layout || slices.Equal(a.Layout.Names, b.Layout.Names))
}

// expectation gathers the result of [expectedSlots].
type expectation struct {
	zone      *time.Location
	parts     []Part
	uncounted []uncountedSpan
}

// add appends a part. It first joins the previous two parts if they are Good and the second continues the first, so
// that rows at a steady spacing take up one part. The newest part is not joined yet, since its end can still change.
func (e *expectation) add(part Part) {
	if n := len(e.parts); n >= 2 {
		a := &e.parts[n-2]
		b := &e.parts[n-1]
		if a.Quality == sdk.Good && a.To.Equal(b.From) && areAlike(a.Run, b.Run) && b.From.Sub(a.From)%a.Interval == 0 {
			a.To = b.To
			e.parts = e.parts[:n-1]
		}
	}
	e.parts = append(e.parts, part)
}

func (e *expectation) last() *Part { return &e.parts[len(e.parts)-1] }

// endAt makes the latest slot end at t. If the latest part has several slots, that slot becomes a part of its own.
func (e *expectation) endAt(t time.Time) {
	part := e.last()
	if part.To.Equal(t) {
		return
	}
	if slot := part.Last(); slot.After(part.From) {
		row := *part
		row.From = slot
		part.To = slot
		e.add(row)
		part = e.last()
	}
	part.To = t
	part.Interval = t.Sub(part.From)
}

// leaveUncounted extends the latest slot to at most length, and expects no slot from its end until next. That uncounted
// time is measured in slots of run's schedule.
func (e *expectation) leaveUncounted(length time.Duration, next time.Time, run ledger.Run) {
	part := e.last()
	if length > part.Interval {
		e.endAt(earlier(part.Last().Add(length), next))
	}
	part = e.last()
	if part.To.Before(next) {
		e.uncounted = append(e.uncounted, uncountedSpan{from: part.To, to: next, schedule: run.Schedule()})
	} else {
		part.To = next // After a change to a shorter interval, the last long slot can overlap the first short ones, so it is cut
	}
}

// addRows adds imported rows, and the rows that are missing between them. It returns the length of the last row's slot.
func (e *expectation) addRows(stretches []Stretch) time.Duration {
	distances, indexAfter := distancesOf(stretches)
	last := len(stretches) - 1
	for i, s := range stretches[:last] {
		e.add(Part{Stretch: s})
		around := rowDistances{distances: distances, at: indexAfter[i], interval: s.Interval}
		e.addBetween(s, stretches[i+1], around)
	}

	e.add(Part{Stretch: stretches[last]})
	return rowDistances{distances: distances, at: len(distances), interval: stretches[last].Interval}.tail()
}

// distancesOf returns the time from each row to the next, and for each stretch the index of the distance that follows
// it. A long stretch adds only as many distances as the search for a spacing looks at.
func distancesOf(stretches []Stretch) (distances []time.Duration, indexAfter []int) {
	distances = make([]time.Duration, 0, len(stretches))
	indexAfter = make([]int, len(stretches))
	for i, s := range stretches {
		for range min(s.Slots()-1, neighbours) {
			distances = append(distances, s.Interval)
		}
		indexAfter[i] = len(distances)
		if i+1 < len(stretches) {
			distances = append(distances, stretches[i+1].From.Sub(s.Last()))
		}
	}
	return distances, indexAfter
}

// addBetween accounts for the time between two stretches of imported rows, of which the first has just been added.
func (e *expectation) addBetween(s, next Stretch, around rowDistances) {
	if !next.From.After(s.To) {
		e.last().To = next.From
		return
	}
	spacing := around.spacing()
	if spacing == 0 {
		e.leaveUncounted(around.tail(), next.From, next.Run)
		return
	}
	missing := missingRows(s.Last(), next.From, spacing, e.zone)
	if len(missing) == 0 {
		e.endAt(next.From)
		return
	}

	e.endAt(missing[0].From)
	for _, run := range missing {
		run.Quality = sdk.BadOutOfService
		run.Reason = MissingRows
		run.Layout = s.Layout
		run.Outage = true
		e.add(Part{Stretch: Stretch{Run: run}, Verdict: Verdict{Derived: true}})
	}
}
