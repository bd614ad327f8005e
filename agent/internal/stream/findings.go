package stream

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The findings that commands, pages and alerts know.
const (
	EventFlaw       = "flaw"
	EventRough      = "rough"
	EventUnsearched = "unsearched"
	EventSummary    = "summary"
)

// Findings are the events of a run that have a place, and the summaries of its analyses.
type Findings struct{ Flaws, Holes, Rough, Unsearched, Summaries []*sdk.Event }

// FindingsOf reads them from the store.
func FindingsOf(reader *store.Reader, run *store.Run) (f Findings, err error) {
	// First, so that an analysis which ends meanwhile is not taken for whole without its last flaws.
	if f.Summaries, err = reader.Events(run, EventSummary); err != nil {
		return f, err
	}
	for eventType, into := range map[string]*[]*sdk.Event{EventFlaw: &f.Flaws, EventHole: &f.Holes, EventRough: &f.Rough, EventUnsearched: &f.Unsearched} {
		if *into, err = reader.Events(run, eventType); err != nil {
			return f, err
		}
	}
	return f, nil
}

// Sought reports whether an analysis looked for a kind of flaw on a channel or, with "", for any.
// Where no summary names its channels, it takes them all to have been searched.
func (f Findings) Sought(channel, kind string) bool {
	named := false
	for _, e := range f.Summaries {
		for field, channels := range e.Fields {
			listed, lists := strings.CutSuffix(field, "_channels")
			if named = named || lists; lists && cmp.Or(kind, listed) == listed && slices.Contains(strings.Split(channels.String(), ","), channel) {
				return true
			}
		}
	}
	return !named
}

// FlawsOf lists findings that have a place, along the axis.
func FlawsOf(events []*sdk.Event, shift float64) (flaws []Flaw) {
	for _, e := range events {
		f := e.Fields
		flaws = append(flaws, Flaw{
			Kind: cmp.Or(f["flaw_kind"].String(), e.Type), Channel: f["channel"].String(), Position: f["position_mm"].Float() + shift, Width: f["width_mm"].Float(),
			Peak: cmp.Or(f["peak"], f["background"], sdk.FloatValue(0)).Float(), Grade: cmp.Or(f["grade"].String(), e.Type),
			Clipped: f["clipped"] == sdk.BoolValue(true), Partial: f["partial"] == sdk.BoolValue(true),
		})
	}
	slices.SortStableFunc(flaws, func(a, b Flaw) int { return cmp.Compare(a.Position, b.Position) })
	return flaws
}

// Along returns the inspection of a run. It goes by the events and not by the blocks,
// which retention removes. Rough rope is compared like a flaw, since that is how dense damage shows.
func (f Findings) Along(run *store.Run, shift float64) Inspection {
	blind := FlawsOf(slices.Concat(f.Rough, f.Unsearched), shift)
	return Inspection{Flaws: FlawsOf(slices.Concat(f.Flaws, f.Rough), shift), Saw: func(flaw *Flaw) bool {
		kind := flaw.Kind
		if kind == EventRough {
			kind = LocalFault
		}
		from, to := flaw.Position-flaw.Width/2, flaw.Position+flaw.Width/2
		place := SamplesBetween(run.Axis, from-shift, to-shift)
		return f.Sought(flaw.Channel, kind) && place.First >= 0 && place.End <= run.Extent && !slices.ContainsFunc(f.Holes, func(e *sdk.Event) bool {
			first, samples := e.Fields["first_sample"].Float(), e.Fields["samples"].Float()
			return first < float64(place.End) && first+samples > float64(place.First)
		}) && !slices.ContainsFunc(blind, func(b Flaw) bool { return b.Position-b.Width/2 < to && b.Position+b.Width/2 > from })
	}}
}

// SamplesBetween returns the samples at two places on an axis and between them.
func SamplesBetween(axis sdk.Axis, from, to float64) store.Stretch {
	const far, slack = 1 << 60, 1e-6 // slack is for the rounding of the division
	a, b := (from-axis.Start)/axis.Step, (to-axis.Start)/axis.Step
	return store.Stretch{First: int64(math.Ceil(min(far, max(-far, min(a, b)-slack)))), End: int64(math.Floor(max(-far, min(far, max(a, b)+slack)))) + 1}
}
