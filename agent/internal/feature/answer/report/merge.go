package report

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/spool"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// The rows of several stores cannot simply be added up. A counter's step from one store's last slot to the next store's
// first would be lost, and a slot that both stores have would count twice. So the stores' cells are merged, and the
// rows are made from the merged cells.

// Excerpt is what one store has of a series, for a report that is made elsewhere.
type Excerpt struct {
	Series
	First, Last int64
	Cells       []byte
	// From and To span the slots of the cells. They are 0 if there is none, or if the member is of an earlier release.
	From int64 `json:",omitempty"`
	To   int64 `json:",omitempty"`
	// Adopted has the quarter hours around the cells that the store has adopted from others.
	Adopted revise.Adoptions `json:",omitempty"`

	// spooled is set in place of Cells by [SpoolExcerpts].
	spooled *io.SectionReader
}

// Page asks for a part of a store's excerpts. The zero Page asks for all.
type Page struct {
	// After has the names of the last series of the page before.
	After *Series `json:",omitempty"`
	// MaxBytes ends the page with the series at which its cells reach this size.
	MaxBytes int
}

// SpoolExcerpts moves the cells of excerpts to a spool, which must stay open while reports are made from them.
func SpoolExcerpts(excerpts []Excerpt, to *spool.Spool) error {
	offset := to.Size()
	for _, x := range excerpts {
		if _, err := to.Write(x.Cells); err != nil {
			return err
		}
	}
	all, err := to.Reader()
	if err != nil {
		return err
	}
	for i := range excerpts {
		x := &excerpts[i]
		x.spooled = io.NewSectionReader(all, offset, int64(len(x.Cells)))
		offset += x.spooled.Size()
		x.Cells = nil
	}
	return nil
}

func (x Excerpt) packedCells() ([]byte, error) {
	if x.spooled == nil {
		return x.Cells, nil
	}
	packed := make([]byte, x.spooled.Size())
	_, err := io.ReadFull(io.NewSectionReader(x.spooled, 0, x.spooled.Size()), packed)
	return packed, err
}

// reach returns a time outside of which the excerpt has no cells.
func (x Excerpt) reach() span {
	if x.From == x.To {
		return span{From: x.First, To: x.Last + 1}
	}
	return span{From: x.From, To: x.To}
}

// Excerpts returns what a report of this period needs. That includes a series
// with no reading in it, whose values may be the far end of a step.
func Excerpts(ctx context.Context, reader *store.Reader, q Request) ([]Excerpt, error) {
	excerpts, _, err := PageOfExcerpts(ctx, reader, q, Page{})
	return excerpts, err
}

// PageOfExcerpts returns a part of [Excerpts], and the next page if there is one.
func PageOfExcerpts(
	ctx context.Context, reader *store.Reader, q Request, page Page,
) (excerpts []Excerpt, next *Page, err error) {
	err = withBook(ctx, reader, q, func(b *summary.Book) error {
		period := q.period()
		excerpts = nil
		next = nil
		size := 0
		isNeeded := q.selectStored()
		entries := b.Entries(func(e *summary.Entry) bool { return isNeeded(e.Series) && e.First <= e.Last })
		for i, e := range entries {
			if page.After != nil && summary.CompareNames(e.Series, *page.After) <= 0 {
				continue
			}
			isFull := page.MaxBytes > 0 && size >= page.MaxBytes
			if isFull && summary.CompareNames(e.Series, entries[i-1].Series) != 0 {
				next = &Page{After: new(entries[i-1].Series), MaxBytes: page.MaxBytes}
				return nil
			}
			margin := 1
			if e.Counter {
				margin = wideMargin
			}
			cells, _, err := b.CellsAround(nil, e, period.From, period.To, margin)
			if err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			x := Excerpt{Series: e.Series, First: e.First, Last: e.Last, Cells: b.Pack(e.Series, cells)}
			if len(cells) > 0 {
				x.From = cells[0].First
				x.To = cells[len(cells)-1].Last() + 1
			}
			excerpts = append(excerpts, x)
			size += len(x.Cells)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return excerpts, next, addAdoptions(reader, excerpts)
}

// attachExcerpts widens the book's entries to the slots that other stores have.
func attachExcerpts(b *summary.Book, excerpts []Excerpt) {
	for _, x := range excerpts {
		e := b.Entry(x.Series)
		e.First = min(e.First, x.First)
		e.Last = max(e.Last, x.Last)
	}
}

// withBook calls use with the summaries that a request needs. It calls use again if the summaries turn out to be
// damaged.
func withBook(ctx context.Context, reader *store.Reader, q Request, use func(*summary.Book) error) error {
	needed := summary.Query{Select: q.selectStored(), Cuts: slices.Concat(CutsOf(q.Corrections), q.Cuts)}
	return summary.Read(ctx, reader, needed, use)
}

// mergeCells puts cells from several sources in order, with each slot once. Where two cells overlap that
// [settleConflicts] has left, the one that begins first wins, whatever order they come in.
func mergeCells(cells []summary.Cell) []summary.Cell {
	slices.SortFunc(cells, compareCells)
	merged := cells[:0]
	for _, c := range cells {
		if len(merged) == 0 || c.First > merged[len(merged)-1].Last() {
			merged = append(merged, c)
			continue
		}
		before := &merged[len(merged)-1]
		if c.Last() <= before.Last() {
			continue
		}

		rest := cellAfter(c, before.Last())
		follows := rest.Interval == before.Interval && rest.First == before.Last()+before.Interval
		if !follows || rest.Facts != before.Facts && !lacksFirstSample(rest) {
			merged = append(merged, rest)
			continue
		}

		// They become one cell, since the rest may have no sample of its first slot, which would read as a gap.
		before.Count += rest.Count
		before.Holes += rest.Holes
		before.Grain = max(before.Grain, rest.Grain)
		before.Sum += rest.Sum
		before.Apportioned = before.Apportioned || rest.Apportioned
		before.Min = min(before.Min, rest.Min)
		before.Max = max(before.Max, rest.Max)
		before.Samples = slices.Concat(before.Samples, rest.Samples)
	}
	return merged
}

// compareCells orders cells by their start, and the longer first. The other keys only make the order total.
func compareCells(a, b summary.Cell) int {
	return cmp.Or(
		cmp.Compare(a.First, b.First),
		cmp.Compare(b.Last(), a.Last()),
		cmp.Compare(b.Grain, a.Grain),
		cmp.Compare(a.Interval, b.Interval),
		cmp.Compare(a.Holes, b.Holes),
		cmp.Compare(a.Sum, b.Sum),
		slices.CompareFunc(a.Samples, b.Samples, compareSamples),
	)
}

func compareSamples(a, b summary.Sample) int {
	return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Value, b.Value))
}

func lacksFirstSample(c summary.Cell) bool { return len(c.Samples) > 0 && c.Samples[0].At != c.First }

// cellAfter returns the part of a cell that is later than a time within it. Its
// extremes stay, as values that were measured, and its sum is a share of the whole.
func cellAfter(c summary.Cell, t int64) summary.Cell {
	dropped := (t-c.First)/c.Interval + 1
	c.Apportioned = c.Samples == nil && (c.Min != c.Max || c.Holes > 0)
	good := c.Good()
	narrowCell(&c, c.First+dropped*c.Interval, c.Count-dropped)
	c.Sum = c.Sum * float64(c.Good()) / float64(good)
	c.Samples = slices.DeleteFunc(slices.Clone(c.Samples), func(s summary.Sample) bool { return s.At <= t })
	return c
}
