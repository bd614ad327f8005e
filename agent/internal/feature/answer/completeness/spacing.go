package completeness

import (
	"slices"
	"time"
)

const (
	// neighbours is how many distances on each side of a distance are used to find its spacing.
	neighbours = 24
	// nearest is how many of the closest neighbours are enough to show that the spacing has just changed.
	nearest = 3
	// steadyStreak similar distances in a row count as a spacing, whatever is around them.
	steadyStreak = 8
	// farCoarser is the multiple of the spacing from which a few similar distances count as a new spacing, and no
	// longer as rows that were lost by chance.
	farCoarser = 4
)

// Each of these is the n of a share "one in n". They keep the arithmetic on durations and counts in whole numbers.
const (
	// Two distances agree if they differ by up to a fifth of the shorter.
	agreementParts = 5
	// A distance is a multiple of a spacing if it is off by up to a twentieth of the spacing.
	multipleErrorParts = 20
	// At least a quarter of a grid's distances equal its spacing, and at most a tenth are no multiple of it.
	gridCommonParts = 4
	gridStrayParts  = 10
	// Up to a third of the distances may differ from the usual spacing.
	unusualParts = 3
	// Up to a sixth of the distances may break an alternation.
	alternationBreakParts = 6
	// The shortest eighth and the longest eighth of similar distances are outliers.
	outlierParts = 8
)

// rowDistances holds the distance in time from each imported row to the next. Its methods find the spacing for the
// current distance, which has the index at.
type rowDistances struct {
	distances []time.Duration
	at        int
	interval  time.Duration // of the slots that the rows were moved to
}

// before and after return the neighbouring distances, the nearest first.
func (r rowDistances) before() []time.Duration {
	distances := slices.Clone(r.distances[max(0, r.at-neighbours):r.at])
	slices.Reverse(distances)
	return distances
}

func (r rowDistances) after() []time.Duration {
	return r.distances[r.at+1 : min(len(r.distances), r.at+1+neighbours)]
}

// spacing returns the spacing at which rows are expected within the current distance, or 0 if its neighbours show none.
func (r rowDistances) spacing() time.Duration {
	current := r.distances[r.at]
	if r.streak(r.interval) >= steadyStreak {
		return current
	}

	streak := r.streak(0)
	spacing := r.spacingOfNeighbours()
	isOnlySign := spacing == 0 && streak >= 2
	isFarCoarser := streak >= nearest && current >= farCoarser*spacing
	if isOnlySign || isFarCoarser {
		return current
	}
	return spacing
}

// streak counts the current distance and the similar ones next to it, up to steadyStreak. The slack is passed to agree.
func (r rowDistances) streak(slack time.Duration) int {
	current := r.distances[r.at]
	streak := 1
	for _, direction := range []int{-1, 1} {
		for i := r.at + direction; i >= 0 && i < len(r.distances) && streak < steadyStreak; i += direction {
			if !agree(current, r.distances[i], slack) {
				break
			}
			streak++
		}
	}
	return streak
}

// spacingOfNeighbours returns the spacing that the distances on both sides show, or 0.
func (r rowDistances) spacingOfNeighbours() time.Duration {
	current := r.distances[r.at]
	before := r.before()
	after := r.after()
	if r.alternates(before) || r.alternates(after) {
		return r.interval * 3 / 2 // the mean of one slot and two
	}
	if grid := r.grid(before, after); grid > 0 {
		return grid
	}

	all := slices.Concat(before, after)
	left := r.nearby(before)
	right := r.nearby(after)
	if agree(current, left, r.interval) || agree(current, right, r.interval) {
		return current
	}
	if left > 0 && right > 0 {
		if !agree(left, right, r.interval) {
			return 0 // The spacing changes here, as between two imported tables.
		}
		return r.typical(all, left)
	}

	// One side has too few rows, or irregular ones.
	usual := r.usual(all)
	if nearestAreCoarser(before, after, usual) {
		return 0
	}
	return usual
}

// grid returns the spacing of which the distances are whole multiples, or 0. A machine's log stays on such a grid
// however many rows it loses, and readings that were taken by hand do not.
func (r rowDistances) grid(before, after []time.Duration) time.Duration {
	all := slices.Concat(before, after)
	for _, candidate := range slices.Compact(slices.Sorted(slices.Values(all))) {
		likeBefore := r.countLike(before, candidate)
		likeAfter := r.countLike(after, candidate)
		if !isCommon(likeBefore+likeAfter, len(all)) {
			continue
		}
		if likeBefore == 0 && len(before) > nearest || likeAfter == 0 && len(after) > nearest {
			return 0 // It is the spacing of one side only.
		}
		if min(likeBefore, likeAfter) == 0 && nearestAreCoarser(before, after, candidate) {
			return 0
		}

		spacing := r.typical(all, candidate)
		if !r.areMostlyMultiples(all, spacing) || !r.isMultiple(r.distances[r.at], spacing) {
			return 0
		}
		return spacing
	}
	return 0
}

// isCommon reports whether enough of all the distances are alike to be the spacing of a grid: a quarter of them. If
// only a few are alike, they must be at least two, and half of all.
func isCommon(like, all int) bool {
	if like <= nearest {
		return like >= 2 && 2*like >= all
	}
	return gridCommonParts*like >= all
}

// areMostlyMultiples reports whether at least nine in ten distances are multiples of a spacing.
func (r rowDistances) areMostlyMultiples(distances []time.Duration, spacing time.Duration) bool {
	strays := 0
	for _, distance := range distances {
		if !r.isMultiple(distance, spacing) {
			strays++
		}
	}
	return gridStrayParts*strays <= len(distances)
}

// isMultiple allows for an error of a twentieth of the spacing, or of one slot.
func (r rowDistances) isMultiple(distance, spacing time.Duration) bool {
	off := (distance - distance.Round(spacing)).Abs()
	return distance > spacing/2 && (off <= spacing/multipleErrorParts || spacing >= 2*r.interval && off <= r.interval)
}

// tail returns the length of the slot of the row before the current distance, if no row is expected after that one.
func (r rowDistances) tail() time.Duration {
	before := r.before()
	if r.alternates(before) {
		return 2 * r.interval
	}

	spacing := r.nearby(before)
	longest := spacing // with monthly rows, this becomes 31 days
	for _, distance := range before {
		if agree(distance, spacing, r.interval) {
			longest = max(longest, distance)
		}
	}
	return longest
}

// usual returns the spacing that at least three distances and at least two thirds of all agree on, or else 0.
func (r rowDistances) usual(distances []time.Duration) time.Duration {
	if len(distances) == 0 {
		return 0
	}
	median := slices.Sorted(slices.Values(distances))[(len(distances)-1)/2]
	spacing := r.typical(distances, median)
	like := r.countLike(distances, spacing)
	unusual := len(distances) - like
	if like < nearest || unusualParts*unusual > len(distances) {
		return 0
	}
	return spacing
}

// nearby returns the spacing that holds right next to the current distance on one side, or 0.
func (r rowDistances) nearby(side []time.Duration) time.Duration {
	usual := r.usual(side)
	near := middleOfNearest(side)
	if usual > 0 && near < farCoarser*usual && (near > usual || agree(near, usual, r.interval)) {
		return usual
	}
	if len(side) >= nearest && r.countLike(side[:nearest], near) == nearest {
		return r.typical(side, near)
	}
	return 0
}

// alternates reports whether nearly all rows lie one and two slots apart in turn, as quarter hours do in slots
// of 10 minutes.
func (r rowDistances) alternates(side []time.Duration) bool {
	pairs := 0
	for i := 1; i < len(side); i++ {
		if side[i-1]+side[i] == 3*r.interval {
			pairs++
		}
	}
	breaks := len(side) - pairs
	return pairs >= steadyStreak && alternationBreakParts*breaks <= len(side)
}

func (r rowDistances) countLike(distances []time.Duration, spacing time.Duration) int {
	like := 0
	for _, distance := range distances {
		if agree(distance, spacing, r.interval) {
			like++
		}
	}
	return like
}

// typical makes a spacing more exact, since its error adds up over many missing rows. It returns the
// distance that nearly all the like ones have, or else their mean, as for months.
func (r rowDistances) typical(distances []time.Duration, spacing time.Duration) time.Duration {
	like := slices.DeleteFunc(slices.Clone(distances), func(d time.Duration) bool {
		return !agree(d, spacing, r.interval)
	})
	if len(like) == 0 {
		return spacing
	}

	slices.Sort(like)
	outliers := len(like) / outlierParts // on each side
	low := like[outliers]
	high := like[len(like)-1-outliers]
	if low == high {
		return low
	}

	var mean time.Duration
	for _, distance := range like {
		mean += distance / time.Duration(len(like))
	}
	return mean
}

// nearestAreCoarser reports whether the nearest rows on either side lie too far apart to belong to a spacing.
func nearestAreCoarser(before, after []time.Duration, spacing time.Duration) bool {
	return max(middleOfNearest(before), middleOfNearest(after)) >= farCoarser*spacing
}

// middleOfNearest returns the median of a side's nearest distances, or 0 if it has none.
func middleOfNearest(side []time.Duration) time.Duration {
	if len(side) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(side[:min(nearest, len(side))]))
	return sorted[len(sorted)/2]
}

// agree reports whether two distances can stem from one spacing. They can differ by a fifth, as months and
// the days of a clock change do, or by one slot, since each row was moved to the nearest.
func agree(a, b, interval time.Duration) bool {
	short := min(a, b)
	long := max(a, b)
	return long-short <= short/agreementParts || short >= 2*interval && long-short <= interval
}
