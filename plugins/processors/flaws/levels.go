package flaws

import (
	"maps"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// Backgrounds are counted in classes, this many to a doubling. Rope is rough
	// where its background is more than twice that of the run's quietest tenth.
	classesToDouble = 16
	// Rough rope that goes on is reported in lengths of this.
	longestRoughMM = 10_000
)

// levels watches the background. Damage that goes on for long becomes the
// background and hides under its own threshold, so a rise is itself reported.
type levels struct {
	grid
	report *report

	cellsAt   map[int]int64 // by class
	cells     int64
	low, high float64 // thresholds

	from, to int64   // the open rough stretch, if from < to
	top      float64 // its highest background
	usual    float64
}

// add notes the cells [from, to), of which some were live.
func (l *levels) add(from, to, live int64, background, threshold float64) {
	if live == 0 {
		return
	}
	if l.cells == 0 || threshold < l.low {
		l.low = threshold
	}
	l.high = max(l.high, threshold)
	class := int(math.Round(math.Log2(background) * classesToDouble))
	l.cellsAt[class] += live
	l.cells += live

	quiet := l.quietClass()
	rough := class > quiet+classesToDouble
	if !rough || from != l.to {
		l.close()
	}
	if !rough {
		return
	}
	if l.from == l.to {
		l.from, l.top, l.usual = from, 0, math.Exp2(float64(quiet)/classesToDouble)
	}
	l.to, l.top = to, max(l.top, background)
	if float64(l.to-l.from)*l.mm >= longestRoughMM {
		l.close()
	}
}

func (l *levels) quietClass() (class int) {
	var below int64
	for _, class = range slices.Sorted(maps.Keys(l.cellsAt)) {
		if below += l.cellsAt[class]; below*10 >= l.cells {
			break
		}
	}
	return class
}

func (l *levels) close() {
	if l.from < l.to {
		scale := math.Abs(l.Scale)
		l.report.rough(findings.Rough{Place: l.span(l.from, l.to), Background: rounded(l.top * scale), Usual: rounded(l.usual * scale)})
	}
	l.from = l.to
}

// summarize judges the whole run again, since rough rope at its start had
// nothing to be compared with when it passed.
func (l *levels) summarize(s *findings.Summary) {
	if l.cells == 0 {
		return
	}
	var rough int64
	quiet := l.quietClass()
	for class, cells := range l.cellsAt {
		if class > quiet+classesToDouble {
			rough += cells
		}
	}
	s.RoughLength = max(s.RoughLength, float64(rough)*l.mm)
	scale := math.Abs(l.Scale)
	if s.ThresholdMax == 0 || l.low*scale < s.ThresholdMin {
		s.ThresholdMin = rounded(l.low * scale)
	}
	s.ThresholdMax = max(s.ThresholdMax, rounded(l.high*scale))
}
