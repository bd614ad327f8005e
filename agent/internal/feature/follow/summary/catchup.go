package summary

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

const (
	// maxPassCells bounds the memory of one pass over the store, which takes about 450 bytes for each cell.
	maxPassCells = 30_000
	// firstCellsPerQuarter is how many cells a series is taken to have in a quarter hour, until a pass has shown it.
	firstCellsPerQuarter = 4
)

// summarizer sums up the readings that are new. It works in rounds. A round first scans new records to find the
// quarter hours that they make dirty. It then computes those afresh from the latest revision of every slot, in a pass
// over the store for each group of devices. So doing anything twice is harmless.
type summarizer struct {
	// book is nil while the file is being updated.
	book   *Book
	reader *store.Reader
	wanted func(Series) bool
	// revisions is set for the copy of a store, and nil otherwise.
	revisions *revisions
	pace      *pacer
	// cellsPerQuarter is the average of a series in the last pass, or 0. Each failed poll adds one.
	cellsPerQuarter float64
}

// sink takes what a summarizer computes.
type sink interface {
	// add puts the cells of a pass among the old ones. It returns the devices whose cells must be made again.
	// See [seriesCells.fits].
	add(ctx context.Context, p pass, devices []*deviceCells) (again []*deviceCells, err error)
	// endRound is called when all of a round's cells have been added.
	endRound(ctx context.Context, r *round) error
}

type deviceSet map[ledger.Key]bool

// pass describes one query of the store: a part of one day, and the devices whose cells are to be computed for it.
type pass struct {
	from, to int64
	devices  deviceSet
	// isLatestDay says that its round has no readings of a later day.
	isLatestDay bool
}

// catchUp sums up the readings from a position to the end of the store.
func (s *summarizer) catchUp(ctx context.Context, from store.Position, to sink) error {
	for {
		r, err := s.scanRound(ctx, from)
		if err != nil {
			return err
		}
		if r.end == from {
			return nil
		}
		for _, span := range r.plan() {
			p := pass{from: span.from, to: span.to, isLatestDay: Floor(span.from, Day) == Floor(r.lastQuarter, Day)}
			if err := s.recomputeInGroups(ctx, p, span.devices, to); err != nil {
				return err
			}
		}
		if err := to.endRound(ctx, r); err != nil {
			return err
		}
		if !r.full {
			return nil
		}
		from = r.end
	}
}

// recomputeInGroups takes as many devices at a time as fit in the memory of a pass.
func (s *summarizer) recomputeInGroups(ctx context.Context, p pass, waiting []*dirtyDevice, to sink) error {
	quarters := float64((p.to - p.from) / Quarter)
	if s.cellsPerQuarter == 0 {
		s.cellsPerQuarter = firstCellsPerQuarter
	}
	for len(waiting) > 0 {
		maxSeries := int(maxPassCells / max(1, quarters*s.cellsPerQuarter))
		var group []*deviceCells
		series := 0
		for len(waiting) > 0 && (series == 0 || series+waiting[0].series <= maxSeries) {
			group = append(group, &deviceCells{key: waiting[0].key})
			series += waiting[0].series
			waiting = waiting[1:]
		}
		if err := s.recompute(ctx, p, group, to); err != nil {
			return err
		}
		// The average falls slowly, since one group of devices that were away says little about the next.
		s.cellsPerQuarter = max(float64(countCells(group))/quarters/float64(series), s.cellsPerQuarter/2)
	}
	return nil
}

func (s *summarizer) recompute(ctx context.Context, p pass, devices []*deviceCells, to sink) (err error) {
	for len(devices) > 0 {
		if err := s.sumUp(ctx, p, devices); err != nil {
			return err
		}
		devices, err = to.add(ctx, p, devices)
		if err != nil {
			return err
		}
		devices, err = s.recomputeCoarse(ctx, Floor(p.from, Day), devices, to)
		if err != nil {
			return err
		}
	}
	return nil
}

// recomputeCoarse computes a whole day for each device that has a coarse cell in the way. It returns the others.
func (s *summarizer) recomputeCoarse(
	ctx context.Context, day int64, devices []*deviceCells, to sink,
) (others []*deviceCells, err error) {
	for _, d := range devices {
		needsWholeDay := false
		for _, series := range d.series {
			needsWholeDay = needsWholeDay || series.needsWholeDay
		}
		if !needsWholeDay {
			others = append(others, d)
			continue
		}
		if err := s.recompute(ctx, pass{from: day, to: day + Day}, []*deviceCells{{key: d.key}}, to); err != nil {
			return nil, err
		}
	}
	return others, nil
}

func countCells(devices []*deviceCells) int {
	count := 0
	for _, d := range devices {
		for _, s := range d.series {
			count += len(s.cells)
		}
	}
	return count
}

// makeCells returns the cells of a pass for the book's entries. It leaves out the slots of the cells to skip.
func (s *summarizer) makeCells(ctx context.Context, p pass, skip []Cell) (map[*Entry][]Cell, error) {
	var devices []*deviceCells
	for key := range p.devices {
		devices = append(devices, &deviceCells{key: key, skip: skip})
	}
	if err := s.sumUp(ctx, p, devices); err != nil {
		return nil, err
	}
	cells := map[*Entry][]Cell{}
	for _, d := range devices {
		for _, series := range d.series {
			cells[s.book.Entry(d.seriesOf(series))] = series.cells
		}
	}
	return cells, nil
}
