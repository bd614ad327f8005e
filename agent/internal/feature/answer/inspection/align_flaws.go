package inspection

import "math"

const (
	// Up to this many flaws of one run are tried against each flaw of the other, with so many neighbours on each side.
	flawProbes      = 8
	probeNeighbours = 3
	// The chance that a run finds a flaw that another run has.
	foundAgainChance = 0.8
	// The chance that the two have about the same size, if they are one flaw and if they are not.
	alikeChance         = 0.7
	alikeByChanceChance = 0.15
	// Flaws count as paired within this many times their scatter.
	pairedScatters = 4
)

// alike reports whether two flaws have the same size, as far as it can be measured.
func alike(a, b *landmark) bool {
	return math.Abs(a.Peak-b.Peak) <= 0.15*a.Peak && math.Abs(a.Width-b.Width) <= 0.25*a.Width+2
}

// pairSupport is the log of the odds that a flaw has been found again, when the nearest in the other run misses its place by so much.
func pairSupport(mark, other *landmark, miss float64) float64 {
	if other == nil {
		return math.Log(1 - foundAgainChance)
	}
	// A Cauchy distribution allows for a flaw whose centre has moved as it grew, and for uneven slip.
	scatter := max(mark.scatter, other.scatter)
	odds := scatter / (math.Pi * (scatter*scatter + miss*miss)) / max(mark.density, other.density)
	if alike(mark, other) {
		odds *= alikeChance / alikeByChanceChance
	} else {
		odds *= (1 - alikeChance) / (1 - alikeByChanceChance)
	}
	return math.Log(1 - foundAgainChance + foundAgainChance*odds)
}

// eachPair calls visit for each flaw in a stretch of the moving run, with the nearest in the other run if
// there is any. It goes by the flaws of the run that has fewer, so that new ones do not count against a fit.
// The position is the moving run's, and the miss is what the fit's image lacks there.
func (m *matcher) eachPair(f fit, stretch span, visit func(mark, other *landmark, position, miss float64)) {
	fixed := landmarksIn(m.fixed.landmarks, f.applyTo(stretch))
	moving := landmarksIn(m.moving.landmarks, stretch)
	if len(fixed) <= len(moving) {
		for _, mark := range fixed {
			position := f.invert(mark.Position)
			other := m.moving.nearest(mark.Flaw, position)
			if other == nil {
				visit(mark, nil, position, math.Inf(1))
			} else {
				visit(mark, other, position, mark.Position-f.apply(other.Position))
			}
		}
		return
	}
	for _, mark := range moving {
		image := f.apply(mark.Position)
		other := m.fixed.nearest(mark.Flaw, image)
		if other == nil {
			visit(mark, nil, mark.Position, math.Inf(1))
		} else {
			visit(mark, other, mark.Position, other.Position-image)
		}
	}
}

// addFlawSupport adds what the flaws of a stretch say for a fit, and against it.
func (m *matcher) addFlawSupport(s *support, f fit, stretch span) {
	var last *landmark
	m.eachPair(f, stretch, func(mark, other *landmark, position, miss float64) {
		apart := math.Abs(miss)
		switch {
		case apart <= max(UsualTolerance, mark.Width/2):
			s.met++
		case !m.bothSaw(mark, f, position):
			return
		case apart <= f.marginAt(position):
			s.missed++
			s.undecided++
		default:
			s.missed++
		}
		odds := pairSupport(mark, other, miss)
		if odds > 0 && other == last {
			return // it is another flaw's partner
		}
		s.flaws += odds
		if odds > 0 && apart <= pairedScatters*mark.scatter {
			last = other
			s.pairs++
			if alike(mark, other) {
				s.alike++
			}
		}
	})
}

func (m *matcher) bothSaw(mark *landmark, f fit, position float64) bool {
	return m.moving.sight.saw(mark.Flaw, position, 0, true) && m.fixed.sight.saw(mark.Flaw, f.apply(position), 0, true)
}

// addFlawEquations draws a fit towards the pairs that it has within its margin. One that stays far off has little weight.
func (m *matcher) addFlawEquations(e *equations, f fit, stretch span) {
	m.eachPair(f, stretch, func(mark, other *landmark, position, miss float64) {
		if other != nil && math.Abs(miss) <= f.marginAt(position)+pairedScatters*mark.scatter {
			e.add(position-f.pivot, miss, 1/(mark.scatter*mark.scatter+miss*miss/2))
		}
	})
}

// flawGuesses takes some flaws of the run that has fewer, and returns the places in the other where their neighbours fit best.
func (m *matcher) flawGuesses() []seed {
	many := m.fixed
	few := m.moving
	swap := len(few.landmarks) > len(many.landmarks)
	if swap {
		many, few = few, many
	}
	var seeds []seed
	for _, probe := range spread(few.landmarks, flawProbes) {
		neighbours := few.around(probe.Flaw, probe.Position, probeNeighbours+1)
		reach := max(probe.Position-neighbours[0].Position, neighbours[len(neighbours)-1].Position-probe.Position, minReachMM)
		for _, direction := range []float64{1, -1} {
			var best ranking[fit]
			for _, partner := range many.classes[probe.class()] {
				best.offer(bestSlip(guess(probe.Position, partner.Position, direction, probe.scatter), neighbours, many))
			}
			for _, f := range best.items {
				if swap {
					f = f.swapped()
				}
				seeds = append(seeds, seed{f, reach})
			}
		}
	}
	return seeds
}

// bestSlip turns a guess about its pivot, so that some flaws near it meet as many in another run as they can.
func bestSlip(f fit, marks []*landmark, in *profile) (best fit, support float64) {
	score := func(f fit) (sum float64) {
		for _, mark := range marks {
			image := f.apply(mark.Position)
			if other := in.nearest(mark.Flaw, image); other != nil {
				sum += pairSupport(mark, other, other.Position-image)
			}
		}
		return sum
	}
	best, support = f, score(f)
	for _, mark := range marks {
		if mark.Position == f.pivot {
			continue
		}
		for _, other := range in.around(mark.Flaw, f.apply(mark.Position), 2) {
			turned := f
			turned.scale = (other.Position - f.image) / (mark.Position - f.pivot)
			if math.Abs(turned.scale-f.scale) > maxSlip {
				continue
			}
			if s := score(turned); s > support {
				best = turned
				support = s
			}
		}
	}
	return best, support
}

// nearbyGuesses moves a fit so that a flaw meets each of the flaws around its place. That pins
// a fit that rests on the signal to the flaws, and finds the rivals that evenly spaced flaws give.
func (m *matcher) nearbyGuesses(f fit) []seed {
	var seeds []seed
	for _, mark := range spread(landmarksIn(m.moving.landmarks, m.overlap(f)), flawProbes/2) {
		for _, other := range m.fixed.around(mark.Flaw, f.apply(mark.Position), 2) {
			seeds = append(seeds, seed{guess(mark.Position, other.Position, f.scale, mark.scatter), 4 * minReachMM})
		}
	}
	return seeds
}
