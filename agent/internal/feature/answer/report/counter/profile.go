package counter

import (
	"cmp"
	"math"
	"slices"
)

// profile is what a counter's history says of it.
type profile struct {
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

func newProfile(days []dayOfRises) profile {
	p := profile{smallest: math.Inf(1)}
	from := int64(math.MaxInt64)
	to := int64(math.MinInt64)
	for _, d := range days {
		if d.sum > 0 {
			from = min(from, d.from)
			to = max(to, d.to)
		}
		p.sum += d.sum
		p.smallest = min(p.smallest, d.smallest)
		p.clears += d.clears
		p.batches += d.batches
		p.rises += d.rises
	}

	rates := sortedRates(days)
	if len(rates) > 0 {
		p.span = float64(to - from)
		p.highest = rates[0].rate
	}
	if len(rates) > 1 {
		p.second = rates[1].rate
	}
	p.establishedPeak = peakOf(rates, establishedWeight, alike)
	p.peak = cmp.Or(p.establishedPeak, peakOf(rates, likelyWeight, alike))
	p.rarePeak = peakOf(rates, likelyWeight, muchAlike)

	nearPeak := slices.DeleteFunc(rates, func(w weightedRate) bool { return !areAlike(w.rate, p.peak, alike) })
	peakLasted := slices.ContainsFunc(nearPeak, func(w weightedRate) bool { return w.weight > 1 && w.rate >= p.peak })
	if len(nearPeak) > 0 && len(nearPeak) < wellSampled && !peakLasted {
		p.nextPeak = nearPeak[0].rate
	}
	return p
}

// multiply converts the figures that limits use from a frame's units to its levels.
func (p *profile) multiply(unit float64) {
	p.peak *= unit
	p.nextPeak *= unit
	p.rarePeak *= unit
	p.highest *= unit
	p.second *= unit
	p.sum *= unit
	p.smallest *= unit
}

// sortedRates returns the kept rates of some days, the highest first.
func sortedRates(days []dayOfRises) []weightedRate {
	var all []weightedRate
	for _, d := range days {
		all = append(all, d.highest...)
	}
	slices.SortFunc(all, func(a, b weightedRate) int {
		return cmp.Or(cmp.Compare(b.rate, a.rate), b.weight-a.weight)
	})
	return all
}

// peakOf finds the highest rates that lie within a factor and have this weight together, and
// returns the third of them, so that one or two outliers do not raise it. It is 0 if there are none.
func peakOf(rates []weightedRate, needed int, factor float64) float64 {
	for i, first := range rates {
		weight := 0
		peak := 0.0
		for _, w := range rates[i:] {
			if w.rate*factor < first.rate {
				break
			}
			weight += w.weight
			if peak == 0 && weight >= likelyWeight {
				peak = w.rate
			}
			if weight >= needed {
				return peak
			}
		}
	}
	return 0
}
