package report

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// subject is a series under its present name.
type subject struct {
	Series
	// entries has more than one if the device was renamed.
	entries []*summary.Entry
	// spans says, for each entry, when its name was this device's.
	spans [][]correction.Span
	// first and last are the slots of its readings, of any quality.
	first, last int64
	// corrections are the standing ones that apply to it.
	corrections []correction.Correction
	// present is what the pipeline declares of it now, or nil if it has left the pipeline.
	present *summary.Facts
	// others has the request's excerpts, by series.
	others map[Series][]Excerpt
	// adoptions is that of the request.
	adoptions map[Series][]revise.Adoptions
}

// subjects returns the stored series that a request selects, in order.
func subjects(b *summary.Book, q Request) []*subject {
	present := map[Series]*summary.Facts{}
	for _, source := range q.Present {
		for i, p := range source.Points {
			series := summary.SeriesOf(source, p)
			if p.Type.Numeric() && q.Select(series) {
				present[series] = summary.FactsOf(source, i)
			}
		}
	}

	isNeeded := q.selectStored()
	withReadings := b.Entries(func(e *summary.Entry) bool { return e.First <= e.Last && isNeeded(e.Series) })
	list := joinRenamed(withReadings, q.Corrections)
	list = slices.DeleteFunc(list, func(s *subject) bool { return !q.Select(s.Series) })
	others := map[Series][]Excerpt{}
	for _, x := range q.Others {
		others[x.Series] = append(others[x.Series], x)
	}
	for _, s := range list {
		s.others = others
		s.present = present[s.Series]
		s.adoptions = q.adoptions
	}
	slices.SortStableFunc(list, func(a, b *subject) int {
		return cmp.Or(summary.CompareNames(a.Series, b.Series), cmp.Compare(a.first, b.first))
	})
	return list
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
	attachCorrections(list, corrections)
	return list
}

// attachCorrections gives each subject the standing corrections that apply to it.
func attachCorrections(list []*subject, corrections correction.List) {
	names := corrections.Names()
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
}

// appliesTo reports whether a correction of a series' device changes that series.
func appliesTo(c correction.Correction, series Series) bool {
	switch c.Kind {
	case correction.Rename:
		return false
	case correction.Exclude:
		return c.Covers(series.Point)
	}
	return c.Point == series.Point || c.Point == "" && series.Counter
}

// selectStored returns the test for the stored series that a request needs, which includes those under earlier names.
func (q Request) selectStored() func(Series) bool {
	names := correction.List(q.Corrections).Names()
	presentNames := map[ledger.Key][]correction.Span{}
	for _, stored := range names.Renamed() {
		presentNames[stored] = names.Spans(stored)
	}
	return func(s Series) bool {
		return q.Select(s) || slices.ContainsFunc(presentNames[s.Key()], func(span correction.Span) bool {
			s.Device = span.Present.Device
			return q.Select(s)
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
