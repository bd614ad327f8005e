package counter

import (
	"slices"
	"sort"
)

// A step's kind must not depend on the period that is asked for, and yet a
// report cannot read every counter's whole past. So a curve can tell whether
// more samples on either side could change it within a period.

const (
	// sureHeadroom is less than headroom, since a fall outside the samples can take a witness away.
	sureHeadroom = 3
	// anchorRises in a row end any glitch, so nothing before them bears on what follows.
	anchorRises = 2*few + 2
	// settlingDays are needed beyond the history of a period's steps, for the glitches that reach into it.
	settlingDays = 8
)

// ContextDays is the number of days with rises on each side of a period with which any curve is settled in it.
const ContextDays = reach + settlingDays

// IsPlain reports whether every step is ordinary, whatever lies outside the samples.
func (c *Curve) IsPlain() bool { return c.plain }

// IsSettledFrom reports whether earlier samples would leave the curve as it is from a time on.
func (c *Curve) IsSettledFrom(from int64) bool {
	if !c.plain {
		return c.evidence.indexOf(from) >= ContextDays
	}
	end := sort.Search(len(c.marks), func(i int) bool { return c.marks[i].at > from })
	return hasAnchor(c.marks[:end])
}

// IsSettledTo reports whether later samples would leave the curve as it is up to a time.
func (c *Curve) IsSettledTo(to int64) bool {
	if !c.plain {
		return len(c.evidence.days)-c.evidence.indexOf(to)-1 >= ContextDays
	}
	return hasAnchor(c.marks[c.find(to).next:])
}

func hasAnchor(marks []mark) bool {
	rises := 0
	for i := 1; i < len(marks) && rises < anchorRises; i++ {
		if marks[i].value != marks[i-1].value {
			rises++
		}
	}
	return rises == anchorRises
}

// isSurelyOrdinary reports whether a rise from the last mark to sample i is
// ordinary by evidence that more samples could only add to.
func (t *tracer) isSurelyOrdinary(i int, rise float64) bool {
	s := &t.samples[i]
	if s.Facts.Resets && t.elapsed(i) >= aboutADay {
		return false // it may have been cleared unseen
	}
	if rise == 0 && !s.Gap {
		return true
	}
	if t.isDismissed(i) {
		return false
	}
	elapsed := t.elapsed(i)
	if s.At >= t.sureUntil {
		t.findSureRate(s.At)
	}
	most := t.sureRate * t.frames[i].unit * elapsed
	if s.Gap && len(s.Facts.Rollovers) > 0 && most > slices.Min(s.Facts.Rollovers)/2 {
		return false // it may have run over unseen
	}
	if t.passedOver || s.Gap && t.skipsValues(i) {
		if s.Facts.Resets {
			return false // it may have been cleared unseen
		}
		// This is to mostUnseen as sureHeadroom is to headroom.
		most = min(most, t.sureRate*t.frames[i].unit*max(elapsed*usualMargin/headroom, t.spacing(i)))
	}
	if s.Facts.MaxPerHour > 0 {
		most = declaredRate(s.Facts, t.frames[i].factor) * elapsed
	}
	return rise <= most
}

// findSureRate looks only at the day of a time if that day's own steps bear out its highest one, as they mostly do.
func (t *tracer) findSureRate(at int64) {
	t.sureUntil = dayOf(at) + day
	index := t.evidence.indexOf(at)
	if index < len(t.evidence.days) {
		own := t.evidence.days[index].highest
		t.sureRate = sureHeadroom * peakOf(own, established, alike)
		if len(own) > 0 && own[0].rate <= t.sureRate {
			return
		}
	}
	t.sureRate = sureHeadroom * t.evidence.around(at).establishedPeak
}
