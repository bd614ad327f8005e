package report

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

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
	err = withBook(ctx, reader, q, func(b *book) error {
		period := q.period()
		excerpts = nil
		isNeeded := q.selectStored()
		for _, e := range b.sorted(func(e *entry) bool { return isNeeded(e.Series) && e.first <= e.last }) {
			margin := 1
			if e.Counter {
				margin = wideMargin
			}
			cells, _, err := b.cellsAround(nil, e, period.From, period.To, margin)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			excerpts = append(excerpts, Excerpt{e.Series, e.first, e.last, b.encode(e.Series, 0, cells)})
		}
		return nil
	})
	return excerpts, err
}

// addExcerpt adds what another member has of a series.
func (b *book) addExcerpt(x Excerpt) {
	e := b.entry(x.Series)
	e.first = min(e.first, x.First)
	e.last = max(e.last, x.Last)
	e.others = append(e.others, x.Cells)
}

// withBook calls use with the summaries as of now, and again if that meets damage.
func withBook(ctx context.Context, reader *store.Reader, q Request, use func(*book) error) error {
	read := func(db *sql.DB) error {
		b, err := readBook(filepath.Join(reader.Dir(), summariesFile), db)
		if err != nil {
			return err
		}
		defer b.queries.Close()
		z := summarizer{book: b, reader: reader, wanted: q.selectStored()}
		if err := z.catchUp(ctx); err != nil {
			return err
		}
		if err := z.splitCells(ctx, slices.Concat(CutsOf(q.Corrections), q.Cuts)); err != nil {
			return err
		}
		b.strict = true
		return use(b)
	}
	err := reader.ReadFile(Schema, read)
	if errors.Is(err, fs.ErrNotExist) {
		err = read(nil)
	}
	return cmp.Or(err, reader.Damage())
}

// unite puts several agents' cells in order, with each slot once. Where two
// overlap the one that begins first stands, whichever agent is asking.
func unite(cells []cell) []cell {
	slices.SortFunc(cells, func(a, b cell) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last(), a.last()), cmp.Compare(a.interval, b.interval), cmp.Compare(a.sum, b.sum),
			slices.CompareFunc(a.samples, b.samples, func(x, y sample) int { return cmp.Or(cmp.Compare(x.at, y.at), cmp.Compare(x.value, y.value)) }))
	})
	united := cells[:0]
	for _, c := range cells {
		if len(united) == 0 || c.first > united[len(united)-1].last() {
			united = append(united, c)
			continue
		}
		before := &united[len(united)-1]
		if c.last() <= before.last() {
			continue
		}
		rest := c.after(before.last())
		if rest.facts != before.facts && !rest.lacksFirstSample() || rest.interval != before.interval || rest.first != before.last()+before.interval {
			united = append(united, rest)
			continue
		}
		// One cell, since the rest may have no sample of its first slot, which would read as a gap.
		before.count += rest.count
		before.sum += rest.sum
		before.apportioned = before.apportioned || rest.apportioned
		before.min = min(before.min, rest.min)
		before.max = max(before.max, rest.max)
		before.samples = slices.Concat(before.samples, rest.samples)
	}
	return united
}

func (c *cell) lacksFirstSample() bool { return len(c.samples) > 0 && c.samples[0].at != c.first }

// after returns the part of a cell that is later than a time within it. Its
// extremes stay, as values that were measured, and its sum is a share of the whole.
func (c cell) after(t int64) cell {
	dropped := (t-c.first)/c.interval + 1
	c.apportioned = c.samples == nil && c.min != c.max
	c.sum = c.sum * float64(c.count-dropped) / float64(c.count)
	c.first += dropped * c.interval
	c.count -= dropped
	c.samples = slices.DeleteFunc(slices.Clone(c.samples), func(s sample) bool { return s.at <= t })
	return c
}
