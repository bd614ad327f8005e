package inspection

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// Flaw is a finding that has a place and a size.
type Flaw struct {
	Kind     string  `json:"kind"`
	Channel  string  `json:"channel"`
	Position float64 `json:"position_mm"`
	Width    float64 `json:"width_mm"`
	Peak     float64 `json:"peak"`
	Grade    string  `json:"grade"`
	// Either of these means that it may be larger than was measured.
	Clipped bool `json:"clipped"`
	Partial bool `json:"partial"`
}

// changeSince says how f differs from what it was.
func (f *Flaw) changeSince(before *Flaw, growth float64) string {
	rank := func(f *Flaw) int { return slices.Index([]string{"minor", "moderate", "severe"}, f.Grade) }
	switch {
	case f.Peak >= before.Peak*(1+growth),
		f.Kind == string(findings.LossOfArea) && (f.Width >= before.Width*(1+growth) || rank(f) > rank(before)):
		return Grew
	case f.Clipped || f.Partial:
		return Unclear
	}
	return Same
}

// comparable returns a run's flaws, moved along the axis. Rough rope is compared
// like a flaw, since that is how dense damage shows.
func (r *Run) comparable(shift float64) []Flaw {
	var flaws []Flaw
	for _, f := range r.Flaws {
		flaws = append(flaws, Flaw{string(f.Kind), f.Channel, f.Position + shift, f.Width, f.Peak, string(f.Grade), f.Clipped, f.Partial})
	}
	for _, f := range r.Rough {
		flaws = append(flaws, Flaw{Kind: findings.TypeRough, Channel: f.Channel, Position: f.Position + shift, Width: f.Width, Peak: f.Background, Grade: findings.TypeRough})
	}
	return flaws
}

// The ways in which a flaw can differ between two runs.
const (
	New       = "new"
	Grew      = "grew"
	Same      = "same"
	Unclear   = "of unknown size" // the later run did not measure all of it
	Gone      = "not found again"
	NotBefore = "not seen before" // the earlier run did not see the place
	NotAgain  = "not seen again"  // the later run did not
)

// The tolerance and growth of a comparison that names none.
const (
	UsualTolerance = 25
	UsualGrowth    = 0.2
)

// Change is one flaw in two runs.
type Change struct {
	Change string `json:"change"`
	Before *Flaw  `json:"before,omitempty"`
	After  *Flaw  `json:"after,omitempty"`
}

// Latest returns the flaw as it was last found.
func (c Change) Latest() *Flaw { return cmp.Or(c.After, c.Before) }

// Compare pairs the flaws of two runs, nearest first, and lists them along the
// axis. A pair is of one kind and channel, and within tolerance or overlapping.
// It has grown if it has by the share growth.
func Compare(earlier, later *Run, shift, tolerance, growth float64) []Change {
	before, after := earlier.comparable(0), later.comparable(shift)
	type pair struct {
		before, after *Flaw
		apart         float64
	}
	var pairs []pair
	for i, b := range before {
		for j, a := range after {
			if apart := math.Abs(a.Position - b.Position); a.Kind == b.Kind && a.Channel == b.Channel && apart <= max(tolerance, a.Width/2, b.Width/2) {
				pairs = append(pairs, pair{&before[i], &after[j], apart})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(a.apart, b.apart) })
	changes, paired := []Change{}, map[*Flaw]bool{}
	for _, p := range pairs {
		if paired[p.before] || paired[p.after] {
			continue
		}
		paired[p.before], paired[p.after] = true, true
		changes = append(changes, Change{p.after.changeSince(p.before, growth), p.before, p.after})
	}
	// A flaw is new, or gone, only where the other run looked.
	alone := func(f *Flaw, other *Run, shift float64, seen, unseen string) string {
		kind := findings.Kind(f.Kind)
		if f.Kind == findings.TypeRough {
			kind = findings.LocalFault
		}
		if other.Saw(f.Channel, kind, f.Position-shift-f.Width/2, f.Position-shift+f.Width/2) {
			return seen
		}
		return unseen
	}
	for i := range after {
		if f := &after[i]; !paired[f] {
			changes = append(changes, Change{Change: alone(f, earlier, 0, New, NotBefore), After: f})
		}
	}
	for i := range before {
		if f := &before[i]; !paired[f] {
			changes = append(changes, Change{Change: alone(f, later, shift, Gone, NotAgain), Before: f})
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Latest().Position, b.Latest().Position) })
	return changes
}
