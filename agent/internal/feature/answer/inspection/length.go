package inspection

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// shortest returns the least travel that covers the rope's known length.
func (r *Run) shortest() float64 {
	// The last sample stands for the rope up to where the next would be.
	return r.Length*(1-r.Tolerance) - math.Abs(r.Axis.Step)
}

// longest returns the most travel that fits the rope's known length.
func (r *Run) longest() float64 {
	return r.Length*(1+r.Tolerance) + math.Abs(r.Axis.Step)
}

// covered reports whether the run is as long as its rope, whatever its signal.
func (r *Run) covered() bool { return r.Length > 0 && r.Measured() >= r.shortest() }

// liveEnd returns the travel after which the run saw no more rope. While any channel for
// local faults is live, rope is passing, whatever the other channels show.
func (r *Run) liveEnd() float64 {
	var channels []string
	for _, s := range r.searches() {
		channels = append(channels, s.LocalFaultChannels...)
	}
	if len(channels) == 0 {
		return r.blindFrom(func(Stretch) bool { return true })
	}
	var end float64
	for _, channel := range channels {
		end = max(end, r.blindFrom(func(s Stretch) bool { return s.Channel == "" || s.Channel == channel }))
	}
	return end
}

// blindFrom returns the travel from which the chosen blind stretches last to the end of the run.
func (r *Run) blindFrom(chosen func(Stretch) bool) float64 {
	end := r.Measured()
	spans := merge(filter(r.blind, func(s Stretch) bool { return s.Cause != CauseRough && chosen(s) }))
	if last := len(spans) - 1; last >= 0 && spans[last].to >= end-joinMM {
		return spans[last].from
	}
	return end
}

// tailStart returns where the run's tail begins, or its end if it has none. A tail is what has no live
// signal after a whole pass, such as a rope that stands while its sensor sends, and is no part of the pass.
func (r *Run) tailStart() (travel float64, hasTail bool) {
	end := r.liveEnd()
	if r.Length > 0 && end >= r.shortest() && end < r.Measured() {
		return end, true
	}
	return r.Measured(), false
}

// findUninspected returns the blind stretches that are rope, and the rope that the run did not reach.
func (r *Run) findUninspected() []Stretch {
	uninspected := slices.Clone(r.blind)
	if end, hasTail := r.tailStart(); hasTail {
		uninspected = filter(r.blind, func(s Stretch) bool { return s.from < end-joinMM || s.Cause == CauseRough })
	}
	if !r.Ended.IsZero() {
		uninspected = append(uninspected, r.notReached()...)
	}
	slices.SortStableFunc(uninspected, byTravel)
	return uninspected
}

// notReached returns the rope that may never have passed the sensor during a run that has ended.
func (r *Run) notReached() []Stretch {
	ropeEnd := cmp.Or(r.Length, math.Inf(1))
	if r.BeganMidPass() {
		return []Stretch{r.stretch(span{0, ropeEnd}, "", CauseUnplaced, causeTexts[CauseUnplaced])}
	}
	var stretches []Stretch
	standing := totalLength(r.standstills)
	if moved := r.Measured() - standing; standing > 0 && (r.Length == 0 || moved < r.shortest()) {
		stretches = append(stretches, r.stretch(span{moved, min(r.Measured(), ropeEnd)}, "", CauseStood, causeTexts[CauseStood]))
	}
	if r.covered() && (r.Measured() >= r.Length || !r.sequelHasFlaw()) {
		return stretches
	}
	text := "the run ended before it: " + r.Reason
	if r.Length == 0 {
		text = "nothing shows that the rope ends where the run did: " + r.Reason
	}
	return append(stretches, r.stretch(span{r.Measured(), ropeEnd}, "", CauseNotReached, text))
}

// sequelHasFlaw reports whether the rest of the pass, in another run, has a flaw within the
// rope's length. The tolerance on the length excuses no flaw that is known.
func (r *Run) sequelHasFlaw() bool {
	return r.Sequel != nil && slices.ContainsFunc(r.Sequel.Flaws, func(f findings.Flaw) bool {
		return r.travelTo(f.Position)-f.Width/2 < r.Length
	})
}

// Inspected returns how much of the rope was searched on a live signal, on every searched channel.
func (r *Run) Inspected() float64 {
	if !r.Searched() {
		return 0
	}
	end := r.Measured()
	// A length is seldom a whole number of samples.
	if r.Length > 0 && end > r.Length-math.Abs(r.Axis.Step) {
		end = r.Length
	}
	inspected := end
	for _, s := range merge(r.blind) {
		inspected -= max(min(s.to, end)-s.from, 0)
	}
	return max(math.Round(inspected*1000)/1000, 0)
}

// wayBack returns the second half of a run that looks like a pass which was given up. Distance is
// a count of samples, so a rope that halts short of its end and goes back to its start seems too long.
func (r *Run) wayBack() (Stretch, bool) {
	end := r.liveEnd()
	if r.Length == 0 || !r.Searched() || end <= r.longest() {
		return Stretch{}, false
	}
	for _, sample := range r.Halts {
		out := r.travelAt(sample)
		back := end - out
		if out < r.shortest() && math.Abs(back-out) <= unalignedOffsetMM+unalignedSlip*out {
			return r.stretch(span{out, end}, "", CauseTurnedBack, causeTexts[CauseTurnedBack]), true
		}
	}
	return Stretch{}, false
}

func (r *Run) findStandstills() []span {
	// To a sensor with little noise, a standing rope looks like a dead or stuck channel.
	// But a run of just the right length has no room for one.
	fits := r.covered() && r.Measured() <= r.longest()
	return merge(filter(r.blind, func(s Stretch) bool {
		switch findings.Reason(s.Cause) {
		case findings.NoSignal:
			return true
		case findings.Dead, findings.Stuck:
			return !fits && r.Sought(s.Channel, findings.LocalFault)
		}
		return false
	}))
}

// IfStood returns how much rope with no signal comes before a position, and where
// that position truly is if the rope stood still there.
func (r *Run) IfStood(position float64) (standing, truePosition float64) {
	travel := r.travelTo(position)
	for _, s := range r.standstills {
		if s.from >= travel {
			break
		}
		standing += min(s.to, travel) - s.from
	}
	return math.Round(standing*1000) / 1000, r.positionAt(travel - standing)
}

// HaltPositions returns where the sensor fell silent and the pass went on afterwards.
func (r *Run) HaltPositions() []float64 {
	var positions []float64
	for _, sample := range r.Halts {
		if sample < r.Extent {
			positions = append(positions, r.Axis.Position(sample))
		}
	}
	return positions
}
