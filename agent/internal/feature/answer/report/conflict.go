package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
)

// Where two stores have a slot, a report takes the values that a query gives: those of the higher revision, and then
// those that were collected first. Where that is no reason to trust them more than the others, they are in dispute.

const (
	// roundingShare is by how much of their size two sums of the same values can differ.
	roundingShare = 1e-9
	// momentShare is by how much of their size two measurements of a slot can differ, beyond what the values vary.
	momentShare = 0.01
	// minNoisySlots is how many slots it takes to tell that a point which is no counter did not just fluctuate.
	minNoisySlots = 3
)

// verdict is what is decided of two cells that overlap.
type verdict struct {
	// order is positive if the first cell's values stand, negative if the second's do, and 0 if neither is preferred.
	order    int
	disputed bool
}

// settleConflicts takes from each cell the slots for which another cell is preferred. It also returns the times whose
// figures depend on values in dispute.
func settleConflicts(cells []summary.Cell) (left []summary.Cell, disputed spans) {
	slices.SortFunc(cells, compareCells)
	cells = dropOutdone(cells)
	// What has been replaced goes first, since a dispute between two replaced values does not matter.
	cells, first := applyVerdicts(cells, judgeReplacement)
	cells, more := applyVerdicts(cells, judgeEquals)
	return cells, joinSpans(append(first, more...))
}

// joinSpans puts spans in order, and makes one of those that meet.
func joinSpans(list []span) (joined spans) {
	slices.SortFunc(list, func(a, b span) int { return cmp.Compare(a.From, b.From) })
	for _, s := range list {
		joined = joined.with(s)
	}
	return joined
}

func applyVerdicts(cells []summary.Cell, judge func(a, b *summary.Cell) verdict) ([]summary.Cell, []span) {
	slices.SortFunc(cells, compareCells)
	var disputed []span
	remains := map[int][]summary.Cell{}
	partsOf := func(i int) []summary.Cell {
		if parts, ok := remains[i]; ok {
			return parts
		}
		return cells[i : i+1]
	}
	for i := range cells {
		for j := i + 1; j < len(cells) && cells[j].First <= cells[i].Last(); j++ {
			v := judge(&cells[i], &cells[j])
			if v.disputed {
				disputed = append(disputed, dependentTime(&cells[i], &cells[j]))
			}
			// Only what is left of the winner is taken away, so that some cell keeps each slot.
			switch {
			case v.order > 0:
				remains[j] = subtractCells(partsOf(j), partsOf(i))
			case v.order < 0:
				remains[i] = subtractCells(partsOf(i), partsOf(j))
			}
		}
	}
	if len(remains) == 0 {
		return cells, disputed
	}

	left := make([]summary.Cell, 0, len(cells))
	for i := range cells {
		left = append(left, partsOf(i)...)
	}
	return left, disputed
}

// sharedTime returns the time from the first to the last slot that both cells reach.
func sharedTime(a, b *summary.Cell) span {
	return span{From: max(a.First, b.First), To: min(a.Last(), b.Last()) + 1}
}

// dependentTime includes a counter's steps into and out of the shared slots.
func dependentTime(a, b *summary.Cell) span {
	shared := sharedTime(a, b)
	if a.Samples == nil {
		return shared
	}
	interval := min(a.Interval, b.Interval)
	return span{From: shared.From - interval, To: shared.To - 1 + interval}
}

// standing compares the origins of two cells in the time that they share.
type standing struct {
	// higher and lower say whether the first cell has some slot in a higher revision, and some in a lower one.
	higher, lower bool
	// earlier is positive if the first cell was collected first.
	earlier int
	// unknown says that a cell has no origins. It then counts as polled and never revised.
	unknown  bool
	imported bool
}

func standingOf(a, b *summary.Cell) standing {
	s := standing{unknown: len(a.Origins) == 0 || len(b.Origins) == 0}
	shared := sharedTime(a, b)
	s.add(a.OriginAt(shared.From), b.OriginAt(shared.From))
	for _, origins := range [][]summary.Origin{a.Origins, b.Origins} {
		for i, origin := range origins {
			if i > 0 && holds(shared, origin.From) {
				s.add(a.OriginAt(origin.From), b.OriginAt(origin.From))
			}
		}
	}
	return s
}

func (s *standing) add(a, b summary.Origin) {
	order := cmp.Compare(max(a.Revision, 1), max(b.Revision, 1))
	s.higher = s.higher || order > 0
	s.lower = s.lower || order < 0
	s.earlier = cmp.Or(s.earlier, cmp.Compare(b.Collected, a.Collected))
	s.imported = s.imported || a.Imported || b.Imported
}

// byRevision is 0 unless one cell has the higher revision wherever they differ.
func (s standing) byRevision() int {
	switch {
	case s.higher == s.lower:
		return 0
	case s.higher:
		return 1
	}
	return -1
}

// judgeReplacement prefers a cell whose values have replaced the other's.
func judgeReplacement(a, b *summary.Cell) verdict {
	s := standingOf(a, b)
	if order := cmp.Compare(a.Adopted, b.Adopted); order != 0 {
		// The store that adopted the quarter hour cannot have seen a higher revision than its own.
		missedRevision := order > 0 && s.lower || order < 0 && s.higher
		return verdict{order: order, disputed: missedRevision && !s.unknown && !areAlike(a, b)}
	}
	if s.unknown {
		return verdict{}
	}
	return verdict{order: s.byRevision()}
}

// judgeEquals decides between cells of which neither is known to have replaced the other.
func judgeEquals(a, b *summary.Cell) verdict {
	s := standingOf(a, b)
	v := verdict{order: cmp.Or(s.byRevision(), s.earlier)}
	switch {
	case areAlike(a, b):
	case s.higher || s.lower:
		v.disputed = true
	case s.imported || s.unknown && haveSameSlots(a, b):
		v.disputed = contradict(a, b)
	default:
		v.disputed = areFarApart(a, b)
	}
	return v
}

func haveSameSlots(a, b *summary.Cell) bool {
	return a.First == b.First && a.Interval == b.Interval && a.Count == b.Count && a.Holes == b.Holes
}

func areAlike(a, b *summary.Cell) bool {
	sameSum := math.Abs(a.Sum-b.Sum) <= roundingShare*math.Abs(a.Sum)
	sameSamples := slices.CompareFunc(a.Samples, b.Samples, compareSamples) == 0
	return haveSameSlots(a, b) && sameSamples && (a.Samples != nil || sameSum && a.Min == b.Min && a.Max == b.Max)
}

// contradict reports whether two cells that are not alike show that some slot has two values. Coarse statistics can no
// longer show that they agree.
func contradict(a, b *summary.Cell) bool {
	if a.Samples == nil && (haveSameSlots(a, b) || max(a.Grain, b.Grain) != summary.Fine) {
		return true
	}
	for _, sample := range a.Samples {
		i, found := slices.BinarySearchFunc(b.Samples, sample.At, func(s summary.Sample, at int64) int {
			return cmp.Compare(s.At, at)
		})
		if found && b.Samples[i].Value != sample.Value {
			return true
		}
	}
	return rangeOf(a).distanceTo(rangeOf(b)) > 0
}

// areFarApart reports whether two cells differ by more than measurements that were taken a moment apart.
func areFarApart(a, b *summary.Cell) bool {
	shared := sharedTime(a, b)
	if a.Samples == nil && (shared.To-shared.From)/max(a.Interval, b.Interval)+1 < minNoisySlots {
		return false
	}
	x := rangeOf(a)
	y := rangeOf(b)
	size := max(-x.low, x.high, -y.low, y.high)
	return x.distanceTo(y) > max(x.high-x.low, y.high-y.low, momentShare*size)
}

type valueRange struct{ low, high float64 }

func rangeOf(c *summary.Cell) valueRange {
	if len(c.Samples) == 0 {
		return valueRange{low: c.Min, high: c.Max}
	}
	r := valueRange{low: math.Inf(1), high: math.Inf(-1)}
	for _, s := range c.Samples {
		r.low = min(r.low, s.Value)
		r.high = max(r.high, s.Value)
	}
	return r
}

// distanceTo is not positive for ranges that have a value in common.
func (r valueRange) distanceTo(other valueRange) float64 {
	return max(r.low-other.high, other.low-r.high)
}
