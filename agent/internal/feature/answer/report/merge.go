package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// Rows of several agents cannot be added up: a counter's step from one agent's
// last slot to the next one's first is in neither's, and a slot that two have
// polled is in both. So they merge their cells, and the rows are made of those.

// Excerpt is what one agent has of a series, for another's report.
type Excerpt struct {
	Series
	First, Last int64
	Cells       []byte
}

// Excerpts returns what a report of this period needs. That includes a series
// with no reading in it, whose values may be the far end of a step.
func Excerpts(ctx context.Context, reader *store.Reader, q Request) (excerpts []Excerpt, err error) {
	err = withBook(ctx, reader, q, func(b *summary.Book) error {
		period := q.period()
		excerpts = nil
		isNeeded := q.selectStored()
		for _, e := range b.Entries(func(e *summary.Entry) bool { return isNeeded(e.Series) && e.First <= e.Last }) {
			margin := 1
			if e.Counter {
				margin = wideMargin
			}
			cells, _, err := b.CellsAround(nil, e, period.From, period.To, margin)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			excerpts = append(excerpts, Excerpt{e.Series, e.First, e.Last, b.Pack(e.Series, cells)})
		}
		return nil
	})
	return excerpts, err
}

// attachExcerpts adds what other members have.
func attachExcerpts(b *summary.Book, excerpts []Excerpt) {
	for _, x := range excerpts {
		b.Attach(x.Series, x.First, x.Last, x.Cells)
	}
}

// withBook calls use with the summaries that a request needs, and again if that meets damage.
func withBook(ctx context.Context, reader *store.Reader, q Request, use func(*summary.Book) error) error {
	needed := summary.Query{Select: q.selectStored(), Cuts: slices.Concat(CutsOf(q.Corrections), q.Cuts)}
	return summary.Read(ctx, reader, needed, use)
}

// unite puts several agents' cells in order, with each slot once. Where two
// overlap the one that begins first stands, whichever agent is asking.
func unite(cells []summary.Cell) []summary.Cell {
	slices.SortFunc(cells, func(a, b summary.Cell) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(b.Last(), a.Last()), cmp.Compare(a.Interval, b.Interval), cmp.Compare(a.Sum, b.Sum),
			slices.CompareFunc(a.Samples, b.Samples, func(x, y summary.Sample) int { return cmp.Or(cmp.Compare(x.At, y.At), cmp.Compare(x.Value, y.Value)) }))
	})
	united := cells[:0]
	for _, c := range cells {
		if len(united) == 0 || c.First > united[len(united)-1].Last() {
			united = append(united, c)
			continue
		}
		before := &united[len(united)-1]
		if c.Last() <= before.Last() {
			continue
		}
		rest := partAfter(c, before.Last())
		if rest.Facts != before.Facts && !lacksFirstSample(rest) || rest.Interval != before.Interval || rest.First != before.Last()+before.Interval {
			united = append(united, rest)
			continue
		}
		// One cell, since the rest may have no sample of its first slot, which would read as a gap.
		before.Count += rest.Count
		before.Sum += rest.Sum
		before.Apportioned = before.Apportioned || rest.Apportioned
		before.Min = min(before.Min, rest.Min)
		before.Max = max(before.Max, rest.Max)
		before.Samples = slices.Concat(before.Samples, rest.Samples)
	}
	return united
}

func lacksFirstSample(c summary.Cell) bool { return len(c.Samples) > 0 && c.Samples[0].At != c.First }

// partAfter returns the part of a cell that is later than a time within it. Its
// extremes stay, as values that were measured, and its sum is a share of the whole.
func partAfter(c summary.Cell, t int64) summary.Cell {
	dropped := (t-c.First)/c.Interval + 1
	c.Apportioned = c.Samples == nil && c.Min != c.Max
	c.Sum = c.Sum * float64(c.Count-dropped) / float64(c.Count)
	c.First += dropped * c.Interval
	c.Count -= dropped
	c.Samples = slices.DeleteFunc(slices.Clone(c.Samples), func(s summary.Sample) bool { return s.At <= t })
	return c
}
