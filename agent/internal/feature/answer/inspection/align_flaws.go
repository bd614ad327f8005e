package inspection

import "math"

const (
	// Up to flawProbes flaws of one run are tried against each flaw of the other, with probeNeighbours on each side.
	flawProbes      = 8
	probeNeighbours = 3
	// The chance that a run finds a flaw that another run has.
	foundAgainChance = 0.8
	// The chance that the two have about the same size, if they are one flaw and if they are not.
	alikeChance          = 0.7
	unrelatedAlikeChance = 0.15
	// Flaws count as paired within this many times their scatter.
	pairedScatters = 4
	// Two flaws are alike if their peaks and widths differ by no more than these.
	alikePeakShare  = 0.15
	alikeWidthShare = 0.25
	alikeWidthMM    = 2
	// A guess is tried against this many flaws on each side of a place.
	guessNeighbours = 2
	// A guess that is made from another fit is first fitted to this much rope on each side.
	nearbyReachMM = 4 * minReachMM
)

// alike reports whether two flaws have the same size, as far as it can be measured.
func alike(a, b *landmark) bool {
	return math.Abs(a.Peak-b.Peak) <= alikePeakShare*a.Peak &&
		math.Abs(a.Width-b.Width) <= alikeWidthShare*a.Width+alikeWidthMM
}

// pairSupport is the log of the odds that flaw and other, its nearest in the other run, are the same flaw. miss is the
// distance between them.
func pairSupport(flaw, other *landmark, miss float64) float64 {
	if other == nil {
		return math.Log(1 - foundAgainChance)
	}
	// A Cauchy distribution allows for a flaw whose centre has moved as it grew, and for uneven slip.
	scatter := max(flaw.scatter, other.scatter)
	odds := scatter / (math.Pi * (scatter*scatter + miss*miss)) / max(flaw.density, other.density)
	if alike(flaw, other) {
		odds *= alikeChance / unrelatedAlikeChance
	} else {
		odds *= (1 - alikeChance) / (1 - unrelatedAlikeChance)
	}
	return math.Log(1 - foundAgainChance + foundAgainChance*odds)
}

// forEachPair calls yield for each flaw in a stretch of the moving run, with the nearest flaw in the other run, or nil.
// It iterates over the run that has fewer flaws, so that new flaws do not count against a fit. The position is on the
// moving run's axis, and miss is by how much the fit's image is too low there.
func (m *matcher) forEachPair(f fit, stretch span, yield func(flaw, other *landmark, position, miss float64)) {
	fixed := landmarksIn(m.fixed.landmarks, f.applyTo(stretch))
	moving := landmarksIn(m.moving.landmarks, stretch)
	if len(fixed) <= len(moving) {
		for _, flaw := range fixed {
			position := f.invert(flaw.Position)
			other := m.moving.nearest(flaw.Flaw, position)
			if other == nil {
				yield(flaw, nil, position, math.Inf(1))
			} else {
				yield(flaw, other, position, flaw.Position-f.apply(other.Position))
			}
		}
		return
	}

	for _, flaw := range moving {
		image := f.apply(flaw.Position)
		other := m.fixed.nearest(flaw.Flaw, image)
		if other == nil {
			yield(flaw, nil, flaw.Position, math.Inf(1))
		} else {
			yield(flaw, other, flaw.Position, other.Position-image)
		}
	}
}

// addFlawSupport adds what the flaws of a stretch say for a fit, and against it.
func (m *matcher) addFlawSupport(s *support, f fit, stretch span) {
	var last *landmark
	m.forEachPair(f, stretch, func(flaw, other *landmark, position, miss float64) {
		apart := math.Abs(miss)
		switch {
		case apart <= max(DefaultTolerance, flaw.Width/2):
			s.matched++
		case !m.bothSaw(flaw, f, position):
			return
		case apart <= f.marginAt(position):
			s.missed++
			s.undecided++
		default:
			s.missed++
		}
		odds := pairSupport(flaw, other, miss)
		if odds > 0 && other == last {
			return // other is already paired with the previous flaw
		}
		s.flaws += odds
		if odds > 0 && apart <= pairedScatters*flaw.scatter {
			last = other
			s.pairs++
			if alike(flaw, other) {
				s.alike++
			}
		}
	})
}

// bothSaw reports whether both runs would have found a flaw at a position of the moving run.
func (m *matcher) bothSaw(flaw *landmark, f fit, position float64) bool {
	return m.moving.visibility.saw(flaw.Flaw, position, 0, true) &&
		m.fixed.visibility.saw(flaw.Flaw, f.apply(position), 0, true)
}

// addFlawEquations draws a fit towards the pairs that lie within its margin.
// A pair that stays far off has little weight.
func (m *matcher) addFlawEquations(e *equations, f fit, stretch span) {
	m.forEachPair(f, stretch, func(flaw, other *landmark, position, miss float64) {
		if other != nil && math.Abs(miss) <= f.marginAt(position)+pairedScatters*flaw.scatter {
			e.add(position-f.pivot, miss, 1/(flaw.scatter*flaw.scatter+miss*miss/2))
		}
	})
}

// flawGuesses takes some flaws of the run that has fewer, and returns
// the places in the other run where their neighbours fit best.
func (m *matcher) flawGuesses() []seed {
	many := m.fixed
	few := m.moving
	swap := len(few.landmarks) > len(many.landmarks)
	if swap {
		many, few = few, many
	}

	var seeds []seed
	for _, probe := range pickEvenly(few.landmarks, flawProbes) {
		neighbours := few.around(probe.Flaw, probe.Position, probeNeighbours+1)
		first := neighbours[0].Position
		last := neighbours[len(neighbours)-1].Position
		reach := max(probe.Position-first, last-probe.Position, minReachMM)
		for _, direction := range []float64{1, -1} {
			var best ranking[fit]
			for _, partner := range many.classes[probe.class()] {
				guess := newGuess(probe.Position, partner.Position, direction, probe.scatter)
				turned, support := bestSlip(guess, neighbours, many)
				best.offer(turned, support)
			}
			for _, f := range best.items {
				if swap {
					f = f.swapped()
				}
				seeds = append(seeds, seed{fit: f, reach: reach})
			}
		}
	}
	return seeds
}

// bestSlip varies a guess's slip, with its pivot fixed, to bring the given flaws closest to those of the target run. It
// returns the best fit and its support.
func bestSlip(f fit, flaws []*landmark, target *profile) (fit, float64) {
	best := f
	bestSupport := nearestSupport(f, flaws, target)
	for _, flaw := range flaws {
		if flaw.Position == f.pivot {
			continue
		}
		for _, other := range target.around(flaw.Flaw, f.apply(flaw.Position), guessNeighbours) {
			turned := f
			turned.scale = (other.Position - f.image) / (flaw.Position - f.pivot)
			if math.Abs(turned.scale-f.scale) > maxSlip {
				continue
			}
			if support := nearestSupport(turned, flaws, target); support > bestSupport {
				best = turned
				bestSupport = support
			}
		}
	}
	return best, bestSupport
}

// nearestSupport adds up the support that some flaws get from those nearest to their images in the target run.
func nearestSupport(f fit, flaws []*landmark, target *profile) float64 {
	var sum float64
	for _, flaw := range flaws {
		image := f.apply(flaw.Position)
		if other := target.nearest(flaw.Flaw, image); other != nil {
			sum += pairSupport(flaw, other, other.Position-image)
		}
	}
	return sum
}

// nearbyGuesses returns shifted copies of a fit, each of which lays one flaw exactly on a nearby flaw of the fixed run.
// That sharpens a fit that came from the signal alone, and finds the rival fits that evenly spaced flaws allow.
func (m *matcher) nearbyGuesses(f fit) []seed {
	var seeds []seed
	for _, flaw := range pickEvenly(landmarksIn(m.moving.landmarks, m.overlap(f)), flawProbes/2) {
		for _, other := range m.fixed.around(flaw.Flaw, f.apply(flaw.Position), guessNeighbours) {
			guess := newGuess(flaw.Position, other.Position, f.scale, flaw.scatter)
			seeds = append(seeds, seed{fit: guess, reach: nearbyReachMM})
		}
	}
	return seeds
}
