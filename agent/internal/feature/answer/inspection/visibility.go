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

// visibility says where a run would have found a flaw. It goes by the findings and not by
// the samples, which retention removes.
type visibility struct {
	run          *Run
	findingsLost bool
	blind        map[string][]span // by channel, filled when first asked for
}

func newVisibility(r *Run) *visibility {
	return &visibility{run: r, findingsLost: r.findingsLost(), blind: map[string][]span{}}
}

// live reports whether a channel was searched on a live signal over all of some travel.
func (v *visibility) live(channel string, travel span) bool {
	if v.findingsLost || travel.from < 0 || travel.to > v.run.Measured() {
		return false
	}
	blind, ok := v.blind[channel]
	if !ok {
		blind = v.blindOn(channel)
		v.blind[channel] = blind
	}
	next := sort.Search(len(blind), func(i int) bool { return blind[i].to > travel.from })
	return next == len(blind) || blind[next].from >= travel.to
}

// fadeMM is how far a signal can have faded before a detector notices.
const fadeMM = 300

// blindOn returns the travel over which a flaw may have gone undetected on a channel.
func (v *visibility) blindOn(channel string) []span {
	stretches := filterStretches(v.run.coverage.blind, func(b Stretch) bool { return b.appliesTo(channel) })
	for i, b := range stretches {
		if b.Cause == Cause(findings.Weak) || b.Cause == Cause(findings.NoSignal) {
			stretches[i].span = span{from: b.from - fadeMM, to: b.to + fadeMM}
		}
	}
	slices.SortFunc(stretches, byTravel)
	return mergeStretches(stretches)
}

// saw reports whether the run would have found f at one of its own positions, give or take a margin.
func (v *visibility) saw(f *Flaw, position, margin float64, aligned bool) bool {
	centre := v.run.axis.travelTo(position)
	travel := span{from: centre - f.Width/2 - margin, to: centre + f.Width/2 + margin}
	if !aligned {
		// If the rope stood still on the way, the place was recorded further on.
		for _, standstill := range v.run.coverage.standstills {
			if standstill.from < travel.to {
				travel.to += standstill.to - standstill.from
			}
		}
	}
	return v.run.Summaries.sought(f.Channel, f.soughtAs()) && v.live(f.Channel, travel)
}

// sawAligned reports whether the run, laid along the reference's axis by a,
// would have found a flaw on that axis.
func (v *visibility) sawAligned(f *Flaw, a Alignment) bool {
	return v.saw(f, a.recorded(f.Position), a.marginAt(f.Position), a.measured())
}

// reinspection is the visibility of a run over the rope of another, the reference.
type reinspection struct {
	*visibility
	reference *Run
	alignment Alignment
	// length is the rope's, and whole means that the run is complete for all of it.
	length float64
	whole  bool
}

func newReinspection(run, reference *Run, a Alignment) *reinspection {
	length := reference.Length
	if length == 0 {
		length = max(run.Length, reference.coverage.liveEnd(), run.coverage.liveEnd())
	}
	// A run that was given a shorter length, or another start, is complete without having seen this rope.
	rope := reference.axis.positionsOf(span{from: 0, to: length})
	shared := run.axis.positionsOf(span{from: 0, to: run.Length}).within(rope)
	whole := run.Complete() && shared.length() >= length*(1-run.Tolerance)
	return &reinspection{
		visibility: newVisibility(run),
		reference:  reference,
		alignment:  a,
		length:     length,
		whole:      whole,
	}
}

// surelySaw is like sawAligned. But where nothing aligns the runs,
// the run must have seen each place where the flaw can be.
func (r *reinspection) surelySaw(f *Flaw) bool {
	if r.alignment.Method != NotAligned {
		return r.sawAligned(f, r.alignment)
	}
	run := r.run
	reference := r.reference
	travel := reference.axis.travelTo(f.Position)
	stoodBefore := len(reference.coverage.standstills) > 0 && reference.coverage.standstills[0].from < travel
	// If the flaw's place on the rope is not known, only a run over the whole rope has seen it.
	if reference.BeganMidPass() || stoodBefore {
		return r.whole && run.Summaries.sought(f.Channel, f.soughtAs())
	}
	if run.BeganMidPass() {
		return false
	}

	// The pass can have begun at either end, whatever its axis says.
	fromStart := run.axis.positionAt(travel)
	fromEnd := run.axis.positionAt(math.Abs(r.length - travel))
	for _, position := range []float64{f.Position, fromStart, fromEnd} {
		margin := unalignedOffsetMM + unalignedSlip*math.Abs(run.axis.travelTo(position))
		if !r.saw(f, position, margin, false) {
			return false
		}
	}
	return true
}

// soughtAs returns the kind of search that finds f.
func (f *Flaw) soughtAs() findings.Kind {
	if f.Kind == findings.TypeRough {
		return findings.LocalFault
	}
	return findings.Kind(f.Kind)
}
