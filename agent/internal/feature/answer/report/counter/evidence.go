package counter

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

const (
	// reach is how many days on which the counter rose are its history, on each side of a step.
	// It is long enough for a machine that runs once a month.
	reach = 92
	// ratesPerDay is how many of a day's highest rates are kept.
	ratesPerDay = 8
	// Rates bear each other out if they are within a factor of alike. Where they are few, muchAlike is needed.
	alike, muchAlike = 4, 2
	// A rate is established once so many steps bear it out, and is likely with fewer.
	established, likely = 5, 3
	// wellSampled is how many rates near the peak show that there are no much higher ones.
	wellSampled = 50
)

// evidence is a counter's own history of rates. Rates are in a frame's units for each nanosecond.
type evidence struct {
	days []dayOfRises
	// takenBack says of each step that it is a rise which a fall undoes, and so proves nothing.
	takenBack []bool
	// cached is the habits around the day with the index cachedDay.
	cached    habits
	cachedDay int
}

// dayOfRises sums up the steps that end in one UTC day, on which the counter rose or fell to zero.
type dayOfRises struct {
	start int64
	// from and to are when its first rise began and its last one ended.
	from, to int64
	highest  []witness // in falling order
	// sum is of its rises, and smallest the least of them.
	sum, smallest float64
	// clears counts its falls to less than half, and batches its rises from zero that do not go on from the old level.
	clears, batches int
	rises           int
}

// witness is a step's rate, and how many steps it stands for.
type witness struct {
	rate   float64
	weight int
}

// habits is what a counter's history says of it.
type habits struct {
	// peak is the highest rate that several steps bear out, or 0 if there is too little history.
	peak float64
	// establishedPeak is the peak if many steps bear it out, and otherwise 0.
	establishedPeak float64
	// nextPeak is the highest rate that is like the peak, if the peak comes from a few short bursts.
	// rarePeak is one that only a few, much alike steps have. Each can be 0.
	nextPeak, rarePeak float64
	// highest and second are the two highest rates of all.
	highest, second float64
	// sum is of all rises, which lie within span, and smallest is the least of them.
	sum, smallest, span    float64
	clears, batches, rises int
}

func dayOf(at int64) int64 { return at - (at%day+day)%day }

func (e *evidence) gather(s *series) {
	e.days = e.days[:0]
	e.cachedDay = -1
	e.findTakenBack(s)
	var beforeZero float64
	for i := 1; i < len(s.samples); i++ {
		rise := s.rise(i)
		if rise == 0 {
			continue
		}
		if rise < 0 {
			if s.levels[i] < s.levels[i-1]/2 {
				e.dayFor(s.samples[i].At).clears++
				beforeZero = s.levels[i-1]
			}
			continue
		}
		today := e.dayFor(s.samples[i].At)
		if s.levels[i-1] == 0 && (rise <= beforeZero || rise > 1.5*beforeZero) {
			today.batches++
		}
		if !e.takenBack[i] && !s.isDismissed(i) {
			today.add(s, i, e.takenBack)
		}
	}
}

func (e *evidence) dayFor(at int64) *dayOfRises {
	n := len(e.days)
	if n == 0 || at >= e.days[n-1].start+day {
		e.days = append(e.days, dayOfRises{
			start:    dayOf(at),
			smallest: math.Inf(1),
			highest:  make([]witness, 0, ratesPerDay+1),
		})
		n++
	}
	return &e.days[n-1]
}

func (d *dayOfRises) add(s *series, i int, takenBack []bool) {
	rise := s.rise(i) / s.frames[i].unit
	if d.sum == 0 {
		d.from = s.samples[i-1].At
	}
	d.to = s.samples[i].At
	d.sum += rise
	d.rises++
	if s.samples[i].Even {
		d.rises += few
	}
	d.smallest = min(d.smallest, rise)
	w := witness{rate: rise / s.duration(i), weight: 1}
	if len(d.highest) == ratesPerDay && w.rate <= d.highest[ratesPerDay-1].rate {
		return
	}
	lasts := areAlike(s.rate(i-1), s.rate(i), alike) && areAlike(s.rate(i+1), s.rate(i), alike) && !takenBack[i-1] && !takenBack[i+1]
	switch {
	case s.samples[i].Even:
		w.weight = established
	case lasts:
		// A step that tops both of its neighbours must not vouch for itself.
		w = witness{rate: min(w.rate, max(s.rate(i-1), s.rate(i+1))/s.frames[i].unit), weight: established}
	}
	at := sort.Search(len(d.highest), func(j int) bool { return d.highest[j].rate < w.rate })
	d.highest = slices.Insert(d.highest, at, w)
	d.highest = d.highest[:min(len(d.highest), ratesPerDay)]
}

// indexOf returns that of the first day with rises that has not ended by a time.
func (e *evidence) indexOf(at int64) int {
	return sort.Search(len(e.days), func(i int) bool { return e.days[i].start+day > at })
}

// around returns the counter's habits at a time.
func (e *evidence) around(at int64) habits {
	index := e.indexOf(at)
	if index == e.cachedDay {
		return e.cached
	}
	days := e.near(index)
	h := habits{smallest: math.Inf(1)}
	from := int64(math.MaxInt64)
	to := int64(math.MinInt64)
	for _, d := range days {
		if d.sum > 0 {
			from = min(from, d.from)
			to = max(to, d.to)
		}
		h.sum += d.sum
		h.smallest = min(h.smallest, d.smallest)
		h.clears += d.clears
		h.batches += d.batches
		h.rises += d.rises
	}
	witnesses := witnessesOf(days)
	if len(witnesses) > 0 {
		h.span = float64(to - from)
		h.highest = witnesses[0].rate
	}
	if len(witnesses) > 1 {
		h.second = witnesses[1].rate
	}
	h.establishedPeak = peakOf(witnesses, established, alike)
	h.peak = cmp.Or(h.establishedPeak, peakOf(witnesses, likely, alike))
	h.rarePeak = peakOf(witnesses, likely, muchAlike)
	nearPeak := slices.DeleteFunc(witnesses, func(w witness) bool { return !areAlike(w.rate, h.peak, alike) })
	if len(nearPeak) > 0 && len(nearPeak) < wellSampled && !slices.ContainsFunc(nearPeak, func(w witness) bool { return w.weight > 1 && w.rate >= h.peak }) {
		h.nextPeak = nearPeak[0].rate
	}
	e.cached = h
	e.cachedDay = index
	return h
}

func (e *evidence) near(index int) []dayOfRises {
	return e.days[max(0, index-reach):min(len(e.days), index+reach+1)]
}

func witnessesOf(days []dayOfRises) []witness {
	var all []witness
	for _, d := range days {
		all = append(all, d.highest...)
	}
	slices.SortFunc(all, func(a, b witness) int { return cmp.Or(cmp.Compare(b.rate, a.rate), b.weight-a.weight) })
	return all
}

// peakOf finds the highest rates that lie within a factor and have this weight together, and
// returns the third of them, so that one or two outliers do not raise it. It is 0 if there are none.
func peakOf(witnesses []witness, needed int, factor float64) float64 {
	for i, first := range witnesses {
		weight := 0
		peak := 0.0
		for _, w := range witnesses[i:] {
			if w.rate*factor < first.rate {
				break
			}
			weight += w.weight
			if peak == 0 && weight >= likely {
				peak = w.rate
			}
			if weight >= needed {
				return peak
			}
		}
	}
	return 0
}
