package counter

import (
	"math"
	"slices"
	"sort"
)

const (
	// historyDays is how many days on which the counter rose are its history, on each side of a step.
	// It is long enough for a machine that runs once a month.
	historyDays = 92
	// ratesPerDay is how many of a day's highest rates are kept.
	ratesPerDay = 8
	// Two rates confirm each other if they are within alikeFactor. Where there are few rates, closeFactor applies.
	alikeFactor = 4
	closeFactor = 2
	// A rate is established once establishedWeight steps confirm it, and likely with likelyWeight.
	establishedWeight = 5
	likelyWeight      = 3
	// wellSampled is how many rates near the peak show that there are no much higher ones.
	wellSampled = 50
	// maxResumeFactor is the multiple of its old level up to which a counter that rises from zero is taken to resume
	// from that level.
	maxResumeFactor = 1.5
)

// rateHistory is a counter's own history of rates. Rates are in a frame's units for each nanosecond.
type rateHistory struct {
	days []dayOfRises
	// takenBack says for each step whether it is a rise that a fall undoes. Such a rise is left out of the rates.
	takenBack []bool
	// cached is the profile around the day with the index cachedDay.
	cached    profile
	cachedDay int
}

// dayOfRises sums up the steps that end in one UTC day, on which the counter rose or fell to zero.
type dayOfRises struct {
	start int64
	// from and to are when its first rise began and its last one ended.
	from, to int64
	highest  []weightedRate // in falling order
	// sum is of its rises, and smallest the least of them.
	sum, smallest float64
	// clears counts the day's falls to less than half. batches counts its rises from zero that do not resume the old
	// level.
	clears, batches int
	rises           int
}

// weightedRate is a step's rate, and how many steps it stands for.
type weightedRate struct {
	rate   float64
	weight int
}

func dayOf(at int64) int64 { return at - (at%day+day)%day }

// gather sums up the steps of a series, day by day.
func (h *rateHistory) gather(s *series) {
	h.days = h.days[:0]
	h.cachedDay = -1
	h.findTakenBack(s)

	var beforeZero float64
	for i := 1; i < len(s.samples); i++ {
		rise := s.rise(i)
		if rise == 0 {
			continue
		}
		if rise < 0 {
			if s.levels[i] < s.levels[i-1]/2 {
				h.dayFor(s.samples[i].At).clears++
				beforeZero = s.levels[i-1]
			}
			continue
		}

		today := h.dayFor(s.samples[i].At)
		if s.levels[i-1] == 0 && (rise <= beforeZero || rise > maxResumeFactor*beforeZero) {
			today.batches++
		}
		if !h.takenBack[i] && !s.isDismissed(i) {
			today.add(s, i, h.takenBack)
		}
	}
}

func (h *rateHistory) dayFor(at int64) *dayOfRises {
	n := len(h.days)
	if n == 0 || at >= h.days[n-1].start+day {
		h.days = append(h.days, dayOfRises{
			start:    dayOf(at),
			smallest: math.Inf(1),
			highest:  make([]weightedRate, 0, ratesPerDay+1),
		})
		n++
	}
	return &h.days[n-1]
}

// add counts step i, which rises, and keeps its rate if that is among the day's highest.
func (d *dayOfRises) add(s *series, i int, takenBack []bool) {
	rise := s.rise(i) / s.frames[i].unit
	if d.sum == 0 {
		d.from = s.samples[i-1].At
	}
	d.to = s.samples[i].At
	d.sum += rise
	d.rises++
	if s.samples[i].Even {
		d.rises += fewSteps
	}
	d.smallest = min(d.smallest, rise)

	w := weightedRate{rate: rise / s.duration(i), weight: 1}
	if len(d.highest) == ratesPerDay && w.rate <= d.highest[ratesPerDay-1].rate {
		return
	}

	hasAlikeNeighbours := areAlike(s.rate(i-1), s.rate(i), alikeFactor) && areAlike(s.rate(i+1), s.rate(i), alikeFactor)
	switch {
	case s.samples[i].Even:
		w.weight = establishedWeight
	case hasAlikeNeighbours && !takenBack[i-1] && !takenBack[i+1]:
		// The rate is capped at the higher neighbour's, so that a jump cannot raise the limit that it is checked
		// against.
		w.rate = min(w.rate, max(s.rate(i-1), s.rate(i+1))/s.frames[i].unit)
		w.weight = establishedWeight
	}

	at := sort.Search(len(d.highest), func(j int) bool { return d.highest[j].rate < w.rate })
	d.highest = slices.Insert(d.highest, at, w)
	d.highest = d.highest[:min(len(d.highest), ratesPerDay)]
}

// indexOf returns the index of the first day with rises that has not ended by a time.
func (h *rateHistory) indexOf(at int64) int {
	return sort.Search(len(h.days), func(i int) bool { return h.days[i].start+day > at })
}

// profileAt returns what the days around a time say of the counter.
func (h *rateHistory) profileAt(at int64) profile {
	index := h.indexOf(at)
	if index != h.cachedDay {
		first := max(0, index-historyDays)
		end := min(len(h.days), index+historyDays+1)
		h.cached = newProfile(h.days[first:end])
		h.cachedDay = index
	}
	return h.cached
}
