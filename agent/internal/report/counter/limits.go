package counter

import "math"

const (
	// few is how many times wrong values may count on, or fall, and still be a glitch.
	few = 3
	// A step is ordinary up to headroom times the counter's peak rate. For a counter
	// that works in bursts, a step of up to maxHeadroom times is booked as an estimate.
	headroom, maxHeadroom = 4, 20
	// usualMargin is the part of headroom within which counting is the likeliest cause of a step.
	usualMargin = 1.5
	// absurd times the peak rate is beyond what any load has in reserve.
	absurd = 1000
)

// limits is how much a counter can count at one time, in levels. A duration is in nanoseconds.
type limits struct {
	habits
	// declaredRate is max_per_hour, or 0.
	declaredRate float64
	interval     float64
}

func limitsAt(s *series, e *evidence, i int) limits {
	sample, frame := s.samples[i], s.frames[i]
	h := e.around(sample.At)
	for _, figure := range []*float64{&h.peak, &h.rarePeak, &h.highest, &h.second, &h.mean, &h.smallest} {
		*figure *= frame.unit
	}
	return limits{habits: h, declaredRate: declaredRate(s, i), interval: float64(sample.Interval)}
}

func declaredRate(s *series, i int) float64 {
	return s.samples[i].Facts.MaxPerHour * max(1, math.Abs(s.frames[i].factor.float)) / float64(hour)
}

// areKnown is false for a counter with too little history, and no max_per_hour.
func (l limits) areKnown() bool { return l.peak > 0 || l.declaredRate > 0 }

// slack keeps the rounding of floats from deciding about a step that is just at a limit.
const slack = 1 + 1e-6

// most returns what the counter could have counted. With too little history it
// returns what would not dwarf its other steps, which is 0 if it has none.
func (l limits) most(duration float64) float64 {
	if l.declaredRate > 0 {
		return l.declaredRate * duration * slack
	}
	return l.mostByHistory(duration)
}

func (l limits) mostByHistory(duration float64) float64 {
	if l.peak == 0 {
		return maxHeadroom * l.highest * duration * slack
	}
	// A coarse register rises by a whole unit at once, however slowly it counts.
	return headroom * max(l.peak*duration, l.smallest) * slack
}

// mostAtAStretch is more than most for a counter that works in bursts, whose next one may be its largest.
func (l limits) mostAtAStretch(duration float64) float64 {
	if l.declaredRate > 0 || l.peak == 0 {
		return l.most(duration)
	}
	rate := l.peak * min(maxHeadroom, 2*l.peak/l.mean)
	if l.rarePeak <= absurd*l.peak {
		rate = max(rate, headroom*l.rarePeak)
	}
	return max(l.most(duration), rate*duration*slack)
}

// usual returns what the counter counts at about its peak rate.
func (l limits) usual(duration float64) float64 {
	if l.peak == 0 && l.declaredRate > 0 {
		return l.most(duration)
	}
	rate := l.peak
	if rate == 0 {
		rate = l.highest
	}
	return min(l.most(duration), usualMargin*rate*duration*slack)
}

// usualOnAverage is less than usual for a long time, in which no counter stays at its peak.
func (l limits) usualOnAverage(duration float64) float64 {
	return min(l.usual(duration), l.usual(l.interval)+2*l.mean*duration)
}

// jitter returns how far a level may fall and be too near the trend to matter.
func (l limits) jitter(level float64) float64 {
	if l.peak == 0 {
		return noise(level)
	}
	return max(noise(level), l.usual(l.interval), min(l.smallest, l.most(float64(hour)))*slack)
}
