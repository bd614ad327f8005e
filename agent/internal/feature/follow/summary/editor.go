package summary

import (
	"slices"
)

const (
	// A block has one UTC day. Coarse days are small, so they are joined into blocks of up to maxBlockTime, counted
	// from the Unix epoch. That keeps SQLite's pages full, and the facts from being repeated.
	maxBlockTime = 16 * Day
	// maxRecentTime is the longest pass that is saved as recent rows. A longer one rewrites its day.
	maxRecentTime = 8 * Quarter
)

// editor changes the rows of bundles. It keeps its buffers from one transaction to the next.
type editor struct {
	*tables
	encoder blockEncoder
	cells   []Cell
}

// changeCells returns the new cells of the series with an index, in order. It may reuse the old list.
type changeCells func(index int, old []Cell) []Cell

func keepCells(_ int, old []Cell) []Cell { return old }

// rewrite replaces a bundle's rows for the whole days [from, to) with one block. The caller saves the bundle.
func (e *editor) rewrite(u *bundle, from, to int64, level int, change changeCells) error {
	old, err := e.blocks(u, from, to)
	if err != nil {
		return err
	}
	k := block{start: from, until: to, level: level}
	if len(old) > 0 {
		k.start = min(from, old[0].start)
		k.until = max(to, old[len(old)-1].until)
	}
	recent, err := e.recent(u, k.start, k.until)
	if err != nil {
		return err
	}

	rows := stored{blocks: old, recent: recent}
	k.data, err = e.pack(u, k.start, rows, change)
	if err != nil {
		return err
	}
	return e.replace(u, rows, k)
}

// pack returns the data of a block that has some rows' cells after a change.
func (e *editor) pack(u *bundle, start int64, rows stored, change changeCells) (_ []byte, err error) {
	e.encoder.begin(start, u.counter)
	for i := range u.members {
		e.cells, err = rows.appendCells(e.cells[:0], i, u.counter)
		if err != nil {
			return nil, err
		}
		e.cells = change(i, e.cells)
		e.encoder.add(e.cells)
	}
	return e.encoder.finish(), nil
}

// joinRecent turns a bundle's recent rows into the block of their day. The caller saves the bundle.
func (e *editor) joinRecent(u *bundle) error {
	return e.rewrite(u, u.recentDay, u.recentDay+Day, 0, keepCells)
}

// saveCells adds a pass's cells to a bundle, and saves it. fresh has an element for each member, which may be nil. It
// saves nothing and returns false if some of them must be made again, around the cells that it has told them to skip.
func (e *editor) saveCells(u *bundle, p pass, fresh []*seriesCells, r *revisions) (saved bool, err error) {
	rows, err := e.stored(u, p.from, p.to)
	if err != nil {
		return false, err
	}
	fits := true
	hasCells := false
	isFine := true
	for i, s := range fresh {
		e.cells, err = rows.appendCells(e.cells[:0], i, u.counter)
		if err != nil {
			return false, err
		}
		isFine = isFine && !slices.ContainsFunc(e.cells, func(c Cell) bool { return c.Grain != Fine })
		if s != nil && len(s.cells) > 0 {
			hasCells = true
			fits = s.fits(p, u.device, e.cells, r) && fits
		}
	}
	if !fits {
		return false, nil
	}

	// Only the latest day gets recent rows, since they are joined when another one begins. The bundle's own last slot
	// does not always show which that is, since a wrong clock can have put it in the future.
	day := Floor(p.from, Day)
	isLatest := p.isLatestDay || u.lastSlot() < day+Day
	switch {
	case !hasCells:
	case isLatest && isFine && p.to-p.from <= maxRecentTime:
		err = e.saveRecent(u, p, rows, fresh)
	default:
		err = e.rewrite(u, day, day+Day, 0, func(i int, old []Cell) []Cell { return renewCells(old, fresh[i].finished()) })
	}
	if err != nil {
		return false, err
	}
	return true, e.saveBundle(u)
}

// saveRecent writes a recent row for each quarter hour that has fresh cells. rows is what the bundle has for the pass.
func (e *editor) saveRecent(u *bundle, p pass, rows stored, fresh []*seriesCells) error {
	if u.recentCount > 0 && u.recentDay != Floor(p.from, Day) {
		if err := e.joinRecent(u); err != nil {
			return err
		}
	}
	u.recentDay = Floor(p.from, Day)

	for start := p.from; start < p.to; start += Quarter {
		hasCells := func(s *seriesCells) bool { return anyOverlaps(s.finished(), start, start+Quarter-1) }
		if !slices.ContainsFunc(fresh, hasCells) {
			continue
		}
		old := stored{blocks: rows.blocks}
		if i := slices.IndexFunc(rows.recent, func(k block) bool { return k.start == start }); i >= 0 {
			old = stored{recent: rows.recent[i : i+1]}
		} else {
			u.recentCount++
		}
		data, err := e.pack(u, start, old, func(i int, cells []Cell) []Cell {
			cells = keepWithin(cells, 0, start, start+Quarter)
			return renewCells(cells, cellsWithin(fresh[i].finished(), start, start+Quarter))
		})
		if err != nil {
			return err
		}
		err = e.exec("INSERT INTO recent VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET data = excluded.data", start, u.id, data)
		if err != nil {
			return err
		}
	}
	return nil
}

// saveDevice saves a device's cells, as saveCells does.
func (e *editor) saveDevice(p pass, d *deviceCells, r *revisions) (saved bool, err error) {
	bundles, err := e.bundlesOf(d.key)
	if err != nil {
		return false, err
	}
	fresh := map[*bundle]*[maxBundleSeries]*seriesCells{}
	for _, s := range d.series {
		if !s.hasReadings() {
			continue
		}
		at := bundles.place(s.key())
		at.bundle.members[at.index].widen(s.first, s.last)
		if fresh[at.bundle] == nil {
			fresh[at.bundle] = new([maxBundleSeries]*seriesCells)
		}
		fresh[at.bundle][at.index] = s
	}

	saved = true
	for _, u := range bundles.bundles {
		if fresh[u] == nil {
			continue
		}
		if u.id == 0 {
			if err := e.saveBundle(u); err != nil {
				return false, err
			}
		}
		ok, err := e.saveCells(u, p, fresh[u][:len(u.members)], r)
		if err != nil {
			return false, err
		}
		saved = saved && ok
	}
	return saved, nil
}

// joinAbandoned joins the recent rows of one bundle that has some from before a time, as that of a removed device
// does. It reports whether there was one.
func (e *editor) joinAbandoned(before int64) (found bool, err error) {
	id, found, err := e.number("SELECT bundle FROM checked_recent WHERE start < ? LIMIT 1", before)
	if err != nil || !found {
		return false, err
	}
	u, err := e.bundle(id)
	if err != nil {
		return false, err
	}
	if !u.hasRecent(u.recentDay, before) {
		return false, errDamaged
	}
	if err := e.joinRecent(u); err != nil {
		return false, err
	}
	return true, e.saveBundle(u)
}
