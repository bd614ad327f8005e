package completeness

import (
	"iter"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Count is a number of expected slots, and how many of them are Good.
type Count struct {
	Expected int64 `json:"expected"`
	Good     int64 `json:"good"`
	// Unknown is the expected slots that may or may not have been Good, and that Good leaves out. They lie in a piece
	// of an old day for which the ledger has only the counts of the whole.
	Unknown int64 `json:"unknown,omitempty"`
}

// Add adds another count.
func (c *Count) Add(other Count) {
	c.Expected += other.Expected
	c.Good += other.Good
	c.Unknown += other.Unknown
}

// Share returns the share of the expected slots that are Good. It is not known if none is expected, or some are unknown.
func (c Count) Share() (share float64, known bool) {
	if c.Expected == 0 || c.Unknown > 0 {
		return 0, false
	}
	return float64(c.Good) / float64(c.Expected), true
}

// Slots holds one device's expected slots, within the period of its query. It is safe for concurrent use.
type Slots struct {
	// Key is the device's present name.
	Key ledger.Key
	// Due is the first slot that is still to be polled, if the device is on the roll.
	Due time.Time

	// parts stay folded as far as they can, so that they take a byte or two for each gap.
	parts     []Part
	points    []string
	uncounted []uncountedSpan
	// recordedLater says that the device has a record after the period.
	recordedLater bool
}

// uncountedSpan is time in which nothing is expected, with the schedule on which the device would have had slots.
type uncountedSpan struct {
	from, to time.Time
	schedule clock.Schedule
}

// slots works out what is expected of a device from its merged track.
func (q Query) slots(t Track) *Slots {
	s := &Slots{Key: t.Key, Due: t.Due, recordedLater: len(t.After) > 0}
	stretches := t.Stretches
	if len(t.Before)+len(t.After) > 0 {
		stretches = slices.Concat(t.Before, t.Stretches, t.After)
	}
	if len(stretches) == 0 {
		return s
	}

	parts, uncounted := expectedSlots(unfoldNearHoles(stretches), q.Zone)
	for _, c := range q.Corrections.exclusions[t.Key] {
		parts = exclude(parts, c)
	}
	s.parts, s.points = q.selectParts(parts)
	s.uncounted = q.selectUncounted(uncounted, t.Due)
	return s
}

// selectUncounted cuts spans to the period. It also cuts off the future, whose slots are neither counted nor uncounted.
func (q Query) selectUncounted(spans []uncountedSpan, due time.Time) []uncountedSpan {
	horizon := q.Now
	if !due.IsZero() {
		horizon = due
	}
	var selected []uncountedSpan
	for _, span := range spans {
		span.from = later(span.from, q.From)
		span.to = earlier(span.to, earlier(q.To, horizon))
		if span.from.Before(span.to) {
			selected = append(selected, span)
		}
	}
	return selected
}

// selectParts cuts parts to the period and the selected points. It also returns those points' names, in order.
func (q Query) selectParts(all []Part) (parts []Part, points []string) {
	seen := map[string]bool{}
	var layout *ledger.Layout
	var selected []string
	for _, part := range all {
		part.Run = part.Within(q.From, q.To)
		if part.Slots() == 0 {
			continue
		}

		if part.Layout != layout {
			layout = part.Layout
			selected = q.selectPoints(layout)
			for _, point := range selected {
				seen[point] = true
			}
		}
		if len(selected) > 0 {
			part.findFailed(selected)
			parts = append(parts, part)
		}
	}
	delete(seen, anyPoint)
	return parts, slices.Sorted(maps.Keys(seen))
}

// anyPoint is the name in the layout of a run whose points' names were lost to damage. The run is about all of them.
const anyPoint = ""

func (q Query) selectPoints(layout *ledger.Layout) []string {
	if len(layout.Names) == 0 {
		return []string{anyPoint}
	}
	if q.Point == nil {
		return layout.Names
	}
	return slices.DeleteFunc(slices.Clone(layout.Names), func(name string) bool {
		return name != anyPoint && !q.Point(name)
	})
}

// includesPoint reports whether names has a point, by its name or as anyPoint.
func includesPoint(names []string, point string) bool {
	return slices.Contains(names, point) || len(names) == 1 && names[0] == anyPoint
}

// overlapping returns the parts that reach into [from, to).
func (s *Slots) overlapping(from, to time.Time) []Part {
	if s == nil {
		return nil
	}
	first := sort.Search(len(s.parts), func(i int) bool { return s.parts[i].To.After(from) })
	end := first
	for end < len(s.parts) && s.parts[end].From.Before(to) {
		end++
	}
	return s.parts[first:end]
}

// Count counts a point's slots that start in [from, to). With the point "", a slot is Good if all its points are.
// A nil *Slots counts nothing.
func (s *Slots) Count(point string, from, to time.Time) Count {
	var count Count
	parts := s.overlapping(from, to)
	for i := range parts {
		part := &parts[i]
		if point == "" || len(part.Layout.Names) == 0 || includesPoint(part.Layout.Names, point) {
			count.Add(part.count(point, from, to))
		}
	}
	return count
}

// Uncounted returns how many slots the device would have had in [from, to) and up to now, in the time in which
// nothing is expected of it: before its first record, while it was not in the pipeline, and between irregular rows.
func (s *Slots) Uncounted(from, to time.Time) int64 {
	if s == nil {
		return 0
	}
	var slots int64
	first := sort.Search(len(s.uncounted), func(i int) bool { return s.uncounted[i].to.After(from) })
	for _, span := range s.uncounted[first:] {
		if !span.from.Before(to) {
			break
		}
		slots += span.schedule.Count(later(from, span.from), earlier(to, span.to))
	}
	return slots
}

// Parts yields, in order, the expected slots of the period. A nil *Slots has none.
func (s *Slots) Parts() iter.Seq[Part] {
	return func(yield func(Part) bool) {
		if s == nil {
			return
		}
		for i := range s.parts {
			if !s.parts[i].unfold(yield) {
				return
			}
		}
	}
}

// Points returns, in order, the selected points that have a slot in the period.
func (s *Slots) Points() []string { return s.points }

// Span returns the start of the first slot in the period and the end of the last. There must be one.
func (s *Slots) Span() (from, to time.Time) { return s.parts[0].From, s.parts[len(s.parts)-1].To }

// RecordedLater reports whether the device has a record after the period.
func (s *Slots) RecordedLater() bool { return s.recordedLater }
