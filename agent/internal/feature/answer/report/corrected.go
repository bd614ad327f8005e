package report

import (
	"math"
	"slices"
	"strconv"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// These are the corrections that work on whole series and on cells: rename, exclude,
// and scale of a point that is no counter. Package counter applies the others.

// selectStored returns the test for the stored series that a request needs, which includes those under earlier names.
func (q Request) selectStored() func(Series) bool {
	names := correction.List(q.Corrections).Names()
	presentNames := map[ledger.Key][]correction.Span{}
	for _, stored := range names.Renamed() {
		presentNames[stored] = names.Spans(stored)
	}
	return func(k Series) bool {
		return q.Select(k) || slices.ContainsFunc(presentNames[k.Key()], func(span correction.Span) bool {
			k.Device = span.Present.Device
			return q.Select(k)
		})
	}
}

// withPresentNames gives the pipeline's devices the names that reports know them by,
// since a rename can be recorded before the pipeline is changed.
func (q Request) withPresentNames() Request {
	names := correction.List(q.Corrections).Names()
	if len(names.Renamed()) == 0 {
		return q
	}
	isListed := map[ledger.Key]bool{}
	var present, renamed []*sdk.Source
	for _, source := range q.Present {
		key := names.At(ledger.KeyOf(source), q.Now.UnixNano())
		if key.Device == source.Device {
			isListed[key] = true
			present = append(present, source)
			continue
		}
		successor := *source
		successor.Device = key.Device
		renamed = append(renamed, &successor)
	}
	for _, source := range renamed {
		if key := ledger.KeyOf(source); !isListed[key] {
			isListed[key] = true
			present = append(present, source)
		}
	}
	q.Present = present
	return q
}

// joinRenamed makes a subject of each series under its present name, with the corrections that apply to it.
func joinRenamed(entries []*summary.Entry, corrections correction.List) []*subject {
	names := corrections.Names()
	var list []*subject
	bySeries := map[Series]*subject{}
	for _, e := range entries {
		spans := names.Spans(e.Key())
		for _, span := range spans {
			first := max(e.First, span.From)
			last := min(e.Last, span.To-1)
			if first > last {
				continue
			}
			series := e.Series
			series.Device = span.Present.Device
			s := bySeries[series]
			if s == nil {
				s = &subject{Series: series, first: first, last: last}
				bySeries[series] = s
				list = append(list, s)
			}
			s.first = min(s.first, first)
			s.last = max(s.last, last)
			if !slices.Contains(s.entries, e) {
				s.entries = append(s.entries, e)
				s.spans = append(s.spans, spans)
			}
		}
	}

	byDevice := map[ledger.Key]correction.List{}
	for _, c := range corrections.Standing() {
		device := names.Of(c)
		byDevice[device] = append(byDevice[device], c)
	}
	for _, s := range list {
		for _, c := range byDevice[s.Key()] {
			if appliesTo(c, s.Series) {
				s.corrections = append(s.corrections, c)
			}
		}
	}
	return list
}

// appliesTo reports whether a correction of a series' device changes that series.
func appliesTo(c correction.Correction, k Series) bool {
	switch c.Kind {
	case correction.Rename:
		return false
	case correction.Exclude:
		return c.Covers(k.Point)
	}
	return c.Point == k.Point || c.Point == "" && k.Counter
}

// dropOtherDevices removes, of the cells from start on, those that were stored under
// the name of the subject's entry while that name was another device's.
func (h *history) dropOtherDevices(s *subject, entry, start int) {
	for _, span := range s.spans[entry] {
		if span.Present != s.Key() {
			h.cells = append(h.cells[:start], h.rewrite(h.cells[start:], span.From, span.To, nil)...)
		}
	}
}

// correctCells applies the corrections that are not about a counter's steps.
func (h *history) correctCells(s *subject) {
	for _, c := range s.corrections {
		if c.Kind == correction.Exclude {
			h.cells = h.rewrite(h.cells, c.From.UnixNano(), c.To.UnixNano(), nil)
		}
	}
	for _, c := range s.corrections {
		if c.Kind == correction.Scale && !s.Counter {
			h.cells = h.rewrite(h.cells, c.From.UnixNano(), c.To.UnixNano(), func(part *summary.Cell) { multiplyCell(part, c.Factor) })
		}
	}
}

// rewrite returns the cells with those of [from, to) changed or, if change is nil, removed.
func (h *history) rewrite(cells []summary.Cell, from, to int64, change func(*summary.Cell)) []summary.Cell {
	if !slices.ContainsFunc(cells, func(c summary.Cell) bool { return c.Overlaps(from, to-1) }) {
		return cells
	}
	result := make([]summary.Cell, 0, len(cells)+2)
	for _, c := range cells {
		if !c.Overlaps(from, to-1) {
			result = append(result, c)
			continue
		}
		isCut := c.First < from || c.Last() >= to
		if isCut && c.Samples == nil && c.Min != c.Max {
			// Its readings are gone, or splitCells would have divided it. Its extremes
			// and its sum mix right values with wrong ones, so none of them can be used.
			h.unusable = append(h.unusable, c.First)
			continue
		}
		if before, ok := partWithin(c, math.MinInt64, from); ok {
			result = append(result, before)
		}
		if inside, ok := partWithin(c, from, to); ok && change != nil {
			change(&inside)
			result = append(result, inside)
		}
		if after, ok := partWithin(c, to, math.MaxInt64); ok {
			result = append(result, after)
		}
	}
	return result
}

// lacksValues reports whether a correction has cost [from, to) more values than it names, which makes its figures estimates.
func (h *history) lacksValues(from, to int64) bool {
	return slices.ContainsFunc(h.unusable, func(at int64) bool { return from <= at && at < to })
}

// partWithin returns the part of a cell in [from, to). Unless that is all of it, the cell must be a counter's, or hold one value throughout.
func partWithin(c summary.Cell, from, to int64) (part summary.Cell, ok bool) {
	if from <= c.First && c.Last() < to {
		return c, true
	}
	if to <= c.First || c.Last() < from {
		return summary.Cell{}, false
	}
	first := c.First + ceil(max(from, c.First)-c.First, c.Interval)
	last := c.First + summary.Floor(min(to-1, c.Last())-c.First, c.Interval)
	if c.Samples != nil {
		// The part reaches as far as its samples do, since the values of the other slots are not known.
		c.Samples = slices.DeleteFunc(slices.Clone(c.Samples), func(s summary.Sample) bool { return s.At < first || s.At > last })
		if len(c.Samples) == 0 {
			return summary.Cell{}, false
		}
		c.Samples[0].Climbed = false
		first = c.Samples[0].At
		last = c.Samples[len(c.Samples)-1].At
	}
	c.First = first
	c.Count = (last-first)/c.Interval + 1
	c.Sum = c.Min * float64(c.Count)
	return c, first <= last
}

func multiplyCell(c *summary.Cell, factor ratio.Fraction) {
	times := func(value float64) float64 {
		product := value * factor.Numerator.InexactFloat64() / factor.Denominator.InexactFloat64()
		// The last digits of a product of floats are noise.
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(product, 'g', 15, 64), 64)
		return rounded
	}
	a := times(c.Min)
	b := times(c.Max)
	c.Min = min(a, b)
	c.Max = max(a, b)
	c.Sum = times(c.Sum)
}
