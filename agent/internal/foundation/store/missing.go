package store

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// EventHole tells of samples that were not seen.
const EventHole = "hole"

// namedStretch returns the samples that an event names. A hole of unknown length names
// none, and neither does a plugin's finding of the same type that lacks the fields.
func namedStretch(e *sdk.Event) (s Stretch, ok bool) {
	first := e.Fields["first_sample"]
	samples := e.Fields["samples"]
	if first.Type() != sdk.Int || samples.Type() != sdk.Int {
		return Stretch{}, false
	}
	return Stretch{first.Int(), first.Int() + samples.Int()}, true //nolint:forbidigo // its type is checked above
}

// uncovered returns, in order, the parts of a stretch that are neither stored nor named by an event.
func uncovered(within Stretch, stored []Stretch, events []*sdk.Event) (parts []Stretch) {
	known := slices.Clone(stored)
	for _, e := range events {
		if s, ok := namedStretch(e); ok {
			known = append(known, s)
		}
	}
	slices.SortFunc(known, Stretch.compare)
	next := within.First
	for _, s := range append(known, Stretch{within.End, within.End}) {
		if end := min(s.First, within.End); end > next {
			parts = append(parts, Stretch{next, end})
		}
		next = max(next, s.End)
	}
	return parts
}

// Missing returns, in order, the parts of a stretch of a run that were recorded
// and that the store has since removed or lost.
func (r *Reader) Missing(run *Run, within Stretch) ([]Stretch, error) {
	stored, err := r.Stretches(run)
	if err != nil {
		return nil, err
	}
	holes, err := r.Events(run, EventHole)
	if err != nil {
		return nil, err
	}
	// A hole is recorded after the blocks that follow it, so beyond the saved extent
	// of an open run only a beginning that is gone can be told from a hole.
	known := run.Extent
	if len(stored) > 0 && r.LacksBeginning(run) {
		known = max(known, stored[0].First)
	}
	return uncovered(Stretch{max(within.First, 0), min(within.End, known)}, stored, holes), nil
}

// LacksBeginning reports whether the segment in which a run began is gone.
func (r *Reader) LacksBeginning(run *Run) bool {
	return !slices.ContainsFunc(r.entries(Blocks), func(e entry) bool { return e.ID == run.Start.Segment })
}
