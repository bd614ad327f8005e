package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// Continuous damage is reported as several flaws of this length.
	maxFaultMM = 1000
	// Without grade levels, a peak is graded by how many times the background it is.
	moderateFactor = 4
	severeFactor   = 8
	// A flaw's width leaves out the points below its peak divided by this.
	widthCutoffParts = 10
)

// point is a cell without drift and strand wave, before scaling.
type point struct {
	height                float64 // a magnitude; NaN if the cell is unseen
	threshold, background float64
	isFlaw                bool // the point is high enough to be a flaw
	clipped               bool
}

// lobes gathers neighbouring points that stand out into flaws. A lobe extends as far as the signal is above
// half the threshold, and a flaw needs at least one point above the full threshold.
type lobes struct {
	grid
	report *report
	grades *gradeLevels
	merge  int // the most quiet cells in a row that a flaw may contain

	points []point // of the open flaw
	first  int64   // the cell of points[0]
	quiet  int     // seen cells since the last lobe
	hole   int     // unseen cells since then
	seen   bool    // the cell before this one was seen
	cut    bool    // the cell before points[0] was unseen
}

func (l *lobes) push(cell int64, p point) {
	inLobe := p.height > p.threshold/2
	if len(l.points) == 0 {
		l.first = cell
		l.cut = !l.seen
	}

	l.seen = isKnown(p.height)
	switch {
	case inLobe:
		l.quiet = 0
		l.hole = 0
	case len(l.points) == 0:
		return
	case l.seen:
		l.quiet++
	default:
		l.hole++
	}

	l.points = append(l.points, p)
	// A hole that is shorter than a break can lie in the middle of a break, so only a longer hole ends the
	// flaw.
	if l.quiet > l.merge || float64(l.hole)*l.cellMM > minLagMM || float64(len(l.points))*l.cellMM >= maxFaultMM {
		l.close()
	}
}

func (l *lobes) restart() {
	if len(l.points) > 0 {
		l.points = append(l.points, point{height: math.NaN()})
		l.close()
	}
	l.seen = false
}

// close reports the open flaw, if one of its points is high enough to make one.
func (l *lobes) close() {
	points := l.points
	l.points = l.points[:0]

	var top point
	var found, clipped bool
	partial := l.cut
	for _, p := range points {
		if p.height > top.height {
			top = p
		}
		found = found || p.isFlaw
		clipped = clipped || p.clipped
		partial = partial || !isKnown(p.height)
	}
	if !found {
		return
	}

	centre, cells := locateFlaw(points, top)
	scale := math.Abs(l.Scale)
	peak := roundToFiveDigits(top.height * scale)
	l.report.addFlaw(findings.Flaw{
		Place:      l.place(float64(l.first)+centre, float64(cells)*l.cellMM),
		Kind:       findings.LocalFault,
		Grade:      l.grade(peak, top.background),
		Peak:       peak,
		Clipped:    clipped,
		Partial:    partial,
		Threshold:  roundToFiveDigits(top.threshold * scale),
		Background: roundToFiveDigits(top.background * scale),
	})
}

// locateFlaw returns the centre of energy of a flaw's points, and how many cells it is wide.
// That centre stays put when noise decides which of two lobes is higher.
func locateFlaw(points []point, top point) (centre float64, cells int) {
	var energy, moment float64
	from := len(points)
	to := 0
	for i, p := range points {
		cutoff := min(max(top.height/widthCutoffParts, p.threshold/2), top.height)
		if p.height >= cutoff {
			energy += p.height * p.height
			moment += p.height * p.height * float64(i)
			from = min(from, i)
			to = i + 1
		}
	}
	return moment / energy, to - from
}

// grade returns the grade of a scaled peak. The background is before scaling.
func (l *lobes) grade(peak, background float64) findings.Grade {
	scale := math.Abs(l.Scale)
	levels := gradeLevels{Moderate: moderateFactor * background * scale, Severe: severeFactor * background * scale}
	if l.grades != nil {
		levels = *l.grades
	}
	switch {
	case peak >= levels.Severe:
		return findings.Severe
	case peak >= levels.Moderate:
		return findings.Moderate
	default:
		return findings.Minor
	}
}
