package counter

import "math"

const (
	// few is how many times wrong values may count on, or fall, and still be a glitch.
	few = 3
	// hiddenRises is the most intervals' use that one step of an even climb can hold.
	hiddenRises = 3
	// A step is ordinary up to headroom times the counter's peak rate.
	headroom = 4
	// dwarfing is the headroom over the other steps of a counter with too little history.
	// A last step has none after it to show that its rate does not last, and gets dwarfingAtTheEnd.
	dwarfing, dwarfingAtTheEnd = 20, 100
	// enoughRises is the least history by which a rise that does not dwarf the others is withheld.
	enoughRises = 12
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
	// interval is the usual time between values.
	interval float64
}

// limitsAt returns those for the step from the last mark to sample i.
func (t *tracer) limitsAt(i int) limits {
	unit := t.frames[i].unit
	factor := t.frames[i].factor
	// A step across the edge of a scale correction can be multiplied by either side's factor.
	if before := t.last().leg.factor; t.entered != nil && math.Abs(before.float) > math.Abs(factor.float) {
		unit *= math.Abs(before.float / factor.float)
		factor = before
	}
	h := t.evidence.around(t.samples[i].At)
	for _, figure := range []*float64{&h.peak, &h.nextPeak, &h.rarePeak, &h.highest, &h.second, &h.sum, &h.smallest} {
		*figure *= unit
	}
	return limits{habits: h, declaredRate: declaredRate(t.samples[i].Facts, factor), interval: t.spacing(i)}
}

func declaredRate(facts *Facts, factor fraction) float64 {
	return facts.MaxPerHour * max(1, math.Abs(factor.float)) / float64(hour)
}

// areTentative is true if the history is too short to call a rise impossible, unless it dwarfs the others.
func (l limits) areTentative() bool {
	return l.declaredRate == 0 && (l.peak == 0 || l.rises < enoughRises)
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
		return dwarfing * l.highest * duration * slack
	}
	// A coarse register rises by a whole unit at once, however slowly it counts.
	return headroom * max(l.peak*duration, l.smallest) * slack
}

// mostAtAStretch is more than most for a counter whose highest rates are few and far apart, as bursts are.
func (l limits) mostAtAStretch(duration float64) float64 {
	if l.declaredRate > 0 || l.peak == 0 {
		return l.most(duration)
	}
	rate := headroom * l.nextPeak
	if l.rarePeak <= absurd*l.peak {
		rate = max(rate, headroom*l.rarePeak)
	}
	return max(l.most(duration), rate*duration*slack)
}

// mostUnseen is what the counter counts without remark in a time with no values. One interval
// may be far above the peak, but many in a row hardly are, and a gap is when meters are exchanged.
func (l limits) mostUnseen(duration float64) float64 {
	if l.declaredRate > 0 {
		return l.most(duration)
	}
	return max(l.usual(duration), l.most(l.interval))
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
	return min(l.usual(duration), l.usual(l.interval)+2*duration*l.sum/max(l.span, 1))
}
