package inspection

import "math"

const (
	// Each run can slip by 1 %, in opposite ways.
	typicalSlip = 0.01
	maxSlip     = 0.025
	// A margin is this many standard deviations.
	marginDeviations = 4
	// A fit is improved up to this many times over each stretch, or until it hardly moves.
	maxIterations = 12
	convergedMM   = 0.2
	// A fit has also converged if it moves by less than its margin divided by this.
	convergedMarginParts = 20
)

// fit is a straight line from the positions of the moving run to those of the fixed one.
type fit struct {
	// The moving run's position pivot lies at image. The scale is negative for a reversed pass.
	pivot, image, scale float64
	// The variances of image and scale, and their covariance.
	imageVariance, scaleVariance, covariance float64
}

// newGuess returns a fit through one point, whose image has this standard deviation.
func newGuess(pivot, image, scale, deviation float64) fit {
	return fit{
		pivot:         pivot,
		image:         image,
		scale:         scale,
		imageVariance: deviation * deviation,
		scaleVariance: typicalSlip * typicalSlip,
	}
}

func (f fit) apply(position float64) float64 { return f.image + f.scale*(position-f.pivot) }

func (f fit) invert(image float64) float64 { return f.pivot + (image-f.image)/f.scale }

func (f fit) applyTo(s span) span { return spanBetween(f.apply(s.from), f.apply(s.to)) }

func (f fit) slip() float64 { return math.Abs(f.scale) - 1 }

// swapped returns a guess with the roles of the two runs exchanged.
func (f fit) swapped() fit {
	f.pivot, f.image = f.image, f.pivot
	f.scale = 1 / f.scale
	return f
}

// marginAt returns how far off the fit can be at a position of the moving run.
func (f fit) marginAt(position float64) float64 {
	offset := position - f.pivot
	variance := f.imageVariance + 2*offset*f.covariance + offset*offset*f.scaleVariance
	return marginDeviations * math.Sqrt(max(0, variance))
}

// equations are the normal equations of a weighted least-squares correction to a fit.
// They are sums over the weight w, the distance x from the pivot, and the residual y.
type equations struct{ w, wx, wxx, wy, wxy float64 }

// add adds one observation: at offset from the pivot, the fit's image is too low by miss.
func (e *equations) add(offset, miss, weight float64) {
	e.addWeighted(offset, weight*miss, weight)
}

func (e *equations) addWeighted(offset, weightedMiss, weight float64) {
	e.w += weight
	e.wx += weight * offset
	e.wxx += weight * offset * offset
	e.wy += weightedMiss
	e.wxy += weightedMiss * offset
}

func (e equations) scaled(factor float64) equations {
	return equations{w: e.w * factor, wx: e.wx * factor, wxx: e.wxx * factor, wy: e.wy * factor, wxy: e.wxy * factor}
}

func (e equations) determinant() float64 { return e.w*e.wxx - e.wx*e.wx }

// correct returns the corrected fit, or false if the equations do not determine one.
func (e equations) correct(f fit) (fit, bool) {
	// The typical slip is a prior, which decides what the equations leave open.
	const slipWeight = 1 / (typicalSlip * typicalSlip)
	e.wxx += slipWeight
	e.wxy += slipWeight * (math.Copysign(1, f.scale) - f.scale)
	det := e.determinant()
	if !(e.w > 0 && det > 0) {
		return f, false
	}
	f.image += (e.wxx*e.wy - e.wx*e.wxy) / det
	f.scale += (e.w*e.wxy - e.wx*e.wy) / det
	f.imageVariance = e.wxx / det
	f.scaleVariance = e.w / det
	f.covariance = -e.wx / det
	return f, math.Abs(f.slip()) <= 2*maxSlip
}

// overlap returns the positions of the moving run that a fit lays on the fixed one.
func (m *matcher) overlap(f fit) span {
	return m.moving.extent.within(spanBetween(f.invert(m.fixed.extent.from), f.invert(m.fixed.extent.to)))
}

// grow fits a guess to the rope within reach of its pivot, and doubles the reach until it covers the overlap. It starts
// small because slip would hide the match further out. It gives up if the added rope does not confirm the fit.
func (m *matcher) grow(f fit, reach float64) (fit, bool) {
	var strongest float64
	for ; ; reach *= 2 {
		overlap := m.overlap(f)
		stretch := overlap.within(span{from: f.pivot - reach, to: f.pivot + reach})
		var ok bool
		f, ok = m.refine(f, stretch)
		if !ok {
			return f, false
		}
		if stretch == overlap {
			return f, math.Abs(f.slip()) <= maxSlip
		}
		support := m.supportIn(f, stretch).total()
		if support < min(strongest/2, strongest-clearLead) || m.outclassed(support, stretch) {
			return f, false
		}
		strongest = max(strongest, support)
	}
}

// refine fits the signal and the flaws of a stretch together.
func (m *matcher) refine(f fit, stretch span) (fit, bool) {
	for range maxIterations {
		e := m.signalEquations(f, stretch)
		m.addFlawEquations(&e, f, stretch)
		next, ok := e.correct(f)
		if !ok {
			return f, false
		}
		moved := math.Abs(next.image-f.image) + math.Abs(next.scale-f.scale)*stretch.length()
		f = next
		if moved < max(convergedMM, f.marginAt(f.pivot)/convergedMarginParts) {
			break
		}
	}
	return f, true
}
