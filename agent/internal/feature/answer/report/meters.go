package report

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
)

// realMeter is a stored series as one report sees it. It need not be a counter.
type realMeter struct {
	*subject
	// selected says that the request picks it by name. Otherwise only a virtual meter needs it.
	selected bool
	// inPeriod says that the meter can have a figure in the period, or can be listed as missing from it.
	inPeriod bool
	// lifetime is the time in which a sum needs a figure from the meter. It begins with the first record, and ends with
	// the last reading if the meter has left the pipeline.
	lifetime span
	// lost spans its slots that a fleet has lost. They belong to its lifetime, or a total would leave them out unsaid.
	lost  span
	slots *completeness.Slots
	// hasOtherUnit says that its point has had another unit too. The ledger cannot tell the two apart.
	hasOtherUnit bool
	// isUnmatched says that the meter is a placeholder for a name in a virtual meter that matches no device.
	isUnmatched bool

	// The rest is known once it is loaded. Until then, epochs is the present facts.
	loaded    bool
	epochs    []epoch
	hasFigure bool
	questions []Question
	// moreQuestions says that questions was cut off at its limit.
	moreQuestions bool
	// disputed has the times of the period about whose values two stores disagree.
	disputed spans
	// coarseCut says which of its summaries were too coarse for a row.
	coarseCut coarseCut
	// explainedBy has the ids of the corrections that explain its steps in the period.
	explainedBy map[string]bool
}

// family identifies the series that can be added up in one figure.
type family struct {
	point, unit string
	counter     bool
}

func familyOf(s Series) family { return family{point: s.Point, unit: s.Unit, counter: s.Counter} }

func (m *realMeter) hasReadings() bool { return m.first <= m.last }

// noFacts are the facts of a meter of which nothing is known.
var noFacts = &summary.Facts{Ratio: 1}

// factsIn returns the facts at a time. The first epoch also holds for all time before.
func factsIn(epochs []epoch, at int64) *summary.Facts {
	if len(epochs) == 0 {
		return noFacts
	}
	after := sort.Search(len(epochs), func(i int) bool { return epochs[i].from > at })
	return epochs[max(0, after-1)].Facts
}

// epochSpan returns the time in which the meter has readings with the facts of one of its epochs.
func (m *realMeter) epochSpan(i int) span {
	if i+1 < len(m.epochs) {
		return span{From: m.epochs[i].from, To: m.epochs[i+1].from}
	}
	return span{From: m.epochs[i].from, To: m.last + 1}
}

// subjectWithoutReadings is a series of which the summaries know nothing.
func subjectWithoutReadings(series Series, present *summary.Facts) *subject {
	return &subject{Series: series, first: math.MaxInt64, last: math.MinInt64, present: present}
}

// listMeters returns, in order, all the series that the request selects or its virtual meters
// are made of: those that have ever had a reading, and those of the pipeline that have not.
func listMeters(b *summary.Book, q Request) []*realMeter {
	list := subjectsWithUnread(b, q.withIngredients())
	meters := make([]*realMeter, len(list))
	for i, s := range list {
		m := &realMeter{subject: s, selected: q.Select(s.Series)}
		if q.Slots != nil {
			m.slots = q.Slots(s.Key())
		}
		if s.present != nil {
			m.epochs = []epoch{{from: math.MinInt64, Facts: s.present}}
		}
		if i > 0 && summary.CompareNames(s.Series, list[i-1].Series) == 0 {
			m.hasOtherUnit = true
			meters[i-1].hasOtherUnit = true
		}
		m.lifetime = m.findLifetime()
		if lost, ok := m.slots.LostSpan(); ok && !m.hasOtherUnit {
			m.lost = span{From: lost.From.UnixNano(), To: lost.To.UnixNano()}
			m.lifetime = hull(m.lifetime, m.lost)
		}
		meters[i] = m
	}
	return meters
}

// subjectsWithUnread is [subjects] with the selected series of the pipeline that have never had a reading.
func subjectsWithUnread(b *summary.Book, q Request) []*subject {
	list := subjects(b, q)
	known := make(map[Series]bool, len(list))
	for _, s := range list {
		known[s.Series] = true
	}

	for _, source := range q.Present {
		for i, p := range source.Points {
			series := summary.SeriesOf(source, p)
			if p.Type.Numeric() && !known[series] && q.Select(series) {
				list = append(list, subjectWithoutReadings(series, summary.FactsOf(source, i)))
			}
		}
	}
	slices.SortStableFunc(list, func(a, b *subject) int { return summary.CompareNames(a.Series, b.Series) })
	return list
}

func (m *realMeter) findLifetime() span {
	switch {
	case m.hasReadings() && m.present == nil:
		return span{From: m.first, To: m.last}
	case m.hasReadings():
		return span{From: m.first, To: math.MaxInt64}
	case m.slots == nil:
		return allTime
	}
	// It has never been read, but the ledger may know when it was added.
	for part := range m.slots.Parts() {
		return span{From: part.From.UnixNano(), To: math.MaxInt64}
	}
	if m.slots.RecordedLater() {
		return span{From: math.MaxInt64, To: math.MaxInt64}
	}
	return allTime
}

// affects reports whether the meter can have a figure in a period, or can be listed as missing from it.
func (m *realMeter) affects(period span) bool {
	return m.present != nil || m.hasReadingsAround(period) || lacksSlots(m.count(spans{period}))
}

// hasReadingsAround reports whether a period overlaps the time from the meter's first reading to its last.
func (m *realMeter) hasReadingsAround(period span) bool {
	return m.first < period.To && m.last >= period.From
}

func (m *realMeter) count(times spans) (count completeness.Count) {
	if m.hasOtherUnit {
		times = times.within(span{From: m.first, To: m.last + 1})
	}
	for _, s := range times {
		count.Add(m.slots.Count(m.Point, time.Unix(0, s.From), time.Unix(0, s.To)))
	}
	return count
}

// lacksSlots reports whether a count shows that a meter was expected and gave no value.
func lacksSlots(count completeness.Count) bool {
	return count.Good < count.Expected
}

// sharedOrigins returns, for each family, the site and the input that all its selected meters share. Either is empty if
// the meters differ in it.
func sharedOrigins(meters []*realMeter) map[family]Series {
	origins := map[family]Series{}
	for _, m := range meters {
		if !m.selected {
			continue
		}

		origin, known := origins[familyOf(m.Series)]
		if !known {
			origin = m.Series
			origin.Device = ""
		}
		if origin.Site != m.Site {
			origin.Site = ""
		}
		if origin.Input != m.Input {
			origin.Input = ""
		}
		origins[familyOf(m.Series)] = origin
	}
	return origins
}
