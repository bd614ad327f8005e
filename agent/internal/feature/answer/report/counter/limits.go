package counter

import "math"

const (
	// fewSteps is how many times wrong values may count on, or fall, and still be a glitch.
	fewSteps = 3
	// hiddenRises is the most intervals' use that one step of an even climb can hold.
	hiddenRises = 3
	// headroom is the multiple of the counter's peak rate up to which a step is ordinary.
	headroom = 4
	// usualMargin is the part of headroom within which counting is the likeliest cause of a step.
	usualMargin = 1.5
	// outlierFactor is the headroom over the other steps of a counter with too little history.
	outlierFactor = 20
	// lastOutlierFactor replaces it for a last step, which has none after it to show that its rate does not last.
	lastOutlierFactor = 100
	// minHistoryRises is how many rises a history needs before a rise that is no outlier can be left unbooked.
	minHistoryRises = 12
	// absurdFactor times the peak rate is beyond what any load has in reserve.
	absurdFactor = 1000
)

// limits is how much a counter can count at one time, in levels. A duration is in nanoseconds.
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

// maxRise returns what the counter could have counted. With too little history it
// returns what would not dwarf its other steps, which is 0 if it has none.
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

// maxRiseInGap is what the counter counts without remark in a time with no values. One interval
// may be far above the peak, but many in a row hardly are, and a gap is when meters are exchanged.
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

// usualOnAverage is less than usual for a long time, in which no counter stays at its peak.
func (l *limits) usualOnAverage(duration float64) float64 {
	return min(l.usual(duration), l.usual(l.interval)+2*duration*l.sum/max(l.span, 1))
}

// maxHiddenInClimb returns the largest glitch that the samples which an even climb leaves out can hide.
func (l *limits) maxHiddenInClimb() float64 { return hiddenRises * l.peak * l.interval }
