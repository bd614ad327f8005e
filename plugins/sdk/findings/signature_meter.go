package findings

import (
	"math"
	"slices"
)

const (
	// Values are averaged into points of about this length, which keeps the strand wave and removes most of the noise.
	pointMM = 2
	// A level is measured over a window of points. It spans several strand periods,
	// so that the level does not depend on where in the wave it begins.
	pointsPerStep = 50
	windowPoints  = 4 * pointsPerStep
	// A window with more unseen points than this has no level.
	maxUnseenPoints = 4
	// A part covers about 100 m, in under 3 kB.
	levelsPerPart = 1024
)

// SignatureMeter makes the signature of a local-fault channel from its evenly spaced values.
type SignatureMeter struct {
	channel        string
	start, step    float64 // the position of the first value, and the distance between values
	valuesPerPoint int     // the values in a point

	taken int64   // the number of values so far, including skipped ones
	sum   float64 // of the known values of the open point
	known int     // the known values in the open point
	open  int     // all the values in the open point

	points []float64 // the window so far
	part   Signature
}

// NewSignatureMeter returns a meter for values that are step apart, from the position start on.
// They should be at most 5 mm apart.
func NewSignatureMeter(channel string, start, step float64) *SignatureMeter {
	return &SignatureMeter{
		channel:        channel,
		start:          start,
		step:           step,
		valuesPerPoint: int(max(1, math.Round(pointMM/math.Abs(step)))),
	}
}

// Add takes the next value, which is NaN if it was not seen. It returns a part of the signature if the value completes
// one, and otherwise nil.
func (m *SignatureMeter) Add(value float64) []Signature {
	m.taken++
	m.open++
	if !math.IsNaN(value) {
		m.sum += value
		m.known++
	}
	if m.open < m.valuesPerPoint {
		return nil
	}
	m.points = append(m.points, m.sum/float64(m.known))
	m.resetPoint()
	if len(m.points) < windowPoints {
		return nil
	}

	if len(m.part.Levels) == 0 {
		centre := float64(m.taken) - float64(windowPoints*m.valuesPerPoint+1)/2
		m.part = Signature{
			Channel: m.channel,
			Start:   m.start + centre*m.step,
			Step:    float64(pointsPerStep*m.valuesPerPoint) * m.step,
		}
	}
	m.part.Levels = append(m.part.Levels, levelOf(m.points))
	m.points = slices.Delete(m.points, 0, pointsPerStep)
	if len(m.part.Levels) < levelsPerPart {
		return nil
	}
	return m.takePart()
}

// Flush ends the part in progress and returns it. Call it at the end of the run, and to jump over a long hole. next is
// the index, counted from 0, of the value that Add will be given next.
func (m *SignatureMeter) Flush(next int64) []Signature {
	m.taken = next
	m.resetPoint()
	m.points = m.points[:0]
	return m.takePart()
}

func (m *SignatureMeter) resetPoint() {
	m.sum = 0
	m.known = 0
	m.open = 0
}

// takePart ends the open part. It returns nothing if none of its levels is known.
func (m *SignatureMeter) takePart() []Signature {
	part := m.part
	m.part = Signature{}
	if !slices.ContainsFunc(part.Levels, func(level float64) bool { return level > 0 }) {
		return nil
	}
	return []Signature{part}
}

// windowTerm is one point of a Hann window, with the values there of the two polynomials that model drift. Under the
// window's weights, which add up to 1, the line and the parabola are orthonormal and have a mean of 0.
type windowTerm struct{ weight, line, parabola float64 }

var window = makeWindow()

func makeWindow() (terms [windowPoints]windowTerm) {
	// These are the second and the fourth moment of the window.
	var second, fourth float64
	for i := range terms {
		x := (float64(i)+0.5)/windowPoints - 0.5
		weight := (1 + math.Cos(2*math.Pi*x)) / windowPoints
		terms[i] = windowTerm{weight: weight, line: x}
		second += weight * x * x
		fourth += weight * x * x * x * x
	}
	for i, term := range terms {
		terms[i].line = term.line / math.Sqrt(second)
		terms[i].parabola = (term.line*term.line - second) / math.Sqrt(fourth-second*second)
	}
	return terms
}

// levelOf returns the root mean square of a window of points around the parabola that fits them, which is the drift.
func levelOf(points []float64) float64 {
	var mean, line, parabola, power float64
	var unseen int
	// Measuring from the first point keeps a large offset from swamping the sums.
	origin := math.NaN()
	var value float64
	for i, point := range points {
		switch {
		case math.IsNaN(point):
			// The previous value is used in place of the unseen point.
			unseen++
		case math.IsNaN(origin):
			origin = point
		default:
			value = point - origin
		}
		weighted := window[i].weight * value
		mean += weighted
		line += weighted * window[i].line
		parabola += weighted * window[i].parabola
		power += weighted * value
	}

	if unseen > maxUnseenPoints {
		return math.NaN()
	}
	return math.Sqrt(max(0, power-mean*mean-line*line-parabola*parabola))
}
