package counter

import "math"

const (
	// fewSteps is how many times wrong values may rise or fall and still count as one glitch. It is also the general
	// bound for a short run of steps.
	fewSteps = 3
	// hiddenRises is the most intervals' use that one step of an even climb can hold.
	hiddenRises = 3
	// headroom is the multiple of the counter's peak rate up to which a step is ordinary.
	headroom = 4
	// usualMargin is the multiple of the peak rate up to which counting is the likeliest cause of a step.
	usualMargin = 1.5
	// outlierFactor is the multiple of its other steps' rates up to which a counter with too little history may rise.
	outlierFactor = 20
	// lastOutlierFactor replaces outlierFactor for the very last step, since no later step shows whether its rate
	// lasts.
	lastOutlierFactor = 100
	// minHistoryRises is how many rises a history needs to set firm limits. With fewer, only an outlier is left
	// unbooked.
	minHistoryRises = 12
	// absurdFactor is the multiple of the peak rate that no real load reaches.
	absurdFactor = 1000
)

// limits says how much a counter can rise around one step. Rises are in levels, and durations in nanoseconds.
type limits struct {
	profile
	// declaredRate is max_per_hour, or 0.
	declaredRate float64
	// interval is the usual time between values.
	interval float64
}

func declaredRate(facts *Facts, factor fraction) float64 {
	return facts.MaxPerHour * max(1, math.Abs(factor.float)) / float64(hour)
}

// areTentative is true if the history is too short to call a rise impossible, unless it dwarfs the others.
func (l *limits) areTentative() bool {
	return l.declaredRate == 0 && (l.peak == 0 || l.rises < minHistoryRises)
}

// areKnown is false for a counter with too little history, and no max_per_hour.
func (l *limits) areKnown() bool { return l.peak > 0 || l.declaredRate > 0 }

// slack keeps the rounding of floats from deciding about a step that is just at a limit.
const slack = 1 + 1e-6

// maxRise returns the most that the counter could have counted in a duration. With too little history that is
// outlierFactor times its highest rate, or 0 if it has never risen.
func (l *limits) maxRise(duration float64) float64 {
	if l.declaredRate > 0 {
		return l.declaredRate * duration * slack
	}
	return l.maxRiseByHistory(duration)
}

func (l *limits) maxRiseByHistory(duration float64) float64 {
	if l.peak == 0 {
		return outlierFactor * l.highest * duration * slack
	}
	// A coarse register rises by a whole unit at once, however slowly it counts.
	return headroom * max(l.peak*duration, l.smallest) * slack
}

// maxRiseWithBursts is more than maxRise for a counter whose highest rates are few and far apart.
func (l *limits) maxRiseWithBursts(duration float64) float64 {
	if l.declaredRate > 0 || l.peak == 0 {
		return l.maxRise(duration)
	}
	rate := headroom * l.nextPeak
	if l.rarePeak <= absurdFactor*l.peak {
		rate = max(rate, headroom*l.rarePeak)
	}
	return max(l.maxRise(duration), rate*duration*slack)
}

// maxRiseInGap returns the most that counts as an ordinary rise across a gap. It is stricter than maxRise: one interval
// may be far above the peak rate, but many in a row hardly are, and meters are exchanged during gaps.
func (l *limits) maxRiseInGap(duration float64) float64 {
	if l.declaredRate > 0 {
		return l.maxRise(duration)
	}
	return max(l.usual(duration), l.maxRise(l.interval))
}

// usual returns what the counter counts at about its peak rate.
func (l *limits) usual(duration float64) float64 {
	if l.peak == 0 && l.declaredRate > 0 {
		return l.maxRise(duration)
	}
	rate := l.peak
	if rate == 0 {
		rate = l.highest
	}
	return min(l.maxRise(duration), usualMargin*rate*duration*slack)
}

// usualOnAverage is like usual, but lower for a long duration, since no counter stays at its peak rate for long.
func (l *limits) usualOnAverage(duration float64) float64 {
	return min(l.usual(duration), l.usual(l.interval)+2*duration*l.sum/max(l.span, 1))
}

// maxHiddenInClimb returns the largest glitch that can be hidden among the samples that an even climb leaves out.
func (l *limits) maxHiddenInClimb() float64 { return hiddenRises * l.peak * l.interval }
