package inspection

import (
	"context"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// The states of a flaw in one run.
const (
	Found    = "found"
	NotFound = "not found" // the run searched the place
	NotSeen  = "not seen"  // it did not
)

// Growth follows the flaws of a rope over its runs.
type Growth struct {
	// Reference is the run on whose axis the positions are.
	Reference *Run
	// Runs are oldest first.
	Runs []AlignedRun
	// Flaws are in order along the axis.
	Flaws []*Track
}

// AlignedRun is a run, and how it is laid along the reference's axis.
type AlignedRun struct {
	*Run
	Alignment Alignment
}

// Track is one flaw over all runs.
type Track struct {
	Kind     string  `json:"kind"`
	Channel  string  `json:"channel"`
	Position float64 `json:"position_mm"`
	Change   string  `json:"change"`
	// History has an entry for each run.
	History []Sighting `json:"history"`

	// place is where the flaw is looked for.
	place *Flaw
}

// Sighting is what one run says of a flaw. It has a size only if it was found.
type Sighting struct {
	Run   string `json:"run"`
	State string `json:"state"`
	*Size
}

// Size is a flaw as one run measured it.
type Size struct {
	Peak    float64 `json:"peak"`
	Width   float64 `json:"width_mm"`
	Grade   string  `json:"grade"`
	Clipped bool    `json:"clipped"`
	Partial bool    `json:"partial"`

	gain float64
}

// LoadGrowth follows the flaws over those of some runs, oldest first, that are analyzed
// and of the same rope as the reference. The reference must be one of them.
func LoadGrowth(ctx context.Context, reader *store.Reader, runs []*store.Run, reference *Run) (Growth, error) {
	fixed, err := loadProfile(reader, reference)
	if err != nil {
		return Growth{}, err
	}
	var aligned []AlignedRun
	for _, stored := range runs {
		if err := ctx.Err(); err != nil {
			return Growth{}, err
		}
		if !SameRope(stored, reference.Run) {
			continue
		}
		if stored.ID == reference.ID {
			aligned = append(aligned, AlignedRun{reference, Alignment{Method: Given, Text: "Positions are on this run's axis."}})
			continue
		}
		if !stored.Analyzed {
			continue
		}
		run, err := Load(reader, stored)
		if err != nil {
			return Growth{}, err
		}
		moving, err := loadProfile(reader, run)
		if err != nil {
			return Growth{}, err
		}
		aligned = append(aligned, AlignedRun{run, align(fixed, moving).withGain(fixed, moving)})
	}
	return follow(reference, aligned), nil
}

// follow makes a track of each flaw that any run has.
func follow(reference *Run, runs []AlignedRun) Growth {
	g := Growth{Reference: reference, Runs: runs, Flaws: []*Track{}}
	// The runs whose positions are surest go first, so that they place the tracks.
	var own, aligned, unaligned []int
	for i, r := range slices.Backward(runs) {
		switch {
		case r.Run == reference:
			own = append(own, i)
		case r.Alignment.Method != NotAligned:
			aligned = append(aligned, i)
		default:
			unaligned = append(unaligned, i)
		}
	}
	for _, i := range slices.Concat(own, aligned, unaligned) {
		g.addFlawsOf(i)
	}

	for i, r := range runs {
		look := newSecondLook(r.Run, reference, r.Alignment)
		for _, t := range g.Flaws {
			sighting := &t.History[i]
			sighting.Run = r.ID
			switch {
			case sighting.Size != nil:
				sighting.State = Found
			case r.Searched() && look.surelySaw(t.place):
				sighting.State = NotFound
			default:
				sighting.State = NotSeen
			}
		}
	}
	for _, t := range g.Flaws {
		t.Change = t.change()
	}
	return g
}

// addFlawsOf enters the flaws of the run with this index in the tracks at their places, or in new ones.
func (g *Growth) addFlawsOf(index int) {
	var places []*Flaw
	tracks := map[*Flaw]*Track{}
	for _, t := range g.Flaws {
		places = append(places, t.place)
		tracks[t.place] = t
	}
	run := g.Runs[index]
	flaws := run.comparable(run.Alignment)
	partners := pairFlaws(places, flaws, UsualTolerance)
	for _, f := range flaws {
		t := tracks[partners[f]]
		if t == nil {
			t = &Track{
				Kind:     f.Kind,
				Channel:  f.Channel,
				Position: f.Position,
				History:  make([]Sighting, len(g.Runs)),
				place:    f,
			}
			g.Flaws = append(g.Flaws, t)
		}
		t.History[index].Size = &Size{
			Peak:    f.Peak,
			Width:   f.Width,
			Grade:   f.Grade,
			Clipped: f.Clipped,
			Partial: f.Partial,
			gain:    f.gain,
		}
	}
	slices.SortStableFunc(g.Flaws, func(a, b *Track) int { return byPosition(a.place, b.place) })
}

// change sums up a track, from its first sighting to its last.
func (t *Track) change() string {
	first := slices.IndexFunc(t.History, func(s Sighting) bool { return s.State == Found })
	last := first
	for i, s := range t.History {
		if s.State == Found {
			last = i
		}
	}
	change := Same
	if last > first {
		change = t.flaw(last).changeSince(t.flaw(first), UsualGrowth)
	}
	searched := func(s Sighting) bool { return s.State == NotFound }
	switch {
	case change == Grew:
		return Grew
	case slices.ContainsFunc(t.History[last:], searched):
		return Gone
	case slices.ContainsFunc(t.History[:first], searched):
		return New
	case last < len(t.History)-1:
		return NotAgain
	case last == first:
		return NotBefore
	}
	return change
}

func (t *Track) flaw(index int) *Flaw {
	s := t.History[index]
	return &Flaw{
		Kind:    t.Kind,
		Peak:    s.Peak,
		Width:   s.Width,
		Grade:   s.Grade,
		Clipped: s.Clipped,
		Partial: s.Partial,
		gain:    s.gain,
	}
}

// Rope returns the tag that names the run's rope, if it has one.
func (r *Run) Rope() string { return r.Tags[ropeTag] }

// Detail is what `rollcall stream growth --json` prints.
func (g Growth) Detail() map[string]any {
	runs := []map[string]any{}
	for _, r := range g.Runs {
		entry := r.Entry()
		entry["alignment"] = r.Alignment
		runs = append(runs, entry)
	}
	return map[string]any{
		"input": g.Reference.Input,
		"rope":  g.Reference.Rope(),
		"run":   g.Reference.ID,
		"runs":  runs,
		"flaws": g.Flaws,
	}
}
