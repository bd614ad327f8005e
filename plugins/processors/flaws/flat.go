package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// A signal that keeps exactly one value for this long is stuck or saturated.
	flatMM = 100
	// On a noisy channel a flat stretch of this length is enough, unless it can have occurred by chance.
	minFlatMM = 2
	// Chance is ruled out below this probability.
	flatChance = 1e-11
	// The noise beside a flat stretch is measured over this many cells on each side.
	flatNeighbours = 16
	// Noise repeats a value with a probability of at most 0.4 times the converter's step divided by the
	// noise's standard deviation. The factor is higher than 0.4 to allow for an error in the measured
	// deviation.
	repeatChancePerStep = 0.6
	// A cell beside a flat stretch is a flank if it has risen by more than this share of the way from the
	// surrounding level to the flat value.
	minFlankShare = 0.2
)

// flatStretch is rope on which a channel keeps one value, and should not.
type flatStretch struct {
	span   // with the cell at each end, in which the signal can jump
	value  float64
	reason findings.Reason
}

// findFlats returns the stuck and the saturated stretches in view.
func (v *view) findFlats() []flatStretch {
	var found []flatStretch
	shortest := v.cellsIn(minFlatMM)
	for i := 0; i < len(v.cells); i++ {
		if !v.cells[i].flat {
			continue
		}
		first := v.cells[i]
		s := span{from: i, to: v.flatEnd(i)}
		i = s.to - 1
		if s.length() < shortest || !v.isStuck(s) {
			continue
		}
		flat := flatStretch{span: s.widened(1).within(v.all()), value: first.value, reason: findings.Stuck}
		if first.clipped {
			flat.reason = findings.Saturated
		}
		found = append(found, flat)
	}
	return found
}

// flatEnd returns the end of the flat stretch that begins at a cell. It goes on
// across holes, or else a channel that often loses frames would never seem stuck.
func (v *view) flatEnd(from int) int {
	to := from + 1
	for i := to; i < len(v.cells); i++ {
		c := &v.cells[i]
		if !isKnown(c.value) {
			continue
		}
		if !c.flat || c.value != v.cells[from].value {
			break
		}
		to = i + 1
	}
	return to
}

// isStuck reports whether a flat stretch is too long to be chance.
func (v *view) isStuck(s span) bool {
	var samples float64
	for i := s.from; i < s.to; i++ {
		samples += float64(v.cells[i].samples)
	}
	if samples*math.Abs(v.run.Axis.Step) >= flatMM {
		return true
	}
	around := s.widened(flatNeighbours).within(v.all())
	v.scratch = appendKnown(v.scratch[:0], v.noise[around.from:s.from])
	v.scratch = appendKnown(v.scratch, v.noise[s.to:around.to])
	repeats := repeatChancePerStep * v.quantum(v.values[s.from:s.to]) / median(v.scratch)
	return math.Pow(repeats, samples-1) < flatChance
}

// isClippedPeak reports whether a flat stretch can be the top of a break that is
// too high for the converter. A break has flanks, and a failing channel jumps.
func (v *view) isClippedPeak(flat flatStretch) bool {
	if float64(flat.length())*v.cellMM > minLagMM {
		return false
	}
	around := flat.widened(v.cellsIn(driftMM / 2)).within(v.all())
	v.scratch = appendKnown(v.scratch[:0], v.values[around.from:around.to])
	level := median(v.scratch)
	hasFlank := func(i, outward int) bool {
		if i < 0 || i >= len(v.cells) {
			return false
		}
		// The end cell is no evidence if it can hold the flat value itself.
		mixed := v.cells[i].clipped || v.cells[i].value == flat.value ||
			flat.reason == findings.Stuck && v.cellSamples > 1
		if mixed {
			i += outward
		}
		return i >= 0 && i < len(v.cells) && (v.cells[i].value-level)/(flat.value-level) > minFlankShare
	}
	// The 2 is for the cell at each end of the stretch, which is not flat. A saturated stretch that is no
	// longer than the shortest break needs no flanks, since it is as likely to be a break as a failure.
	short := float64(flat.length()-2)*v.cellMM <= minFlawLength(v.run) && flat.reason == findings.Saturated
	return short || hasFlank(flat.from, -1) && hasFlank(flat.to-1, 1)
}
