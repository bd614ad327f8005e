package summary

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
)

const (
	// maxHiddenSlots is the longest run of slots without a value that a coarse cell takes in. A longer gap stays between
	// two cells, since an import or another store may have its values.
	maxHiddenSlots = 4
	// maxHiddenAtLast is the longest gap that statistics take in at the last level.
	maxHiddenAtLast = 4 * Quarter
	// spacingMargin is by what factor the times between sparse values may differ and still count as regular.
	spacingMargin = 1.5
	// sumDigits drops the noise that adding floats leaves in a sum, which would not compress. A mean shows ten digits.
	sumDigits = 13
)

// Coarsener turns a day's cells into fewer. It is not safe for concurrent use.
type Coarsener struct {
	// Calendar has the site's zone, the start of its day and its shifts. Coarse cells end where those do.
	Calendar calendar.Calendar
	// Marks returns, in order, the times at which a series' corrections and adoptions apply, begin or end. The cells
	// around them stay as they are, so that those keep their effect. It can be nil.
	Marks func(Series) []int64
	// Present returns what the pipeline now declares of a series, or nil. It can be nil.
	Present func(Series) *Facts

	// bounds caches the result of boundsOf, since every series of a day has the same.
	bounds map[boundsKey][]int64
}

type boundsKey struct {
	day   int64
	grain Grain
}

// Coarsen returns the cells of one UTC day as a level keeps them. It does not change its argument.
func (co *Coarsener) Coarsen(s Series, cells []Cell, level aging.Level) []Cell {
	if len(cells) == 0 {
		return nil
	}
	day := Floor(cells[0].First, Day)
	var marks []int64
	if co.Marks != nil {
		marks = co.Marks(s)
	}
	grain := grainAt(level, s.Counter)
	bounds := co.boundsOf(day, grain)

	if !s.Counter {
		var maxGap int64
		if level >= aging.Counters {
			maxGap = maxHiddenAtLast
		}
		return joinCells(cells, grain, func(joined *Cell, i int) bool {
			next := &cells[i]
			isDivided := anyWithin(bounds, joined.First, next.Last()) || anyWithin(marks, joined.First, next.Last())
			isNear := isShortGap(&cells[i-1], next) || next.First-joined.Last() <= maxGap
			return isNear && !isDivided && canJoin(joined, next)
		})
	}

	// A correction changes which of a day's steps are ordinary. Cells without facts can hide a jump in a climb.
	lacksFacts := slices.ContainsFunc(cells, func(c Cell) bool { return c.Facts == "" })
	if lacksFacts || anyWithin(marks, day-Quarter, day+Day+Quarter) {
		return slices.Clone(cells)
	}
	var present *Facts
	if co.Present != nil {
		present = co.Present(s)
	}
	return thinCounter(cells, grain, bounds, present)
}

func grainAt(level aging.Level, isCounter bool) Grain {
	switch {
	case isCounter && level < aging.Counters:
		return Quarters
	case level < aging.Days:
		return Hours
	}
	return Days
}

// boundsOf returns, in order, the times in a UTC day at which a report may cut cells of a grain.
func (co *Coarsener) boundsOf(day int64, grain Grain) []int64 {
	const maxCachedDays = 400
	key := boundsKey{day: day, grain: grain}
	if bounds, ok := co.bounds[key]; ok {
		return bounds
	}

	var bounds []int64
	add := func(c calendar.Calendar, by calendar.By) {
		_, parts := c.Cut(day, day+Day, by, nil)
		for _, part := range parts {
			bounds = append(bounds, part.From)
		}
	}
	add(co.Calendar, calendar.By{Period: calendar.Day})
	// A date in --from or --to can be midnight, even if the site's day begins later.
	add(calendar.Calendar{Zone: co.Calendar.Zone}, calendar.By{Period: calendar.Day})
	switch grain {
	case Quarters:
		add(co.Calendar, calendar.By{Period: calendar.Quarter})
	case Hours:
		add(co.Calendar, calendar.By{Period: calendar.Hour})
		add(co.Calendar, calendar.By{Period: calendar.Shift, Shift: true})
	}
	slices.Sort(bounds)

	if co.bounds == nil || len(co.bounds) >= maxCachedDays {
		co.bounds = map[boundsKey][]int64{}
	}
	co.bounds[key] = slices.Compact(bounds)
	return co.bounds[key]
}

// anyWithin reports whether one of the times, which are in order, is in (after, last].
func anyWithin(times []int64, after, last int64) bool {
	i, _ := slices.BinarySearch(times, after+1)
	return i < len(times) && times[i] <= last
}

// canJoin reports whether one cell could describe the slots of both.
func canJoin(a, b *Cell) bool {
	sameSlots := a.Interval == b.Interval && (b.First-a.First)%a.Interval == 0
	return sameSlots && a.Facts == b.Facts && (len(a.Origins) == 0) == (len(b.Origins) == 0)
}

// isShortGap reports whether only a few slots lie between two cells, or no more than lie between their own values, as
// with rows that were imported at a wider spacing than the slots.
func isShortGap(a, b *Cell) bool {
	distance := (b.First - a.Last()) / a.Interval
	fitsSpacing := func(c *Cell) bool {
		return c.Count == 1 || float64(distance*(c.Good()-1)) <= spacingMargin*float64(c.Count-1)
	}
	return distance-1 <= maxHiddenSlots || fitsSpacing(a) && fitsSpacing(b)
}

// joinCells makes one cell of each run of cells. continues says whether the cell with an index belongs to the run that
// has been joined so far.
func joinCells(cells []Cell, grain Grain, continues func(joined *Cell, i int) bool) []Cell {
	var result []Cell
	for first := 0; first < len(cells); {
		joined := cells[first]
		joined.Samples = slices.Clone(joined.Samples)
		end := first + 1
		for ; end < len(cells) && continues(&joined, end); end++ {
			joined.extend(&cells[end])
		}
		if end > first+1 {
			joined.Grain = max(joined.Grain, grain)
			joined.Sum = ratio.Round(joined.Sum, sumDigits)
			joined.Origins = joinOrigins(cells[first:end])
		}
		result = append(result, joined)
		first = end
	}
	return result
}

// extend adds a later cell to c, except for its origins.
func (c *Cell) extend(next *Cell) {
	good := c.Good() + next.Good()
	c.Count = (next.Last()-c.First)/c.Interval + 1
	c.Holes = c.Count - good
	c.Grain = max(c.Grain, next.Grain)
	c.Min = min(c.Min, next.Min)
	c.Max = max(c.Max, next.Max)
	c.Sum += next.Sum
	c.Samples = append(c.Samples, next.Samples...)
}

// joinOrigins returns the origins of a run of cells. A few slots that were backfilled count as the values around them
// do, since there can be hundreds of those in a day, and they replaced no value.
func joinOrigins(cells []Cell) []Origin {
	var all []Origin
	for i := range cells {
		for j, origin := range cells[i].Origins {
			if j == 0 {
				origin.From = cells[i].First
			}
			if len(all) == 0 || !all[len(all)-1].isContinuedBy(origin) {
				all = append(all, origin)
			}
		}
	}

	last := &cells[len(cells)-1]
	var kept []Origin
	for i, origin := range all {
		end := last.Last() + last.Interval
		if i+1 < len(all) {
			end = all[i+1].From
		}
		isBackfilled := origin.Collected != 0 && !origin.Imported
		switch {
		case len(kept) == 0:
			origin.From = 0
		case isBackfilled && end-origin.From <= maxHiddenSlots*last.Interval, kept[len(kept)-1].isContinuedBy(origin):
			continue
		}
		kept = append(kept, origin)
	}
	return kept
}
