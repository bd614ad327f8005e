package counter

import "slices"

// quickHeadroom is less than headroom as a safety margin: a fall outside the loaded samples can undo a rise, which
// removes its rate from the history and lowers the peak.
const quickHeadroom = 3

// quickCheck recognizes the steps that are ordinary whatever the rest of the counter's
// history holds. Nearly all steps are, and they need no closer look.
type quickCheck struct {
	series  *series
	history *rateHistory
	builder *builder
	// Before validUntil, a step is ordinary up to maxRate.
	maxRate    float64
	validUntil int64
}

// isOrdinary reports whether a rise from the last node to sample i is ordinary, and would still be if more samples were
// loaded.
func (q *quickCheck) isOrdinary(i int, rise float64) bool {
	sample := &q.series.samples[i]
	facts := sample.Facts
	if facts.Resets && q.builder.elapsed(i) >= aboutADay {
		return false // It may have been cleared unseen.
	}
	if rise == 0 && !sample.Gap {
		return true
	}
	if q.series.isDismissed(i) {
		return false
	}

	if sample.At >= q.validUntil {
		q.updateRate(sample.At)
	}
	elapsed := q.builder.elapsed(i)
	rate := q.maxRate * q.series.frames[i].unit
	maxRise := rate * elapsed
	if sample.Gap && len(facts.Rollovers) > 0 && maxRise > slices.Min(facts.Rollovers)/2 {
		return false // It may have run over unseen.
	}
	if q.builder.skipped || sample.Gap && q.series.skipsValues(i) {
		if facts.Resets {
			return false // It may have been cleared unseen.
		}
		// The limit across a gap is stricter, as in maxRiseInGap, but scaled down to quickHeadroom.
		maxRise = min(maxRise, rate*max(elapsed*usualMargin/headroom, q.series.spacing(i)))
	}
	if facts.MaxPerHour > 0 {
		maxRise = declaredRate(facts, q.series.frames[i].factor) * elapsed
	}
	return rise <= maxRise
}

// updateRate sets maxRate for the day that holds a time. Usually that day's own steps confirm its highest rate, and the
// profile of the days around it need not be computed.
func (q *quickCheck) updateRate(at int64) {
	q.validUntil = dayOf(at) + day
	index := q.history.indexOf(at)
	if index < len(q.history.days) {
		rates := q.history.days[index].highest
		q.maxRate = quickHeadroom * peakOf(rates, establishedWeight, alikeFactor)
		if len(rates) > 0 && rates[0].rate <= q.maxRate {
			return
		}
	}
	q.maxRate = quickHeadroom * q.history.profileAt(at).establishedPeak
}
