package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// Noise never repeats itself, so a channel whose noise does is sending a frozen buffer.
const (
	// A repeat is looked for this often, and has at least this many cells.
	repeatProbeMM = 250
	repeatCells   = 32
	// Normal noise has a mean fourth difference of this many standard deviations.
	fourthPerDeviation = 6.68
)

// markRepeats marks and hides the cells that are exact copies of noisy ones shortly before them.
func (v *view) markRepeats() {
	for probe := 0; probe+repeatCells <= len(v.values); probe += v.cellsIn(repeatProbeMM) {
		copied := v.copyAt(probe)
		if copied.length() > 0 && v.isNoisy(copied) {
			v.markUnsearched(copied, findings.Stuck)
			v.hide(copied)
		}
		probe = max(probe, copied.to)
	}
}

// copyAt returns the stretch around a cell that equals an earlier one. It is empty if there is none.
func (v *view) copyAt(probe int) span {
	pattern := v.values[probe : probe+repeatCells]
	limit := max(0, probe-v.cellsIn(marginMM))
	for from := probe - 1; from >= limit; from-- {
		if v.values[from] != pattern[0] || !slices.Equal(v.values[from:from+repeatCells], pattern) {
			continue
		}
		lag := probe - from
		copied := span{from: probe, to: probe + repeatCells}
		for copied.from > lag && v.cells[copied.from-1].value == v.cells[copied.from-1-lag].value {
			copied.from--
		}
		for copied.to < len(v.cells) && v.cells[copied.to].value == v.cells[copied.to-lag].value {
			copied.to++
		}
		return copied
	}
	return span{}
}

// isNoisy reports whether some cells have more noise than rounding causes. At a coarse spacing, the wave
// inflates the cells' noise, which is measured from second differences. So the fourth differences, in which
// the wave shows much less, must be noisy too.
func (v *view) isNoisy(s span) bool {
	x := v.values[s.from:s.to]
	v.scratch = v.scratch[:0]
	for i := 4; i < len(x); i++ {
		fourthDifference := x[i] - 4*x[i-1] + 6*x[i-2] - 4*x[i-3] + x[i-4]
		v.scratch = append(v.scratch, math.Abs(fourthDifference))
	}
	deviation := mean(v.scratch) / fourthPerDeviation * math.Sqrt(float64(v.cellSamples))
	noise := mean(v.noise[s.from:s.to])
	return deviation > noise/2 && min(deviation, noise) > v.quantum(x)
}
