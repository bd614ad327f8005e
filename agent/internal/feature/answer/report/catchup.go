package report

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// A round ends once it has both, which bounds the work that a stop can waste. Ending
	// sooner in a large plant would compute one quarter hour again in every round.
	roundRecords, roundQuarters = 1 << 20, 3
	// unsavedDays bounds the memory of the days that a pass has renewed.
	unsavedDays = 2000
	// passCells bounds the memory of one pass over the store.
	passCells = 100_000
	// Dirty quarter hours this close share a pass, since each pass looks at every segment.
	passSlack = 8 * quarter
)

// summarizer brings a book up to the end of the store. It computes each quarter
// hour that has new readings afresh, from the latest revision of every slot, so
// doing anything twice is harmless.
type summarizer struct {
	*book
	reader *store.Reader
	wanted func(Series) bool
	// save, if there is one, is called whenever the changes are worth keeping.
	save func() error
}

// dirt is the devices that have new readings, by the start of the quarter hour.
type dirt map[int64]map[ledger.Key]bool

func (z *summarizer) catchUp(ctx context.Context) error {
	for {
		dirty, end, more, err := z.scan(ctx)
		if err != nil || end == z.position {
			return err
		}
		starts := slices.Sorted(maps.Keys(dirty))
		longest := max(1, int64(passCells/(len(z.entries)+1))) * quarter
		for len(starts) > 0 {
			from := starts[0]
			to := from
			devices := map[ledger.Key]bool{}
			for len(starts) > 0 && starts[0]-to <= passSlack && starts[0]-from < longest && floor(starts[0], day) == floor(from, day) {
				maps.Copy(devices, dirty[starts[0]])
				to = starts[0] + quarter
				starts = starts[1:]
			}
			if err := z.recompute(ctx, from, to, devices); err != nil {
				return err
			}
			if z.save != nil && len(starts) > 0 && len(z.entries) > passCells/96 {
				if err := z.save(); err != nil {
					return err
				}
			}
		}
		z.position = end
		if z.save != nil {
			err = z.save()
		}
		if err != nil || !more {
			return err
		}
	}
}

// scan reads a round of new records, and notes in the book which series had readings when.
func (z *summarizer) scan(ctx context.Context) (dirty dirt, end store.Position, more bool, err error) {
	type seen struct {
		entries              []*entry
		first, last, quarter int64
	}
	sources := map[*sdk.Source]*seen{}
	dirty = dirt{}
	end = z.position
	more = true
	for n := 0; more && (n < roundRecords || len(dirty) > 0 && len(dirty) < roundQuarters); {
		var records []sdk.Record
		end, records, err = z.reader.Next(store.Readings, end)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, end, false, err
		}
		end = end.Add(len(records))
		n += len(records)
		more = len(records) > 0
		for _, record := range records {
			r, ok := record.(*sdk.Reading)
			if !ok || r.Revision == 0 {
				continue
			}
			at := r.Slot.UnixNano()
			s := sources[r.Source]
			if s == nil {
				entries := slices.DeleteFunc(z.entriesOf(r.Source), func(e *entry) bool { return e == nil })
				s = &seen{entries: entries, first: at, last: at, quarter: math.MinInt64}
				sources[r.Source] = s
			}
			s.first = min(s.first, at)
			s.last = max(s.last, at)
			if start := floor(at, quarter); start != s.quarter && len(s.entries) > 0 {
				s.quarter = start
				if dirty[start] == nil {
					dirty[start] = map[ledger.Key]bool{}
				}
				dirty[start][ledger.KeyOf(r.Source)] = true
			}
		}
	}
	for _, s := range sources {
		for _, e := range s.entries {
			e.first = min(e.first, s.first)
			e.last = max(e.last, s.last)
			e.changed = true
		}
	}
	return dirty, end, more, nil
}

// entriesOf returns an entry for each point, or nil where there is nothing to sum up.
func (z *summarizer) entriesOf(s *sdk.Source) []*entry {
	entries := make([]*entry, len(s.Points))
	for i, p := range s.Points {
		if k := seriesOf(s, p); p.Type.Numeric() && z.wanted(k) {
			entries[i] = z.entry(k)
		}
	}
	return entries
}

// recompute renews a part of one day.
func (z *summarizer) recompute(ctx context.Context, from, to int64, devices map[ledger.Key]bool) error {
	found, err := z.read(ctx, from, to, devices, nil)
	if err != nil {
		return err
	}
	var old []cell
	// In this order, the days that are saved together lie on the same pages.
	for i, e := range z.sorted(func(e *entry) bool { return len(found[e]) > 0 }) {
		if z.save != nil && i > 0 && i%unsavedDays == 0 {
			if err := cmp.Or(z.save(), ctx.Err()); err != nil {
				return err
			}
		}
		fresh := found[e]
		old, err = z.cells(old[:0], e, from, to)
		if err != nil {
			return err
		}
		kept := outliving(old, fresh)
		// Retention has taken some of a cell's readings. The cell stands, and only the slots around it are new.
		if slices.ContainsFunc(fresh, func(c cell) bool { return anyOverlaps(kept, c.first, c.last()) }) {
			around, err := z.read(ctx, from, to, map[ledger.Key]bool{{Site: e.Site, Input: e.Input, Device: e.Device}: true}, kept)
			if err != nil {
				return err
			}
			fresh = around[e]
			kept = outliving(old, fresh)
		}
		cells := append(kept, fresh...) //nolint:gocritic // kept is not used again
		slices.SortFunc(cells, func(a, b cell) int { return cmp.Compare(a.first, b.first) })
		z.setDay(e, floor(from, day), cells)
	}
	return nil
}

// column is where the values of one of a source's points go. It has no maker if they are not wanted.
type column struct {
	maker *cellMaker
	facts string
}

// read makes cells of the stored readings, but for those in the cells to spare.
func (z *summarizer) read(ctx context.Context, from, to int64, devices map[ledger.Key]bool, spare []cell) (map[*entry][]cell, error) {
	makers := map[*entry]*cellMaker{}
	columns := map[*sdk.Source][]column{} // nil for a device that is not asked for
	columnsOf := func(s *sdk.Source) []column {
		list, known := columns[s]
		if !known && devices[ledger.KeyOf(s)] {
			list = z.columnsOf(s, makers)
		}
		if !known {
			columns[s] = list
		}
		return list
	}
	q := store.Query{
		From:   time.Unix(0, from),
		To:     time.Unix(0, to),
		Source: func(s *sdk.Source) bool { return columnsOf(s) != nil },
	}
	err := z.reader.Query(q, func(record sdk.Record) error {
		r, ok := record.(*sdk.Reading)
		if !ok || r.Revision == 0 || anyOverlaps(spare, r.Slot.UnixNano(), r.Slot.UnixNano()) {
			return nil
		}
		for i, c := range columnsOf(r.Source) {
			if v := r.Values[i].Float(); c.maker != nil && !math.IsNaN(v) && !math.IsInf(v, 0) {
				c.maker.add(r.Slot.UnixNano(), int64(r.Source.Interval), v, c.facts)
			}
		}
		return ctx.Err()
	})
	found := make(map[*entry][]cell, len(makers))
	for e, maker := range makers {
		found[e] = maker.finish()
	}
	return found, err
}

// columnsOf returns a column for each of a source's points, and adds the makers that are new.
func (z *summarizer) columnsOf(s *sdk.Source, makers map[*entry]*cellMaker) []column {
	columns := make([]column, len(s.Points))
	var lastFacts string
	for i, e := range z.entriesOf(s) {
		if e == nil {
			continue
		}
		if makers[e] == nil {
			makers[e] = &cellMaker{counter: e.Counter}
		}
		// Most of a device's points have the same facts, and can share the text.
		if lastFacts == "" || s.Meter.Point(i) != s.Meter.Point(i-1) || columns[i-1].maker == nil {
			lastFacts = factsOf(s, i).encode()
		}
		columns[i] = column{makers[e], lastFacts}
	}
	return columns
}
