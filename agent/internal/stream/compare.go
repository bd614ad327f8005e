package stream

import (
	"cmp"
	"math"
	"slices"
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

// The kinds of flaw.
const (
	LocalFault = "local_fault"
	// LossOfArea grows by spreading too, and its grade is a limit of the user's.
	LossOfArea = "loss_of_area"
)

// changeSince says how f differs from what it was.
func (f *Flaw) changeSince(before *Flaw, growth float64) string {
	rank := func(f *Flaw) int { return slices.Index([]string{"minor", "moderate", "severe"}, f.Grade) }
	switch {
	case f.Peak >= before.Peak*(1+growth),
		f.Kind == LossOfArea && (f.Width >= before.Width*(1+growth) || rank(f) > rank(before)):
		return Grew
	case f.Clipped || f.Partial:
		return Unclear
	}
	return Same
}

// Inspection is what one run found, and where it looked.
type Inspection struct {
	Flaws []Flaw
	// Saw reports whether the run could have found all of such a flaw, in that place.
	Saw func(*Flaw) bool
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
func Compare(before, after Inspection, tolerance, growth float64) []Change {
	type pair struct {
		before, after *Flaw
		apart         float64
	}
	var pairs []pair
	for i, b := range before.Flaws {
		for j, a := range after.Flaws {
			if apart := math.Abs(a.Position - b.Position); a.Kind == b.Kind && a.Channel == b.Channel && apart <= max(tolerance, a.Width/2, b.Width/2) {
				pairs = append(pairs, pair{&before.Flaws[i], &after.Flaws[j], apart})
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
	alone := func(f *Flaw, other Inspection, seen, unseen string) string {
		if other.Saw(f) {
			return seen
		}
		return unseen
	}
	for i := range after.Flaws {
		if f := &after.Flaws[i]; !paired[f] {
			changes = append(changes, Change{Change: alone(f, before, New, NotBefore), After: f})
		}
	}
	for i := range before.Flaws {
		if f := &before.Flaws[i]; !paired[f] {
			changes = append(changes, Change{Change: alone(f, after, Gone, NotAgain), Before: f})
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Latest().Position, b.Latest().Position) })
	return changes
}
