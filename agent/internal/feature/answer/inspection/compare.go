package inspection

import (
	"cmp"
	"math"
	"slices"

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

// The defaults of [Compare]. The tolerance is in millimetres, and the growth is a share.
const (
	DefaultTolerance = 25
	DefaultGrowth    = 0.2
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

	// gain is the gain of the flaw's run, relative to the reference run.
	gain float64
	// background is what a local fault stood out from, and was graded by.
	background float64
}

// changeSince says how f differs from what it was. A peak has grown if it has risen by the share growth.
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

	// A sensor with less gain shows a flaw that has grown with its old peak.
	hiddenByGain := f.Peak/f.gain >= before.Peak/before.gain*(1+growth)
	switch {
	case grew, worse && hiddenByGain:
		return Grew
	case f.Clipped || f.Partial || hiddenByGain:
		return Unclear
	}
	return Same
}

// alignedFlaws returns a run's flaws, aligned and in order. Rough rope is compared
// like a flaw, since that is how dense damage shows.
func (r *Run) alignedFlaws(a Alignment) []*Flaw {
	var flaws []*Flaw
	add := func(place findings.Place, f Flaw) {
		f.Channel = place.Channel
		f.Position = roundTo(a.Apply(place.Position), micrometresPerMM)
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

// Compare pairs the flaws of two runs. Two flaws are a pair if they have the same kind and channel, and lie
// within tolerance of each other or overlap. A flaw has grown if it is larger by the share growth.
func Compare(earlier, later *Run, a Alignment, tolerance, growth float64) Comparison {
	before := earlier.alignedFlaws(Alignment{})
	after := later.alignedFlaws(a)
	partners := pairFlaws(before, after, tolerance)
	earlierVisibility := newVisibility(earlier)
	laterVisibility := newVisibility(later)

	// A flaw is new, or gone, only if the other run inspected its position.
	changes := []Change{}
	for _, f := range after {
		change := Change{Change: NotBefore, Before: partners[f], After: f}
		switch {
		case change.Before != nil:
			change.Change = f.changeSince(change.Before, growth)
		case earlierVisibility.saw(f, f.Position, a.marginAt(f.Position), a.measured()):
			change.Change = New
		}
		changes = append(changes, change)
	}
	for _, f := range before {
		switch {
		case partners[f] != nil:
		case laterVisibility.sawAligned(f, a):
			changes = append(changes, Change{Change: Gone, Before: f})
		default:
			changes = append(changes, Change{Change: NotAgain, Before: f})
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return byPosition(a.Latest(), b.Latest()) })
	return Comparison{Earlier: earlier, Later: later, Alignment: a, Changes: changes}
}

// Complete reports whether both runs are complete. Otherwise, finding no change says little.
func (c Comparison) Complete() bool { return c.Earlier.Complete() && c.Later.Complete() }

// Compared returns the length of rope that both runs searched on a live signal.
func (c Comparison) Compared() float64 {
	aligned := func(travel span) span {
		positions := c.Later.axis.positionsOf(travel)
		return spanBetween(c.Alignment.Apply(positions.from), c.Alignment.Apply(positions.to))
	}
	earlierExtent := c.Earlier.axis.positionsOf(span{from: 0, to: c.Earlier.Measured()})
	laterExtent := aligned(span{from: 0, to: c.Later.Measured()})

	var unseen []Stretch
	for _, blind := range c.Earlier.coverage.blind {
		unseen = append(unseen, Stretch{span: c.Earlier.axis.positionsOf(blind.span)})
	}
	for _, blind := range c.Later.coverage.blind {
		unseen = append(unseen, Stretch{span: aligned(blind.span)})
	}
	slices.SortFunc(unseen, byTravel)

	seenByBoth := subtractSpans(earlierExtent.within(laterExtent), mergeStretches(unseen))
	return math.Round(totalLength(seenByBoth))
}

// NeedsAttention reports whether a flaw is new or has grown, or the later run fell short of being complete.
func (c Comparison) NeedsAttention() bool {
	for _, change := range c.Changes {
		if change.Change == New || change.Change == Grew || change.Change == NotBefore {
			return true
		}
	}
	// If the rope's length is not known, no run is complete, and every comparison would need attention.
	return c.Later.Length > 0 && !c.Later.Complete()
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
