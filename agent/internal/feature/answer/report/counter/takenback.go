package counter

import (
	"math"
	"slices"
)

const (
	// maxPairDistance is the longest time between a jump and the opposite jump that undoes it.
	maxPairDistance = historyDays * day
	// maxDetourSamples is how many samples on each side of a fall are searched for the ends of a detour.
	maxDetourSamples = 12
	// sameSizeFactor is how much a clear and the rise that it takes back may differ.
	sameSizeFactor = 1.1
)

// findTakenBack finds the rises that falls undo. If they stayed in the history, a fault that recurs would raise the
// counter's limits and pass as ordinary.
func (h *rateHistory) findTakenBack(s *series) {
	n := len(s.samples)
	h.takenBack = slices.Grow(h.takenBack[:0], n)[:n]
	clear(h.takenBack)

	hasFall := false
	for i := 1; i < n && !hasFall; i++ {
		hasFall = s.levels[i] < s.levels[i-1]
	}
	if !hasFall {
		return
	}

	h.findPairs(s)
	for i := 1; i < n; i++ {
		if s.rise(i) < 0 {
			h.findDetour(s, i)
		}
	}
}

// findDetour flags the rises of a detour around a fall: a few wild values between two
// calm steps at about one level. Its rises and falls need not match one by one.
func (h *rateHistory) findDetour(s *series, fall int) {
	calm := -s.rise(fall) / outlierFactor
	for from := fall - 1; from >= max(0, fall-maxDetourSamples); from-- {
		// A cleared counter goes from zero back to zero by design, so that is no detour.
		if math.Abs(s.rise(from)) >= calm || s.levels[from] == 0 {
			continue
		}
		for to := fall; to < min(len(s.levels), fall+maxDetourSamples); to++ {
			drift := max(math.Abs(s.levels[to]-s.levels[from]), math.Abs(s.rise(from)), math.Abs(s.rise(to+1)))
			if drift >= calm {
				continue
			}
			for i := from + 1; i <= to; i++ {
				h.takenBack[i] = h.takenBack[i] || s.rise(i) > outlierFactor*drift
			}
			return
		}
	}
}

// findPairs pairs each fall with one rise of about its size, before or after it.
func (h *rateHistory) findPairs(s *series) {
	rises := unpaired{}
	falls := unpaired{}
	lastRise := 0
	for i := 1; i < len(s.samples); i++ {
		switch rise := s.rise(i); {
		case rise > 0 && s.samples[i].Even:
			// A climb is real counting, and its size depends only on which samples the summaries keep.
			lastRise = 0
		case rise > 0:
			lastRise = i
			h.takenBack[i] = falls.take(s, i) > 0
			if !h.takenBack[i] {
				rises.put(s, i)
			}
		case rise < 0 && s.samples[i].Facts.Resets && s.levels[i] < s.levels[i-1]/2:
			// A declared clear undoes no rise, unless the whole cleared value appeared in one recent step.
			if lastRise > 0 && i-lastRise <= fewSteps && areAlike(s.rise(lastRise), -rise, sameSizeFactor) {
				h.takenBack[lastRise] = true
			}
		case rise < 0:
			if partner := rises.take(s, i); partner > 0 {
				h.takenBack[partner] = true
			} else {
				falls.put(s, i)
			}
		}
	}
}

// unpaired holds steps by the binary exponent of their size, each list in order.
type unpaired map[int][]int

func sizeOf(s *series, i int) float64 { return math.Abs(s.rise(i)) / s.frames[i].unit }

func (u unpaired) put(s *series, i int) {
	exponent := math.Ilogb(math.Abs(s.rise(i)))
	u[exponent] = append(u[exponent], i)
}

// take removes and returns the latest step of about the size of step i, or returns 0.
func (u unpaired) take(s *series, i int) int {
	if len(u) == 0 {
		return 0
	}
	wanted := math.Ilogb(math.Abs(s.rise(i)))
	found := 0
	foundUnder := 0
	for exponent := wanted - 1; exponent <= wanted+1; exponent++ {
		list := u[exponent]
		if len(list) == 0 {
			continue
		}
		last := list[len(list)-1]
		isRecent := s.samples[i].At-s.samples[last].At <= maxPairDistance
		if last > found && isRecent && areAlike(sizeOf(s, last), sizeOf(s, i), closeFactor) {
			found = last
			foundUnder = exponent
		}
	}

	if found > 0 {
		u[foundUnder] = u[foundUnder][:len(u[foundUnder])-1]
	}
	return found
}
