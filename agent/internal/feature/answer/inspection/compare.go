package inspection

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// The ways in which a flaw can differ between two runs.
const (
	New       = "new"
	Grew      = "grew"
	Same      = "same"
	Unclear   = "of unknown size" // the later run did not measure all of it, or had less gain
	Gone      = "not found again"
	NotBefore = "not seen before" // the earlier run did not see the place
	NotAgain  = "not seen again"  // the later run did not
)

// The tolerance and growth of a comparison that names none.
const (
	UsualTolerance = 25
	UsualGrowth    = 0.2
)

// Noise moves the ends of a local fault, so it is wider only if it has gained both of these.
const (
	minWideningShare = 0.5
	minWideningMM    = 10
)

// Flaw is a finding that has a place and a size.
type Flaw struct {
	Kind    string `json:"kind"`
	Channel string `json:"channel"`
	// Position is aligned, and Recorded is where the flaw's own run has it.
	Position float64 `json:"position_mm"`
	Recorded float64 `json:"recorded_mm"`
	Width    float64 `json:"width_mm"`
	Peak     float64 `json:"peak"`
	Grade    string  `json:"grade"`
	// Either of these means that it may be larger than was measured.
	Clipped bool `json:"clipped"`
	Partial bool `json:"partial"`

	// gain is that of its run, against the reference's.
	gain float64
	// background is what a local fault stood out from, and was graded by.
	background float64
}

// changeSince says how f differs from what it was.
func (f *Flaw) changeSince(before *Flaw, growth float64) string {
	grew := f.Peak >= before.Peak*(1+growth)
	worse := findings.Grade(f.Grade).Rank() > findings.Grade(before.Grade).Rank()
	if f.Kind == string(findings.LossOfArea) {
		grew = grew || worse || f.Width >= before.Width*(1+growth)
	} else {
		wider := f.Width-before.Width >= max(minWideningMM, before.Width*max(growth, minWideningShare))
		// Noise alone can take a peak over the border between two grades.
		grew = grew || wider || worse && f.Peak >= before.Peak*(1+growth/2)
	}
	hiddenByGain := f.Peak/f.gain >= before.Peak/before.gain*(1+growth)
	switch {
	case grew, worse && hiddenByGain:
		return Grew
	case f.Clipped || f.Partial || hiddenByGain:
		return Unclear
	}
	return Same
}

// comparable returns a run's flaws, aligned and in order. Rough rope is compared
// like a flaw, since that is how dense damage shows.
func (r *Run) comparable(a Alignment) []*Flaw {
	var flaws []*Flaw
	add := func(place findings.Place, f Flaw) {
		f.Channel = place.Channel
		f.Position = roundTo(a.Apply(place.Position), 1000)
		f.Recorded = place.Position
		f.Width = place.Width
		f.gain = a.gain()
		flaws = append(flaws, &f)
	}
	for _, f := range r.Flaws {
		add(f.Place, Flaw{
			Kind:       string(f.Kind),
			Peak:       f.Peak,
			Grade:      string(f.Grade),
			Clipped:    f.Clipped,
			Partial:    f.Partial,
			background: f.Background,
		})
	}
	for _, f := range r.Rough {
		add(f.Place, Flaw{Kind: findings.TypeRough, Peak: f.Background, Grade: findings.TypeRough})
	}
	slices.SortStableFunc(flaws, byPosition)
	return flaws
}

func byPosition(a, b *Flaw) int { return cmp.Compare(a.Position, b.Position) }

// Change is one flaw in two runs.
type Change struct {
	Change string `json:"change"`
	Before *Flaw  `json:"before,omitempty"`
	After  *Flaw  `json:"after,omitempty"`
}

// Latest returns the flaw as it was last found.
func (c Change) Latest() *Flaw { return cmp.Or(c.After, c.Before) }

// Comparison is how a later run differs from an earlier one.
type Comparison struct {
	Earlier, Later *Run
	Alignment      Alignment
	// Changes are in order along the earlier run's axis.
	Changes []Change
}

// Compare pairs the flaws of two runs. A pair is of one kind and channel, and within
// tolerance or overlapping. It has grown if it has by the share growth.
func Compare(earlier, later *Run, a Alignment, tolerance, growth float64) Comparison {
	before := earlier.comparable(Alignment{})
	after := later.comparable(a)
	partners := pairFlaws(before, after, tolerance)
	earlierSight := newSight(earlier)
	laterSight := newSight(later)

	// A flaw is new, or gone, only where the other run looked.
	changes := []Change{}
	for _, f := range after {
		change := Change{Change: NotBefore, Before: partners[f], After: f}
		switch {
		case change.Before != nil:
			change.Change = f.changeSince(change.Before, growth)
		case earlierSight.saw(f, f.Position, a.marginAt(f.Position), a.measured()):
			change.Change = New
		}
		changes = append(changes, change)
	}
	for _, f := range before {
		switch {
		case partners[f] != nil:
		case laterSight.sawAligned(f, a):
			changes = append(changes, Change{Change: Gone, Before: f})
		default:
			changes = append(changes, Change{Change: NotAgain, Before: f})
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return byPosition(a.Latest(), b.Latest()) })
	return Comparison{Earlier: earlier, Later: later, Alignment: a, Changes: changes}
}

// Complete reports whether both runs are. Otherwise, finding no change says little.
func (c Comparison) Complete() bool { return c.Earlier.Complete() && c.Later.Complete() }

// Compared returns the length of rope that both runs searched on a live signal.
func (c Comparison) Compared() float64 {
	var unseen []Stretch
	extents := [2]span{}
	for i, r := range []*Run{c.Earlier, c.Later} {
		onAxis := func(travel span) span {
			s := r.positionsOf(travel)
			if r == c.Earlier {
				return s
			}
			return ordered(c.Alignment.Apply(s.from), c.Alignment.Apply(s.to))
		}
		extents[i] = onAxis(span{0, r.Measured()})
		for _, blind := range r.blind {
			unseen = append(unseen, Stretch{span: onAxis(blind.span)})
		}
	}
	slices.SortFunc(unseen, byTravel)
	return math.Round(totalLength(between(extents[0].within(extents[1]), merge(unseen))))
}

// Detail is what `rollcall stream compare --json` prints.
func (c Comparison) Detail() map[string]any {
	return map[string]any{
		"input":         c.Earlier.Input,
		"before":        c.Earlier.ID,
		"after":         c.Later.ID,
		"runs":          []map[string]any{c.Earlier.Entry(), c.Later.Entry()},
		"complete":      c.Complete(),
		"same_rope":     SameRope(c.Earlier.Run, c.Later.Run),
		"same_channels": slices.Equal(c.Earlier.Channels, c.Later.Channels),
		"alignment":     c.Alignment,
		"compared_mm":   c.Compared(),
		"flaws":         c.Changes,
	}
}

// pairingNeighbours is how many flaws on each side can be a flaw's partner, however wide the tolerance.
const pairingNeighbours = 8

// pairFlaws pairs the flaws of two sorted lists, the nearest first. It returns the partner of each that has one.
func pairFlaws(before, after []*Flaw, tolerance float64) map[*Flaw]*Flaw {
	type pair struct {
		a, b  *Flaw
		apart float64
	}
	var pairs []pair
	collect := func(flaws, others []*Flaw) {
		groups := groupFlaws(others)
		for _, f := range flaws {
			group := groups[f.class()]
			at := sort.Search(len(group), func(i int) bool { return group[i].Position >= f.Position })
			for _, other := range group[max(at-pairingNeighbours, 0):min(at+pairingNeighbours, len(group))] {
				if apart := math.Abs(f.Position - other.Position); apart <= max(tolerance, f.Width/2) {
					pairs = append(pairs, pair{f, other, apart})
				}
			}
		}
	}
	collect(before, after)
	collect(after, before)
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(a.apart, b.apart) })
	partners := map[*Flaw]*Flaw{}
	for _, p := range pairs {
		if partners[p.a] == nil && partners[p.b] == nil {
			partners[p.a] = p.b
			partners[p.b] = p.a
		}
	}
	return partners
}

// flawClass is what two flaws must share to be one.
type flawClass struct{ kind, channel string }

func (f *Flaw) class() flawClass { return flawClass{f.Kind, f.Channel} }

func groupFlaws(flaws []*Flaw) map[flawClass][]*Flaw {
	groups := map[flawClass][]*Flaw{}
	for _, f := range flaws {
		groups[f.class()] = append(groups[f.class()], f)
	}
	return groups
}
