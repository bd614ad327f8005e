package summary

import (
	"context"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Cut is a time inside a quarter hour at which a device's cells must be divided,
// such as where a correction of its readings begins or ends.
type Cut struct {
	ledger.Key
	At int64
}

// splitCells replaces each cell that contains a cut with one cell on each side of the cut, computed from the readings.
// A cell stays as it is if retention has removed any of its readings. The book must not be saved afterwards.
func (s *summarizer) splitCells(ctx context.Context, cuts []Cut) error {
	if len(cuts) == 0 {
		return nil
	}
	entries := map[ledger.Key][]*Entry{}
	for _, e := range s.book.entries {
		if s.wanted(e.Series) {
			entries[e.Key()] = append(entries[e.Key()], e)
		}
	}

	// Many devices are often cut at one time, and can share the passes over the store.
	devicesAt := map[int64]deviceSet{}
	for _, cut := range cuts {
		spansCut := func(e *Entry) bool { return e.First < cut.At && cut.At <= e.Last }
		if !slices.ContainsFunc(entries[cut.Key], spansCut) {
			continue
		}
		if devicesAt[cut.At] == nil {
			devicesAt[cut.At] = deviceSet{}
		}
		devicesAt[cut.At][cut.Key] = true
	}

	for _, at := range slices.Sorted(maps.Keys(devicesAt)) {
		sp := splitter{summarizer: s, at: at, devices: devicesAt[at], halves: map[slotRange]halves{}}
		for device := range sp.devices {
			for _, e := range entries[device] {
				if err := sp.split(ctx, e); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// splitter divides the cells of some devices at one time.
type splitter struct {
	summarizer *summarizer
	at         int64
	devices    deviceSet
	// halves caches the cells computed for a range of slots, since most series have cells with the same range.
	halves map[slotRange]halves
}

type slotRange struct{ first, last int64 }

// halves is the cells on each side of a cut.
type halves struct{ before, after map[*Entry][]Cell }

func (s *splitter) split(ctx context.Context, e *Entry) error {
	book := s.summarizer.book
	cells, err := book.Cells(nil, e, s.at, s.at+1)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(cells, func(c Cell) bool { return c.First < s.at && s.at <= c.Last() })
	if i < 0 {
		return nil
	}

	h, err := s.halvesOf(ctx, slotRange{first: cells[i].First, last: cells[i].Last()})
	if err != nil {
		return err
	}
	parts := slices.Concat(h.before[e], h.after[e])
	var slots int64
	for _, part := range parts {
		slots += part.Count
	}
	if slots == cells[i].Count {
		book.SetDay(e, Floor(s.at, Day), slices.Replace(cells, i, i+1, parts...))
	}
	return nil
}

func (s *splitter) halvesOf(ctx context.Context, slots slotRange) (halves, error) {
	if h, ok := s.halves[slots]; ok {
		return h, nil
	}
	before, err := s.summarizer.makeCells(ctx, pass{from: slots.first, to: s.at, devices: s.devices}, nil)
	if err != nil {
		return halves{}, err
	}
	after, err := s.summarizer.makeCells(ctx, pass{from: s.at, to: slots.last + 1, devices: s.devices}, nil)
	if err != nil {
		return halves{}, err
	}
	s.halves[slots] = halves{before: before, after: after}
	return s.halves[slots], nil
}
