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
var beginning, end = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)

// expect returns the slots that are expected of a device that has these stretches, and the time in which none is.
//
// While a device is in the pipeline, each of its slots has a record. So time without a record lies either
// next to polled slots, where nothing is expected, or between imported rows, where their spacing decides.
func expect(stretches []Stretch, zone *time.Location) ([]Part, []blank) {
	e := expectation{zone: zone}
	e.blanks = []blank{{from: beginning, to: stretches[0].From, schedule: stretches[0].Schedule()}}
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
			e.leaveBlank(tail, stretches[first].From, stretches[first].Run)
		} else {
			e.leaveBlank(tail, end, stretches[last].Run)
		}
	}
	return e.parts, e.blanks
}

// findPolled marks the stretches that are known to be from a time when the device was in the pipeline:
// those that show it, and those that follow one of them without a break.
func findPolled(stretches []Stretch) []bool {
	polled := make([]bool, len(stretches))
	reach := 0 // is limited, since a query reads only so many runs before its period
	for i, s := range stretches {
		switch {
		case showsPolling(s.Run):
			reach = neighbours
		case reach == 0:
		case s.From.After(stretches[i-1].To):
			reach = 0
		case !alike(stretches[i-1].Run, s.Run):
			reach--
		}
		polled[i] = reach > 0
	}
	return polled
}

// showsPolling reports whether a run cannot have been brought in from a table or a log.
func showsPolling(run ledger.Run) bool {
	switch run.Quality {
	case sdk.BadTimeout, sdk.BadNoCommunication, sdk.BadCommunicationError, sdk.BadConfigurationError, sdk.BadResourceUnavailable:
		return true
	case sdk.BadDataLost: // which can befall any reading
		return run.Joined
	}
	return run.Joined || run.Outage
}

// alike reports whether two runs could be pieces of one.
func alike(a, b ledger.Run) bool {
	return a.Interval == b.Interval && a.Quality == b.Quality && a.Points == b.Points && a.Outage == b.Outage &&
		(a.Layout == b.Layout || slices.Equal(a.Layout.Names, b.Layout.Names))
}

// expectation gathers the result of [expect].
type expectation struct {
	zone   *time.Location
	parts  []Part
	blanks []blank
}

// add appends a part, and joins the two before it if they are Good and go on in one way. So rows
// at a steady spacing take up one part. The last part stays apart, since its end can still change.
func (e *expectation) add(part Part) {
	if n := len(e.parts); n >= 2 {
		a := &e.parts[n-2]
		b := &e.parts[n-1]
		if a.Quality == sdk.Good && a.To.Equal(b.From) && alike(a.Run, b.Run) && b.From.Sub(a.From)%a.Interval == 0 {
			a.To = b.To
			e.parts = e.parts[:n-1]
		}
	}
	e.parts = append(e.parts, part)
}

func (e *expectation) last() *Part { return &e.parts[len(e.parts)-1] }

// endAt makes the last slot so far last until a time.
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

// leaveBlank lets the last slot so far last for so long at most, and expects nothing from then until the next.
// That time is measured in the slots of a run.
func (e *expectation) leaveBlank(length time.Duration, next time.Time, measure ledger.Run) {
	part := e.last()
	if length > part.Interval {
		e.endAt(earlier(part.Last().Add(length), next))
	}
	part = e.last()
	if part.To.Before(next) {
		e.blanks = append(e.blanks, blank{from: part.To, to: next, schedule: measure.Schedule()})
	} else {
		part.To = next // the last slot of a longer interval can reach past the first of a shorter
	}
}

// addRows adds imported rows, and those that are missing between them. It returns how long the last one lasts.
func (e *expectation) addRows(stretches []Stretch) time.Duration {
	// distances has the time from each row to the next. places says where in it each stretch is left for the next.
	distances := make([]time.Duration, 0, len(stretches))
	places := make([]int, len(stretches))
	for i, s := range stretches {
		for range min(s.Slots()-1, neighbours) {
			distances = append(distances, s.Interval)
		}
		places[i] = len(distances)
		if i+1 < len(stretches) {
			distances = append(distances, stretches[i+1].From.Sub(s.Last()))
		}
	}

	for i, s := range stretches[:len(stretches)-1] {
		e.add(Part{Stretch: s})
		next := stretches[i+1]
		if !next.From.After(s.To) {
			e.last().To = next.From
			continue
		}
		around := rowsAround{distances: distances, at: places[i], interval: s.Interval}
		spacing := around.spacing()
		if spacing == 0 {
			e.leaveBlank(around.tail(), next.From, next.Run)
			continue
		}
		missing := missingRows(s.Last(), next.From, spacing, e.zone)
		if len(missing) == 0 {
			e.endAt(next.From)
			continue
		}
		e.endAt(missing[0].From)
		for _, run := range missing {
			run.Quality = sdk.BadOutOfService
			run.Reason = MissingRows
			run.Layout = s.Layout
			run.Outage = true
			e.add(Part{Stretch: Stretch{Run: run}, Derived: true})
		}
	}
	last := stretches[len(stretches)-1]
	e.add(Part{Stretch: last})
	return rowsAround{distances: distances, at: len(distances), interval: last.Interval}.tail()
}
