package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// Damage that goes on is reported in lengths of this.
	longestFaultMM = 1000
	// Without grade levels, a peak is graded by how many times the background it is.
	moderateTimes, severeTimes = 4, 8
)

// point is a cell without drift and strand wave, before scaling.
type point struct {
	height                float64 // a magnitude; NaN if unseen
	threshold, background float64
	over                  bool // it is enough to make a flaw
	clipped               bool
}

// lobes gathers neighbouring points that stand out into flaws. A lobe reaches
// as far as the signal is above half the threshold, and a flaw needs one point
// above the whole of it.
type lobes struct {
	grid
	report *report
	grades *gradeLevels
	merge  int // the most quiet cells inside a flaw

	points []point // of the open flaw
	first  int64   // the cell of points[0]
	quiet  int     // seen cells since the last lobe
	hole   int     // unseen cells since then
	seen   bool    // the cell before this one was seen
	cut    bool    // the cell before points[0] was not
}

func (l *lobes) push(cell int64, p point) {
	inLobe := p.height > p.threshold/2
	if len(l.points) == 0 {
		l.first = cell
		l.cut = !l.seen
	}
	l.seen = known(p.height)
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
	// A hole shorter than a break can lie in the middle of one.
	if l.quiet > l.merge || float64(l.hole)*l.mm > minLagMM || float64(len(l.points))*l.mm >= longestFaultMM {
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

func (l *lobes) close() {
	points := l.points
	l.points = l.points[:0]
	var top point
	found := false
	clipped := false
	partial := l.cut
	for _, p := range points {
		if p.height > top.height {
			top = p
		}
		found, clipped, partial = found || p.over, clipped || p.clipped, partial || !known(p.height)
	}
	if !found {
		return
	}
	// The centre of energy stays put when noise decides which of two lobes is higher.
	var energy, moment float64
	from := len(points)
	to := 0
	for i, p := range points {
		if p.height >= min(max(top.height/10, p.threshold/2), top.height) {
			energy = energy + p.height*p.height
			moment = moment + p.height*p.height*float64(i)
			from = min(from, i)
			to = i + 1
		}
	}
	scale := math.Abs(l.Scale)
	levels := gradeLevels{moderateTimes * top.background * scale, severeTimes * top.background * scale}
	if l.grades != nil {
		levels = *l.grades
	}
	flaw := findings.Flaw{
		Place:      l.place(float64(l.first)+moment/energy, float64(to-from)*l.mm),
		Kind:       findings.LocalFault,
		Grade:      findings.Minor,
		Peak:       rounded(top.height * scale),
		Clipped:    clipped,
		Partial:    partial,
		Threshold:  rounded(top.threshold * scale),
		Background: rounded(top.background * scale),
	}
	if flaw.Peak >= levels.Severe {
		flaw.Grade = findings.Severe
	} else if flaw.Peak >= levels.Moderate {
		flaw.Grade = findings.Moderate
	}
	l.report.flaw(flaw)
}
