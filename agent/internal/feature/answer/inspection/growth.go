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

	// place is the flaw that started the track. The flaws of the other runs are paired with it.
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

// DefaultReference returns the latest complete run of the same rope as an analyzed run, or else that run.
// A complete run is the better reference, since the others can only be aligned with rope that it has seen.
func DefaultReference(reader *store.Reader, runs []*store.Run, latest *store.Run) (*Run, error) {
	for _, stored := range slices.Backward(runs) {
		if !stored.Analyzed || stored.Length == 0 || !SameRope(stored, latest) {
			continue
		}
		run, err := Load(reader, stored)
		if err != nil {
			return nil, err
		}
		if run.Complete() {
			return run, nil
		}
	}
	return Load(reader, latest)
}

// LoadGrowth follows the flaws over the given runs, which are oldest first and include the reference. It skips the runs
// that are not analyzed, or are of another rope than the reference.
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
			identity := Alignment{Method: Given, Text: "Positions are on this run's axis."}
			aligned = append(aligned, AlignedRun{Run: reference, Alignment: identity})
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
		alignment := align(fixed, moving).withGain(fixed, moving)
		aligned = append(aligned, AlignedRun{Run: run, Alignment: alignment})
	}
	return trackFlaws(reference, aligned), nil
}

// trackFlaws makes a track of each flaw that any run has.
func trackFlaws(reference *Run, runs []AlignedRun) Growth {
	g := Growth{Reference: reference, Runs: runs, Flaws: []*Track{}}
	// The runs with the most reliable positions go first, since a track takes the position of its first flaw.
	var references, aligned, unaligned []int
	for i, r := range slices.Backward(runs) {
		switch {
		case r.Run == reference:
			references = append(references, i)
		case r.Alignment.Method != NotAligned:
			aligned = append(aligned, i)
		default:
			unaligned = append(unaligned, i)
		}
	}
	for _, i := range slices.Concat(references, aligned, unaligned) {
		g.addFlawsOf(i)
	}

	for i, r := range runs {
		again := newReinspection(r.Run, reference, r.Alignment)
		for _, t := range g.Flaws {
			sighting := &t.History[i]
			sighting.Run = r.ID
			switch {
			case sighting.Size != nil:
				sighting.State = Found
			case r.Searched() && again.surelySaw(t.place):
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
	flaws := run.alignedFlaws(run.Alignment)
	partners := pairFlaws(places, flaws, DefaultTolerance)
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

// change sums up a track, from its first sighting to its last. Every track has at least one that is Found.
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
		change = t.flaw(last).changeSince(t.flaw(first), DefaultGrowth)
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
