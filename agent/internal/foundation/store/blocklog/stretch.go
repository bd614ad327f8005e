package blocklog

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Stretch is the samples from First up to but not including End.
type Stretch struct{ First, End int64 }

// stretchFrom returns all the samples from one on.
func stretchFrom(first int64) Stretch { return Stretch{First: first, End: math.MaxInt64} }

// namedStretch returns the samples that an event names. A hole of unknown length names
// none, and neither does a plugin's finding of the same type that lacks the fields.
func namedStretch(e *sdk.Event) (Stretch, bool) {
	first := e.Fields["first_sample"]
	samples := e.Fields["samples"]
	if first.Type() != sdk.Int || samples.Type() != sdk.Int {
		return Stretch{}, false
	}
	return Stretch{First: first.Int(), End: first.Int() + samples.Int()}, true //nolint:forbidigo // its type is checked above
}

// uncovered returns, in order, the parts of a stretch that are neither stored nor named by an event.
func uncovered(within Stretch, stored []Stretch, events []*sdk.Event) []Stretch {
	covered := slices.Clone(stored)
	for _, event := range events {
		if stretch, ok := namedStretch(event); ok {
			covered = append(covered, stretch)
		}
	}
	slices.SortFunc(covered, func(a, b Stretch) int { return cmp.Compare(a.First, b.First) })
	covered = append(covered, Stretch{First: within.End, End: within.End})

	var parts []Stretch
	next := within.First
	for _, stretch := range covered {
		if end := min(stretch.First, within.End); end > next {
			parts = append(parts, Stretch{First: next, End: end})
		}
		next = max(next, stretch.End)
	}
	return parts
}
