package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Cut is a time inside a quarter hour at which a correction of the readings under a stored name begins or ends.
type Cut struct {
	ledger.Key
	At int64
}

// CutsOf returns the cuts of the standing corrections, in the order in which those were made.
func CutsOf(corrections correction.List) []Cut {
	names := corrections.Names()
	earlierNames := names.Earlier()
	var cuts []Cut
	add := func(stored ledger.Key, t time.Time) {
		if !t.IsZero() && t.UnixNano()%quarter != 0 {
			cuts = append(cuts, Cut{stored, t.UnixNano()})
		}
	}
	for _, c := range corrections.Standing() {
		switch c.Kind {
		case correction.Rename:
			add(c.Key(), c.At)
		case correction.Exclude, correction.Scale:
			present := names.Of(c)
			for _, name := range slices.Concat([]string{present.Device}, earlierNames[present]) {
				stored := ledger.Key{Site: present.Site, Input: present.Input, Device: name}
				add(stored, c.From)
				add(stored, c.To)
			}
		}
	}
	return cuts
}

// splitCells makes the cells that hold a cut anew from their readings, as one cell on each side of it.
// A cell stays as it is if retention has taken any of them. The book must not be saved afterwards.
func (z *summarizer) splitCells(ctx context.Context, cuts []Cut) error {
	if len(cuts) == 0 {
		return nil
	}
	entries := map[ledger.Key][]*entry{}
	for _, e := range z.entries {
		if z.wanted(e.Series) {
			entries[e.device()] = append(entries[e.device()], e)
		}
	}
	// Many devices are often corrected for one period, and can share the passes over the store.
	devicesAt := map[int64]map[ledger.Key]bool{}
	for _, cut := range cuts {
		if !slices.ContainsFunc(entries[cut.Key], func(e *entry) bool { return e.first < cut.At && cut.At <= e.last }) {
			continue
		}
		if devicesAt[cut.At] == nil {
			devicesAt[cut.At] = map[ledger.Key]bool{}
		}
		devicesAt[cut.At][cut.Key] = true
	}
	for _, at := range slices.Sorted(maps.Keys(devicesAt)) {
		if err := z.splitAt(ctx, at, devicesAt[at], entries); err != nil {
			return err
		}
	}
	return nil
}

func (z *summarizer) splitAt(ctx context.Context, at int64, devices map[ledger.Key]bool, entries map[ledger.Key][]*entry) error {
	// halves holds what has been read for a cell's first and last slot, which most series share.
	type extent struct{ first, last int64 }
	halves := map[extent][2]map[*entry][]cell{}
	for device := range devices {
		for _, e := range entries[device] {
			cells, err := z.cells(nil, e, at, at+1)
			if err != nil {
				return err
			}
			i := slices.IndexFunc(cells, func(c cell) bool { return c.first < at && at <= c.last() })
			if i < 0 {
				continue
			}
			whole := extent{cells[i].first, cells[i].last()}
			if _, known := halves[whole]; !known {
				before, errBefore := z.read(ctx, whole.first, at, devices, nil)
				after, errAfter := z.read(ctx, at, whole.last+1, devices, nil)
				if err := cmp.Or(errBefore, errAfter); err != nil {
					return err
				}
				halves[whole] = [2]map[*entry][]cell{before, after}
			}
			parts := slices.Concat(halves[whole][0][e], halves[whole][1][e])
			var slots int64
			for _, part := range parts {
				slots += part.count
			}
			if slots == cells[i].count {
				z.setDay(e, floor(at, day), slices.Replace(cells, i, i+1, parts...))
			}
		}
	}
	return nil
}
