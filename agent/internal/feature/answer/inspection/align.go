package inspection

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// Evidence is counted in natural logarithms of odds.
const (
	// An alignment needs these odds against the runs having nothing in common, about 3,000 to 1.
	clearEvidence = 8
	// It needs these odds over any other alignment, about 150 to 1.
	clearLead = 5
)

const (
	// An alignment is rejected if its margin of error exceeds this everywhere.
	maxMarginMM = 150
	// A guess is first fitted to at least this much rope on each side.
	minReachMM = 1000
	// A candidate with this much evidence is certain, and needs no more searching.
	certainEvidence = 10 * clearEvidence
	// A stretch is outclassed if the best candidate has more than strongSupport
	// on as much rope, and outclassedFactor times the support of the stretch.
	strongSupport    = 4 * clearEvidence
	outclassedFactor = 10
	// A piece of rope between standstills that is shorter than this is too short to search, or to align.
	minPieceMM = 150
)

// Align finds how a later run lies along an earlier one. A shift that is not nil is the user's, and is taken as it is.
func Align(reader *store.Reader, earlier, later *Run, shift *float64) (Alignment, error) {
	fixed, err := loadProfile(reader, earlier)
	if err != nil {
		return Alignment{}, err
	}
	moving, err := loadProfile(reader, later)
	if err != nil {
		return Alignment{}, err
	}
	if shift != nil {
		return Shifted(*shift).withGain(fixed, moving), nil
	}
	return align(fixed, moving).withGain(fixed, moving), nil
}

// align takes guesses from the signatures and from the flaws, fits each to both, and
// accepts the best only if neither chance nor another fit can explain it.
func align(fixed, moving *profile) Alignment {
	m := &matcher{fixed: fixed, moving: moving}
	m.trySignal()
	m.trySeeds(m.flawGuesses())
	if len(m.candidates) > 0 {
		m.trySeeds(m.nearbyGuesses(m.candidates[0].fit))
	}
	if len(m.candidates) == 0 || m.candidates[0].evidence < clearEvidence {
		return notAligned("neither the signal nor the flaws show clearly how the runs lie")
	}

	best := m.candidates[0]
	for _, rival := range m.candidates[1:] {
		if !m.agree(best.fit, rival.fit) && !best.beats(rival) {
			return notAligned("the runs match in more than one way")
		}
	}
	if best.missed > 0 && best.missed >= best.matched {
		// What follows the pass and not the rope, such as a change of speed, can make two signals match.
		return notAligned("where the runs match best, most of their flaws do not")
	}
	if !m.holdsAcrossStandstills(best.fit) {
		return notAligned(
			"the rope may have stood still during a run, and no one alignment is borne out on both sides of that")
	}
	overlap := m.overlap(best.fit)
	surest := min(max(best.pivot-best.covariance/best.scaleVariance, overlap.from), overlap.to)
	if best.marginAt(surest) > maxMarginMM || best.undecided > 0 {
		return notAligned("the signal shows only roughly how the runs lie")
	}
	method := ByFlaws
	if best.signal >= clearLead {
		method = BySignal
	}
	return measuredAlignment(method, best.fit, max(best.marginAt(overlap.from), best.marginAt(overlap.to)))
}

// matcher looks for the fits that lay a moving run along a fixed one.
type matcher struct {
	fixed, moving *profile
	// candidates has the best first.
	candidates []candidate
}

// seed is a first guess at a fit. It can be relied on up to reach from its pivot.
type seed struct {
	fit
	reach float64
}

// support is the evidence for a fit.
type support struct {
	// signal is the evidence from the signatures, and flaws that from the flaws.
	signal, flaws float64
	// matched counts the flaws that the fit brings within the default tolerance of a flaw in the other run. missed
	// counts the other flaws, if both runs inspected their positions.
	matched, missed int
	// undecided counts the missed flaws that lie within the fit's own margin of error.
	undecided int
	// pairs counts the flaws that the fit brings very close to a partner, and alike the pairs of about equal size.
	pairs, alike int
}

func (s support) total() float64 { return s.signal + s.flaws }

func (m *matcher) supportIn(f fit, stretch span) support {
	s := support{signal: m.signalSupport(f, stretch)}
	m.addFlawSupport(&s, f, stretch)
	return s
}

// candidate is a fit that has been improved over all the rope that the runs share.
type candidate struct {
	fit
	support
	// evidence is the support, less what a search among all possible fits finds by chance.
	evidence float64
}

// trySeeds improves each seed, and adds those that hold to the candidates.
func (m *matcher) trySeeds(seeds []seed) {
	for _, s := range seeds {
		if m.leadsToBest(s) {
			continue
		}
		f, ok := m.grow(s.fit, s.reach)
		if !ok {
			continue
		}
		support := m.supportIn(f, m.overlap(f))
		evidence := support.total() + m.logPrior(f)
		m.candidates = append(m.candidates, candidate{fit: f, support: support, evidence: evidence})
		slices.SortStableFunc(m.candidates, func(a, b candidate) int { return cmp.Compare(b.evidence, a.evidence) })
	}
}

// bestIsCertain reports that the best candidate has far more evidence than it needs,
// which is usual on a long rope.
func (m *matcher) bestIsCertain() bool {
	return len(m.candidates) > 0 && m.candidates[0].evidence > certainEvidence
}

// leadsToBest reports whether a seed would only lead to the best candidate again.
func (m *matcher) leadsToBest(s seed) bool {
	if !m.bestIsCertain() {
		return false
	}
	best := m.candidates[0]
	return best.scale*s.scale > 0 && math.Abs(best.apply(s.pivot)-s.image) <= s.marginAt(s.pivot)/2
}

// outclassed reports whether a stretch gives far less support than as much rope gives the best candidate.
func (m *matcher) outclassed(support float64, stretch span) bool {
	if len(m.candidates) == 0 {
		return false
	}
	best := m.candidates[0]
	expected := best.total() * min(1, stretch.length()/m.overlap(best.fit).length())
	return expected > strongSupport && support < expected/outclassedFactor
}

// logPrior returns the log of the chance that two passes lie as a fit says, to within its
// precision, before their signals are known. Passes tend to begin or end near the same mark.
func (m *matcher) logPrior(f fit) float64 {
	image := f.applyTo(m.moving.extent)
	offset := min(math.Abs(image.from-m.fixed.extent.from), math.Abs(image.to-m.fixed.extent.to))
	longest := m.fixed.extent.length() + m.moving.extent.length()
	// There are two directions, two ends and two sides of each.
	const placements = 8
	offsetDensity := 1 / (placements * (offset + unalignedOffsetMM) * math.Log(2+longest/unalignedOffsetMM))
	slip := f.slip() / typicalSlip
	slipDensity := math.Exp(-slip*slip/2) / (typicalSlip * math.Sqrt(2*math.Pi))
	area := 2 * math.Pi * math.Sqrt(f.imageVariance*f.scaleVariance-f.covariance*f.covariance)
	return min(0, math.Log(offsetDensity*slipDensity*area))
}

// agree reports whether two fits are the same, to within their margins.
func (m *matcher) agree(a, b fit) bool {
	overlap := m.overlap(a)
	for _, position := range []float64{overlap.from, overlap.middle(), overlap.to} {
		margin := a.marginAt(position) + b.marginAt(position) + DefaultTolerance/2
		if math.Abs(a.apply(position)-b.apply(position)) > margin {
			return false
		}
	}
	return true
}

// beats reports whether c is clearly better than a rival. A lead is not enough: where flaws are
// evenly spaced or the signal repeats, the fit with the longest overlap leads, and need not be right.
func (c candidate) beats(rival candidate) bool {
	// Two flaws fit almost anything, given an offset and slip.
	const free = 2
	switch {
	case c.evidence-rival.evidence < clearLead:
		return false
	case rival.evidence < 0:
		return true
	case rival.pairs > free && rival.pairs > 2*c.pairs:
		// The signal says one thing and the flaws another.
		return false
	}
	bySignal := c.signal-rival.signal >= max(clearLead, c.signal/3)
	byPlaces := c.pairs > rival.pairs && 2*(rival.pairs-free) <= c.pairs-free
	bySizes := c.alike > free && 2*rival.alike <= c.alike
	return bySignal || byPlaces || bySizes
}

// holdsAcrossStandstills reports whether each piece of rope between possible standstills confirms
// a fit by itself. If the rope did stand, what follows is shifted, and no straight line is right.
func (m *matcher) holdsAcrossStandstills(f fit) bool {
	for _, p := range []*profile{m.fixed, m.moving} {
		run := p.run
		pieces := subtractSpans(span{from: 0, to: run.Measured()}, run.coverage.standstills)
		pieces = slices.DeleteFunc(pieces, func(s span) bool { return s.length() < minPieceMM })
		if len(pieces) < 2 {
			continue
		}
		for i, piece := range pieces {
			stretch := run.axis.positionsOf(piece)
			if p == m.fixed {
				stretch = spanBetween(f.invert(stretch.from), f.invert(stretch.to))
			}
			var gaps []float64
			if i > 0 {
				gaps = append(gaps, piece.from-pieces[i-1].to)
			}
			if i+1 < len(pieces) {
				gaps = append(gaps, pieces[i+1].from-piece.to)
			}
			if !m.confirms(f, stretch, gaps) {
				return false
			}
		}
	}
	return true
}

// confirms reports whether a stretch supports a fit, and clearly more than it supports the fit shifted by the length of
// a neighbouring standstill. gaps has those lengths.
func (m *matcher) confirms(f fit, stretch span, gaps []float64) bool {
	var otherwise float64
	for _, gap := range gaps {
		for _, shift := range []float64{-gap, gap} {
			moved := f
			moved.image += shift
			otherwise = max(otherwise, m.supportIn(moved, stretch).total())
		}
	}
	here := m.supportIn(f, stretch)
	return here.flaws >= 0 && here.total() >= otherwise+clearLead
}
