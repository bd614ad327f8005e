package inspection

import (
	"math"
	"slices"
	"sort"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// Runs that cannot be aligned are taken to differ by up to this offset and slip.
const (
	unalignedOffsetMM = 300
	unalignedSlip     = 0.01
)

// sight says where a run would have found a flaw. It goes by the findings and not by
// the samples, which retention removes.
type sight struct {
	run          *Run
	findingsLost bool
	blind        map[string][]span // by channel, filled when first asked for
}

func newSight(r *Run) *sight {
	return &sight{run: r, findingsLost: r.findingsLost(), blind: map[string][]span{}}
}

// live reports whether a channel was searched on a live signal over all of some travel.
func (s *sight) live(channel string, travel span) bool {
	if s.findingsLost || travel.from < 0 || travel.to > s.run.Measured() {
		return false
	}
	blind, ok := s.blind[channel]
	if !ok {
		blind = s.blindOn(channel)
		s.blind[channel] = blind
	}
	next := sort.Search(len(blind), func(i int) bool { return blind[i].to > travel.from })
	return next == len(blind) || blind[next].from >= travel.to
}

// fadeMM is how far a signal can have faded before a detector notices.
const fadeMM = 300

// blindOn returns the travel over which a channel may have missed a flaw.
func (s *sight) blindOn(channel string) []span {
	stretches := filter(s.run.blind, func(b Stretch) bool { return b.Channel == "" || b.Channel == channel })
	for i, b := range stretches {
		if b.Cause == Cause(findings.Weak) || b.Cause == Cause(findings.NoSignal) {
			stretches[i].span = span{b.from - fadeMM, b.to + fadeMM}
		}
	}
	slices.SortFunc(stretches, byTravel)
	return merge(stretches)
}

// saw reports whether the run would have found f at one of its own positions, give or take a margin.
func (s *sight) saw(f *Flaw, position, margin float64, aligned bool) bool {
	centre := s.run.travelTo(position)
	travel := span{centre - f.Width/2 - margin, centre + f.Width/2 + margin}
	if !aligned {
		// If the rope stood still on the way, the place was recorded further on.
		for _, standstill := range s.run.standstills {
			if standstill.from < travel.to {
				travel.to += standstill.to - standstill.from
			}
		}
	}
	return s.run.Sought(f.Channel, f.soughtAs()) && s.live(f.Channel, travel)
}

// sawAligned reports whether the run, laid along the reference's axis by a, would have found a flaw on that axis.
func (s *sight) sawAligned(f *Flaw, a Alignment) bool {
	return s.saw(f, a.recorded(f.Position), a.marginAt(f.Position), a.measured())
}

// secondLook is the sight of a run over the rope of another, the reference.
type secondLook struct {
	*sight
	reference *Run
	alignment Alignment
	// length is the rope's, and whole means that the run is complete for all of it.
	length float64
	whole  bool
}

func newSecondLook(run, reference *Run, a Alignment) *secondLook {
	length := reference.Length
	if length == 0 {
		length = max(run.Length, reference.liveEnd(), run.liveEnd())
	}
	// A run that was given a shorter length, or another start, is complete without having seen this rope.
	shared := run.positionsOf(span{0, run.Length}).within(reference.positionsOf(span{0, length}))
	whole := run.Complete() && shared.length() >= length*(1-run.Tolerance)
	return &secondLook{sight: newSight(run), reference: reference, alignment: a, length: length, whole: whole}
}

// surelySaw is like sawAligned. But where nothing aligns the runs, the run must have seen each place where the flaw can be.
func (s *secondLook) surelySaw(f *Flaw) bool {
	if s.alignment.Method != NotAligned {
		return s.sawAligned(f, s.alignment)
	}
	run := s.run
	reference := s.reference
	travel := reference.travelTo(f.Position)
	stoodBefore := len(reference.standstills) > 0 && reference.standstills[0].from < travel
	if reference.BeganMidPass() || stoodBefore {
		return s.whole && run.Sought(f.Channel, f.soughtAs())
	}
	if run.BeganMidPass() {
		return false
	}
	// The pass can have begun at either end, whatever its axis says.
	for _, position := range []float64{f.Position, run.positionAt(travel), run.positionAt(math.Abs(s.length - travel))} {
		margin := unalignedOffsetMM + unalignedSlip*math.Abs(run.travelTo(position))
		if !s.saw(f, position, margin, false) {
			return false
		}
	}
	return true
}

// BeganMidPass reports that the run's distances are not counted from an end of the rope.
func (r *Run) BeganMidPass() bool { return r.restarted() || r.Follows != nil }

// soughtAs returns the kind of search that finds f.
func (f *Flaw) soughtAs() findings.Kind {
	if f.Kind == findings.TypeRough {
		return findings.LocalFault
	}
	return findings.Kind(f.Kind)
}

// between returns the stretches of whole that lie outside some sorted gaps.
func between(whole span, gaps []span) []span {
	var pieces []span
	for _, gap := range gaps {
		if end := min(gap.from, whole.to); end > whole.from {
			pieces = append(pieces, span{whole.from, end})
		}
		whole.from = max(whole.from, gap.to)
	}
	if whole.to > whole.from {
		pieces = append(pieces, whole)
	}
	return pieces
}

// ordered returns the span between two ends, whichever is the lower.
func ordered(a, b float64) span { return span{min(a, b), max(a, b)} }

// positionsOf returns the positions that some travel covers.
func (r *Run) positionsOf(travel span) span {
	return ordered(r.positionAt(travel.from), r.positionAt(travel.to))
}

// within returns the part of s that lies in another span. Its length is not positive if there is none.
func (s span) within(other span) span { return span{max(s.from, other.from), min(s.to, other.to)} }

func (s span) length() float64 { return s.to - s.from }

func (s span) middle() float64 { return (s.from + s.to) / 2 }
