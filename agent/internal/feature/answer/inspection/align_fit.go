package inspection

import "math"

const (
	// Each run can slip by 1 %, in opposite ways.
	usualSlip = 0.01
	maxSlip   = 0.025
	// A margin is this many standard deviations.
	marginDeviations = 4
	// A fit is improved up to this many times over each stretch, or until it hardly moves.
	maxIterations = 12
	settledMM     = 0.2
)

// fit is a straight line from the positions of the moving run to those of the fixed one.
type fit struct {
	// The moving run's position pivot lies at image. The scale is negative for a reversed pass.
	pivot, image, scale float64
	// The variances of image and scale, and their covariance.
	imageVariance, scaleVariance, covariance float64
}

// guess returns a fit through one point, which can be off by about so much.
func guess(pivot, image, scale, deviation float64) fit {
	return fit{
		pivot:         pivot,
		image:         image,
		scale:         scale,
		imageVariance: deviation * deviation,
		scaleVariance: usualSlip * usualSlip,
	}
}

func (f fit) apply(position float64) float64 { return f.image + f.scale*(position-f.pivot) }

func (f fit) invert(image float64) float64 { return f.pivot + (image-f.image)/f.scale }

func (f fit) applyTo(s span) span { return ordered(f.apply(s.from), f.apply(s.to)) }

func (f fit) slip() float64 { return math.Abs(f.scale) - 1 }

// swapped returns a guess with the parts of the two runs exchanged.
func (f fit) swapped() fit {
	f.pivot, f.image = f.image, f.pivot
	f.scale = 1 / f.scale
	return f
}

// marginAt returns how far off the fit can be at a position of the moving run.
func (f fit) marginAt(position float64) float64 {
	away := position - f.pivot
	return marginDeviations * math.Sqrt(max(0, f.imageVariance+2*away*f.covariance+away*away*f.scaleVariance))
}

// equations are the normal equations of a weighted least-squares correction to a fit.
type equations struct{ w, wx, wxx, wy, wxy float64 }

// add says that the fit's image should be higher by miss, at a distance from its pivot.
func (e *equations) add(away, miss, weight float64) {
	e.addWeighted(away, weight*miss, weight)
}

func (e *equations) addWeighted(away, weightedMiss, weight float64) {
	e.w += weight
	e.wx += weight * away
	e.wxx += weight * away * away
	e.wy += weightedMiss
	e.wxy += weightedMiss * away
}

func (e equations) scaled(factor float64) equations {
	return equations{e.w * factor, e.wx * factor, e.wxx * factor, e.wy * factor, e.wxy * factor}
}

func (e equations) determinant() float64 { return e.w*e.wxx - e.wx*e.wx }

// correct returns the corrected fit, or false if the equations do not determine one.
func (e equations) correct(f fit) (fit, bool) {
	// What the equations leave open, the usual slip decides.
	const slipWeight = 1 / (usualSlip * usualSlip)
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
	return m.moving.extent.within(ordered(f.invert(m.fixed.extent.from), f.invert(m.fixed.extent.to)))
}

// grow improves a guess over ever more rope, from reach on each side of its pivot, since
// slip would hide the match further out. It gives up on one that the further rope does not bear out.
func (m *matcher) grow(f fit, reach float64) (fit, bool) {
	var strongest float64
	for ; ; reach *= 2 {
		overlap := m.overlap(f)
		stretch := overlap.within(span{f.pivot - reach, f.pivot + reach})
		var ok bool
		f, ok = m.settle(f, stretch)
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

// settle fits the signal and the flaws of a stretch together.
func (m *matcher) settle(f fit, stretch span) (fit, bool) {
	for range maxIterations {
		e := m.signalEquations(f, stretch)
		m.addFlawEquations(&e, f, stretch)
		next, ok := e.correct(f)
		if !ok {
			return f, false
		}
		moved := math.Abs(next.image-f.image) + math.Abs(next.scale-f.scale)*stretch.length()
		f = next
		if moved < max(settledMM, f.marginAt(f.pivot)/20) {
			break
		}
	}
	return f, true
}
