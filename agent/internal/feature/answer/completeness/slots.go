package completeness

import (
	"iter"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Count is a number of expected slots, and how many of them are Good.
type Count struct {
	Expected int64 `json:"expected"`
	Good     int64 `json:"good"`
}

// Add adds another count.
func (c *Count) Add(other Count) {
	c.Expected += other.Expected
	c.Good += other.Good
}

// Share returns the share of the expected slots that are Good. It is not known if none is expected.
func (c Count) Share() (share float64, known bool) {
	if c.Expected == 0 {
		return 0, false
	}
	return float64(c.Good) / float64(c.Expected), true
}

// Part is consecutive expected slots with the same qualities. An imported row's slot lasts until the next row is due.
type Part struct {
	Stretch
	// Derived says that the qualities are not the ledger's: the slots are missing rows, or a correction excludes them.
	Derived bool
	// Failed is the selected points that are not Good, and Worst is their worst quality, or Good.
	Failed []string
	Worst  sdk.Quality
}

// Slots holds one device's expected slots, within the period of its query. It is safe for concurrent use.
type Slots struct {
	// Key is the device's present name.
	Key ledger.Key
	// Due is the first slot that is still to be polled, if the device is on the roll.
	Due time.Time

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

	parts, uncounted := expectedSlots(stretches, q.Zone)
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

// findFailed sets Failed and Worst, from the selected points.
func (p *Part) findFailed(selected []string) {
	p.Worst = p.Quality
	if p.Quality == sdk.Good {
		return
	}
	if p.Points == "" {
		p.Failed = selected
		return
	}

	p.Worst = sdk.Good
	qualities := p.Qualities()
	for _, point := range selected {
		if quality := qualities.Point(point); quality != sdk.Good {
			p.Failed = append(p.Failed, point)
			p.Worst = sdk.WorseQuality(p.Worst, quality)
		}
	}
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
		good := part.Worst == sdk.Good
		if point != "" {
			if len(part.Layout.Names) > 0 && !includesPoint(part.Layout.Names, point) {
				continue
			}
			good = !includesPoint(part.Failed, point)
		}

		slots := part.slotsBefore(to) - part.slotsBefore(from)
		count.Expected += slots
		if good {
			count.Good += slots
		}
	}
	return count
}

// slotsBefore returns how many of the part's slots start before t.
func (p *Part) slotsBefore(t time.Time) int64 {
	length := earlier(t, p.To).Sub(p.From)
	if length <= 0 {
		return 0
	}
	return int64((length-1)/p.Interval) + 1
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
	if s == nil {
		return slices.Values([]Part(nil))
	}
	return slices.Values(s.parts)
}

// Points returns, in order, the selected points that have a slot in the period.
func (s *Slots) Points() []string { return s.points }

// Span returns the start of the first slot in the period and the end of the last. There must be one.
func (s *Slots) Span() (from, to time.Time) { return s.parts[0].From, s.parts[len(s.parts)-1].To }

// RecordedLater reports whether the device has a record after the period.
func (s *Slots) RecordedLater() bool { return s.recordedLater }
