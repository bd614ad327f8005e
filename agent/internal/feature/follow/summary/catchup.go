package summary

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxUnsavedDays bounds the memory of the days that have been renewed.
	maxUnsavedDays = 2000
	// maxPassCells bounds the memory of one pass over the store.
	maxPassCells = 100_000
	// Dirty quarter hours that are at most maxPassGap apart share a pass, since each pass looks at every segment.
	maxPassGap = 8 * Quarter
)

// summarizer brings a book up to the end of the store. It works in rounds. A round first scans new records to find
// the quarter hours that they make dirty. It then computes those afresh, in passes over the store, from the latest
// revision of every slot. So doing anything twice is harmless.
type summarizer struct {
	book   *Book
	reader *store.Reader
	wanted func(Series) bool
	// save is called whenever the changes are worth keeping. It is nil for a book that is only read.
	save func() error
	// unsavedDays counts the days that have been renewed since the last checkpoint.
	unsavedDays int
	// revisions is set for the copy of a store, and nil otherwise.
	revisions *revisions
}

type deviceSet map[ledger.Key]bool

// pass describes one query of the store: a part of one day, and the devices whose cells are to be computed for it.
type pass struct {
	from, to int64
	devices  deviceSet
	series   int // of those devices
}

func (s *summarizer) catchUp(ctx context.Context) error {
	for {
		r, err := s.scanRound(ctx)
		if err != nil {
			return err
		}
		if r.end == s.book.position {
			return nil
		}
		if err := s.recomputeDirty(ctx, r.dirty); err != nil {
			return err
		}
		s.book.position = r.end
		if err := s.checkpoint(); err != nil {
			return err
		}
		if !r.full {
			return nil
		}
	}
}

func (s *summarizer) checkpoint() error {
	s.unsavedDays = 0
	if s.save == nil {
		return nil
	}
	return s.save()
}

func (s *summarizer) recomputeDirty(ctx context.Context, dirty map[int64][]*sourceSpan) error {
	starts := slices.Sorted(maps.Keys(dirty))
	for len(starts) > 0 {
		p := pass{from: starts[0], devices: deviceSet{}}
		for len(starts) > 0 && p.take(starts[0], dirty[starts[0]]) {
			starts = starts[1:]
		}
		if err := s.recompute(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// take adds to the pass the quarter hour that begins at start, with its dirty sources, and reports whether it could.
// It always takes the first.
func (p *pass) take(start int64, sources []*sourceSpan) bool {
	series := p.series
	for _, source := range sources {
		if !p.devices[source.device] {
			series += len(source.entries)
		}
	}
	isNear := start-p.to <= maxPassGap && Floor(start, Day) == Floor(p.from, Day)
	cells := int64(series) * ((start-p.from)/Quarter + 1)
	if start > p.from && (!isNear || cells > maxPassCells) {
		return false
	}

	if series > p.series {
		for _, source := range sources {
			p.devices[source.device] = true
		}
	}
	p.series = series
	p.to = start + Quarter
	return true
}

// recompute renews the cells of a pass.
func (s *summarizer) recompute(ctx context.Context, p pass) error {
	fresh, err := s.makeCells(ctx, p, nil)
	if err != nil {
		return err
	}

	var old []Cell
	// Sorted by name, the days that are saved together land on the same pages of the file.
	for _, e := range slices.SortedFunc(maps.Keys(fresh), compareEntries) {
		if len(fresh[e]) == 0 {
			continue
		}
		old, err = s.book.Cells(old[:0], e, p.from, p.to)
		if err != nil {
			return err
		}
		if err := s.renewDay(ctx, p, e, old, fresh[e]); err != nil {
			return err
		}

		s.unsavedDays++
		if s.unsavedDays < maxUnsavedDays {
			continue
		}
		if err := s.checkpoint(); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// renewDay puts a series' fresh cells among the old ones of their day.
func (s *summarizer) renewDay(ctx context.Context, p pass, e *Entry, old, fresh []Cell) error {
	kept := notReplaced(old, fresh)
	overlapsKept := func(c Cell) bool { return anyOverlaps(kept, c.First, c.Last()) }
	if slices.ContainsFunc(fresh, overlapsKept) {
		// Retention has removed some of an old cell's readings, so it cannot be recomputed. Keep that cell, and make
		// new cells only of the slots around it.
		s.revisions.noteKept(e.Key(), kept, fresh)
		p.devices = deviceSet{e.Key(): true}
		around, err := s.makeCells(ctx, p, kept)
		if err != nil {
			return err
		}
		fresh = around[e]
		kept = notReplaced(old, fresh)
	}

	kept = append(kept, fresh...)
	slices.SortFunc(kept, func(a, b Cell) int { return cmp.Compare(a.First, b.First) })
	s.book.SetDay(e, Floor(p.from, Day), kept)
	return nil
}

// entriesOf returns an entry for each of a source's points, or nil where there is nothing to sum up.
func (s *summarizer) entriesOf(source *sdk.Source) []*Entry {
	entries := make([]*Entry, len(source.Points))
	for i, p := range source.Points {
		series := SeriesOf(source, p)
		if p.Type.Numeric() && s.wanted(series) {
			entries[i] = s.book.Entry(series)
		}
	}
	return entries
}
