package summary

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

// Entry is what a book knows of a series.
type Entry struct {
	Series
	// First and Last are the slots of its readings, of any quality. With no readings, First is after Last.
	First, Last int64

	// saved has no bundle if the file lacks the series.
	saved place
	// releaseID is its id in the release's tables, until it has been migrated, and otherwise 0.
	releaseID int64
	// unsaved has the blocks of this series alone that lie over the saved cells, by day and then oldest first.
	unsaved map[int64][]block
}

func newEntry(s Series) *Entry { return &Entry{Series: s, First: math.MaxInt64, Last: math.MinInt64} }

func (e *Entry) widen(first, last int64) {
	e.First = min(e.First, first)
	e.Last = max(e.Last, last)
}

// Book is one state of the summaries on disk, overlaid with the readings that they lack. It is never saved.
// Several goroutines may read its cells at once.
type Book struct {
	codec   dayCodec
	encoder blockEncoder
	file    *snapshot // nil if there is none
	// entries has the series that have been asked for.
	entries map[Series]*Entry
	// err is the first failure to list the file's series.
	err error
}

// NewBook returns an empty book that has no file.
func NewBook() *Book {
	return &Book{codec: newDayCodec(), entries: map[Series]*Entry{}}
}

// Entry returns the entry of a series, and adds it if it is new. If the series was not selected for the book, the entry
// has nothing of the file until Entries is called.
func (b *Book) Entry(s Series) *Entry {
	e := b.entries[s]
	if e == nil {
		e = newEntry(s)
		b.entries[s] = e
	}
	return e
}

// Entries returns the entries that keep accepts, in the order of their names and then of their first slots. Only those
// take memory. If the file's list cannot be read, [Read] fails.
func (b *Book) Entries(keep func(*Entry) bool) []*Entry {
	b.err = cmp.Or(b.err, b.load(keep))
	var list []*Entry
	for _, e := range b.entries {
		if keep(e) {
			list = append(list, e)
		}
	}
	slices.SortFunc(list, compareEntries)
	return list
}

// load adds what the file says of the series that keep accepts, and of those that the book has.
func (b *Book) load(keep func(*Entry) bool) error {
	if b.file == nil {
		return nil
	}
	return b.file.eachSeries(func(saved *Entry) {
		if b.entries[saved.Series] == nil && !keep(saved) {
			return
		}
		e := b.Entry(saved.Series)
		e.widen(saved.First, saved.Last)
		e.saved = cmp.Or(e.saved, saved.saved)
		e.releaseID = cmp.Or(e.releaseID, saved.releaseID)
	})
}

func compareEntries(x, y *Entry) int {
	return cmp.Or(CompareNames(x.Series, y.Series), cmp.Compare(x.First, y.First))
}

// SetDay replaces the cells of the UTC day that begins at start.
func (b *Book) SetDay(e *Entry, start int64, cells []Cell) {
	delete(e.unsaved, start)
	b.setCells(e, start, start+Day, cells)
}

// setCells replaces the cells that reach into [from, to), which lies within a day.
func (b *Book) setCells(e *Entry, from, to int64, cells []Cell) {
	b.encoder.begin(from, e.Counter)
	b.encoder.add(cells)
	if e.unsaved == nil {
		e.unsaved = map[int64][]block{}
	}
	day := Floor(from, Day)
	e.unsaved[day] = append(e.unsaved[day], block{start: from, until: to, data: b.encoder.finish()})
}

// add makes the book a [sink].
func (b *Book) add(_ context.Context, p pass, devices []*deviceCells) (again []*deviceCells, err error) {
	var old []Cell
	for _, d := range devices {
		fits := true
		for _, s := range d.series {
			if !s.hasReadings() {
				continue
			}
			e := b.Entry(d.seriesOf(s))
			e.widen(s.first, s.last)
			if len(s.cells) == 0 {
				continue
			}
			old, err = b.appendAtLeast(old[:0], e, p.from, p.to)
			if err != nil {
				return nil, err
			}
			old = slices.DeleteFunc(old, func(c Cell) bool { return !c.Overlaps(p.from, p.to-1) })
			if s.fits(p, d.key, old, nil) {
				old = renewCells(old, s.cells)
				b.setCells(e, p.from, p.to, old)
			} else {
				fits = false
			}
		}
		if !fits {
			again = append(again, d)
		}
	}
	return again, nil
}

func (*Book) endRound(context.Context, *round) error { return nil }

// appendAtLeast appends, in order, the cells that reach into [from, to). Others can come with them.
func (b *Book) appendAtLeast(cells []Cell, e *Entry, from, to int64) (_ []Cell, err error) {
	first := len(cells)
	if b.file != nil {
		cells, err = b.file.appendCells(cells, e, from, to)
		if err != nil {
			return nil, fmt.Errorf("reading the summary of %s of %s in %s: %w", e.Point, e.Device, b.file.path, err)
		}
	}

	var days []int64
	for day := range e.unsaved {
		if day < to && from < day+Day {
			days = append(days, day)
		}
	}
	slices.Sort(days)
	for _, day := range days {
		for _, k := range e.unsaved[day] {
			cells, err = k.overlay(cells, first, 0, e.Counter)
			if err != nil {
				return nil, err
			}
		}
	}
	return cells, nil
}

// Cells appends the cells of the UTC days that reach into [from, to).
func (b *Book) Cells(cells []Cell, e *Entry, from, to int64) ([]Cell, error) {
	cells, _, err := b.CellsAround(cells, e, from, to, 0)
	return cells, err
}

// Beyond says on which sides a series has more days than were read.
type Beyond struct{ Before, After bool }

// CellsAround is like Cells, and also appends up to margin more days with Good values on each side.
func (b *Book) CellsAround(cells []Cell, e *Entry, from, to int64, margin int) (_ []Cell, _ Beyond, err error) {
	if e.First > e.Last {
		return cells, Beyond{}, nil
	}
	lowest := Floor(e.First, Day)
	highest := Floor(e.Last, Day) + Day
	from = Floor(min(max(from, lowest), highest), Day)
	to = Floor(min(max(to, from), highest)+Day-1, Day)

	// Days without values do not count, so the time that is read grows until it has enough.
	first := len(cells)
	daysBefore := int64(margin)
	daysAfter := int64(margin)
	for {
		low := from - min(daysBefore, (from-lowest)/Day)*Day
		high := to + min(daysAfter, (highest-to)/Day)*Day
		cells, err = b.appendAtLeast(cells[:first], e, low, high)
		if err != nil {
			return nil, Beyond{}, err
		}
		own := cellsWithin(cells[first:], low, high)
		start, hasBefore := extendBack(own, from, margin)
		end, hasAfter := extendOn(own, to, margin)
		if (hasBefore || low == lowest) && (hasAfter || high == highest) {
			more := Beyond{Before: hasBefore && start > lowest, After: hasAfter && end < highest}
			return keepWithin(cells, first, start, end), more, nil
		}
		if !hasBefore && low > lowest {
			daysBefore *= 2
		}
		if !hasAfter && high < highest {
			daysAfter *= 2
		}
	}
}

// extendBack moves a midnight back over so many days with cells, and reports whether there are that many.
func extendBack(cells []Cell, midnight int64, days int) (int64, bool) {
	for range days {
		i := indexOfTime(cells, midnight)
		if i == 0 {
			return midnight, false
		}
		midnight = Floor(cells[i-1].First, Day)
	}
	return midnight, true
}

// extendOn is extendBack in the other direction.
func extendOn(cells []Cell, midnight int64, days int) (int64, bool) {
	for range days {
		i := indexOfTime(cells, midnight)
		if i == len(cells) {
			return midnight, false
		}
		midnight = Floor(cells[i].First, Day) + Day
	}
	return midnight, true
}

// Pack returns cells of any days in a form that can be sent, for another book's Unpack.
func (b *Book) Pack(s Series, cells []Cell) []byte { return b.codec.encode(s, 0, cells) }

// Unpack appends the cells that Pack was given.
func (b *Book) Unpack(cells []Cell, s Series, packed []byte) ([]Cell, error) {
	return b.codec.decode(cells, s, 0, packed)
}
