package counter

import (
	"cmp"
	"math"
	"slices"
)

// profile holds the statistics of a counter's rates in the days around a step.
type profile struct {
	// peak is the highest rate that several steps confirm, or 0 if there is too little history.
	peak float64
	// establishedPeak is the peak if many steps confirm it, and otherwise 0.
	establishedPeak float64
	// nextPeak is the highest rate that is similar to the peak, if the peak comes from a few short bursts. rarePeak is
	// the highest rate that a few very similar steps confirm. Each can be 0.
	nextPeak, rarePeak float64
	// highest and second are the two highest rates of all.
	highest, second float64
	// sum is the sum of all rises, smallest the least of them, and span the time from the first to the last.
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
	p.establishedPeak = peakOf(rates, establishedWeight, alikeFactor)
	p.peak = cmp.Or(p.establishedPeak, peakOf(rates, likelyWeight, alikeFactor))
	p.rarePeak = peakOf(rates, likelyWeight, closeFactor)

	nearPeak := slices.DeleteFunc(rates, func(w weightedRate) bool { return !areAlike(w.rate, p.peak, alikeFactor) })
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

// peakOf finds the highest group of rates that lie within a factor of each other and have the needed weight together.
// It returns the rate at which the group's weight reaches likelyWeight, which is the third highest of single steps, so
// that one or two outliers do not raise the peak. It returns 0 if there is no such group.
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
