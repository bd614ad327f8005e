package inspection

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// coverage says where a run was blind, and how its length compares with that of its rope. All its spans are travel.
type coverage struct {
	axis travelAxis
	// measured is the run's length, with its holes.
	measured float64
	// ropeLength is 0 if it is not known. The tolerance is a share of it.
	ropeLength, tolerance float64
	// faultChannels are the channels that were searched for local faults.
	faultChannels []string

	// blind is where a flaw would have gone undetected. Unlike [Run.Uninspected], it includes what was recorded after
	// the end of the rope.
	blind []Stretch
	// standstills are where the rope may have stood while the sensor went on sending.
	standstills []span
}

func newCoverage(r *Run) *coverage {
	c := &coverage{
		axis:       r.axis,
		measured:   r.Measured(),
		ropeLength: r.Length,
		tolerance:  r.Tolerance,
		blind:      findBlind(r),
	}
	for _, summary := range r.Summaries {
		c.faultChannels = append(c.faultChannels, summary.LocalFaultChannels...)
	}

	if r.Searched() {
		c.addWayBack(r.Halts)
	}
	c.standstills = c.findStandstills(r.Summaries)
	return c
}

// minTravel returns the least travel that covers the rope's known length.
func (c *coverage) minTravel() float64 {
	// The last sample stands for the rope up to where the next would be.
	return c.ropeLength*(1-c.tolerance) - c.axis.spacing()
}

// maxTravel returns the most travel that fits the rope's known length.
func (c *coverage) maxTravel() float64 {
	return c.ropeLength*(1+c.tolerance) + c.axis.spacing()
}

// coversRope reports whether the run is as long as its rope, whatever its signal.
func (c *coverage) coversRope() bool { return c.ropeLength > 0 && c.measured >= c.minTravel() }

// liveEnd returns the travel after which the run saw no more rope. While any channel for
// local faults is live, rope is passing, whatever the other channels show.
func (c *coverage) liveEnd() float64 {
	if len(c.faultChannels) == 0 {
		return c.blindFrom(func(Stretch) bool { return true })
	}
	var end float64
	for _, channel := range c.faultChannels {
		channelEnd := c.blindFrom(func(s Stretch) bool { return s.appliesTo(channel) })
		end = max(end, channelEnd)
	}
	return end
}

// blindFrom returns the travel from which the chosen blind stretches last to the end of the run.
func (c *coverage) blindFrom(chosen func(Stretch) bool) float64 {
	stretches := filterStretches(c.blind, func(s Stretch) bool { return s.Cause != CauseRough && chosen(s) })
	spans := mergeStretches(stretches)
	if last := len(spans) - 1; last >= 0 && spans[last].to >= c.measured-joinMM {
		return spans[last].from
	}
	return c.measured
}

// tailStart returns where the run's tail begins, or the run's end if it has none. A tail is what has no live
// signal after a whole pass, such as a rope that stands while its sensor sends. It is no part of the pass.
func (c *coverage) tailStart() (travel float64, hasTail bool) {
	end := c.liveEnd()
	if c.ropeLength > 0 && end >= c.minTravel() && end < c.measured {
		return end, true
	}
	return c.measured, false
}

// blindBeforeTail returns a copy of the blind stretches, without those in the run's tail.
func (c *coverage) blindBeforeTail() []Stretch {
	end, hasTail := c.tailStart()
	if !hasTail {
		return slices.Clone(c.blind)
	}
	return filterStretches(c.blind, func(s Stretch) bool { return s.from < end-joinMM || s.Cause == CauseRough })
}

// addWayBack marks the second half of a run as blind if the rope seems to have turned back. Distance is a count of
// samples, so a rope that halts short of its end and returns to its start gives a run that is too long, with a halt in
// the middle.
func (c *coverage) addWayBack(halts []int64) {
	end := c.liveEnd()
	if c.ropeLength == 0 || end <= c.maxTravel() {
		return
	}
	for _, sample := range halts {
		out := c.axis.travelAt(sample)
		back := end - out
		if out < c.minTravel() && math.Abs(back-out) <= unalignedOffsetMM+unalignedSlip*out {
			c.blind = append(c.blind, c.axis.stretchOnAllChannels(span{from: out, to: end}, CauseTurnedBack))
			slices.SortStableFunc(c.blind, byTravel)
			return
		}
	}
}

func (c *coverage) findStandstills(summaries Summaries) []span {
	// To a sensor with little noise, a standing rope looks like a dead or stuck channel.
	// But a run of just the right length has no room for a standstill.
	hasRopeLength := c.coversRope() && c.measured <= c.maxTravel()
	mayHaveStood := func(s Stretch) bool {
		switch findings.Reason(s.Cause) {
		case findings.NoSignal:
			return true
		case findings.Dead, findings.Stuck:
			return !hasRopeLength && summaries.sought(s.Channel, findings.LocalFault)
		}
		return false
	}
	return mergeStretches(filterStretches(c.blind, mayHaveStood))
}

// standingBefore returns how much of the run before some travel can have been a standstill.
func (c *coverage) standingBefore(travel float64) float64 {
	var standing float64
	for _, s := range c.standstills {
		if s.from >= travel {
			break
		}
		standing += min(s.to, travel) - s.from
	}
	return standing
}

// liveLength returns how much of the rope is in no blind stretch.
func (c *coverage) liveLength() float64 {
	end := c.measured
	// A length is seldom a whole number of samples.
	if c.ropeLength > 0 && end > c.ropeLength-c.axis.spacing() {
		end = c.ropeLength
	}
	live := end
	for _, s := range mergeStretches(c.blind) {
		live -= max(min(s.to, end)-s.from, 0)
	}
	return max(roundToMicrometre(live), 0)
}
