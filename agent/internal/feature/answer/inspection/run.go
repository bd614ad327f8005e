// Package inspection says what the runs of a rope show: whether a run is complete,
// which rope it did not inspect, and how its flaws differ from those of other runs.
// It is the only part of the core that knows what a stream's samples measure.
//
// Two measures of distance are used. A position is a place on the run's axis, as
// users see it. Travel is how far the pass has come from its start, so it rises
// even on a run backwards.
//
// Start with [Evaluate], which turns the stored [Record] of a run into a [Run]. It finds
// the blind stretches (coverage.go) and the doubts that decide whether the run is complete
// (doubts.go). [Align] lays one run along another, [Compare] pairs their flaws, and
// [LoadGrowth] follows the flaws over many runs. [Reviewer] and [Arbiter] bring these
// results to the analysis of a stream and to the alerts.
package inspection

import (
	"cmp"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// Run is a run with its findings, and what follows from them.
type Run struct {
	Record
	// Samples counts those that the store still has.
	Samples int64
	// Flaws, Rough and Unsearched are in the order of their positions.
	Flaws      []findings.Flaw
	Rough      []findings.Rough
	Unsearched []findings.Unsearched
	Summaries  Summaries
	Holes      []Hole
	// Failures say why analyzers gave up.
	Failures []string
	// SevereIn is an earlier run of the rope that had a severe flaw, if this one is complete and has none.
	SevereIn string

	// Uninspected is all the rope on which the run could have overlooked a flaw, in the order of the pass.
	Uninspected []Stretch
	// Doubts are the reasons to doubt the run. Those that make it incomplete come first.
	Doubts []Doubt

	axis     travelAxis
	coverage *coverage
}

// Load reads a run from the store and evaluates it.
func Load(reader *store.Reader, run *store.Run) (*Run, error) {
	record, err := loadRecord(reader, run)
	if err != nil {
		return nil, err
	}
	return Evaluate(record), nil
}

// Evaluate works out what a run shows. It does no I/O.
func Evaluate(record Record) *Run {
	r := &Run{Record: record, axis: travelAxis{start: record.Axis.Start, step: record.Axis.Step}}
	r.Run = new(*record.Run)
	for _, stored := range r.Stored {
		r.Samples += stored.End - stored.First
		// Until a run has ended, its saved extent can be behind its blocks.
		r.Extent = max(r.Extent, stored.End)
	}

	for _, e := range r.Events {
		r.addEvent(e)
	}
	slices.SortStableFunc(r.Flaws, func(a, b findings.Flaw) int { return comparePlaces(a.Place, b.Place) })
	slices.SortStableFunc(r.Rough, func(a, b findings.Rough) int { return comparePlaces(a.Place, b.Place) })
	slices.SortStableFunc(r.Unsearched, func(a, b findings.Unsearched) int { return comparePlaces(a.Place, b.Place) })

	r.coverage = newCoverage(r)
	r.Uninspected = r.findUninspected()
	r.Doubts = findDoubts(r)
	return r
}

func comparePlaces(a, b findings.Place) int { return cmp.Compare(a.Position, b.Position) }

func (r *Run) addEvent(e *sdk.Event) {
	switch e.Type {
	case findings.TypeFlaw:
		r.Flaws = append(r.Flaws, findings.ParseFlaw(e.Fields))
	case findings.TypeRough:
		r.Rough = append(r.Rough, findings.ParseRough(e.Fields))
	case findings.TypeUnsearched:
		r.Unsearched = append(r.Unsearched, findings.ParseUnsearched(e.Fields))
	case findings.TypeSummary:
		r.Summaries = append(r.Summaries, findings.ParseSummary(e.Fields))
	case stream.EventHole:
		r.Holes = append(r.Holes, parseHole(e))
	case stream.EventFailure:
		r.Failures = append(r.Failures, e.Fields["reason"].String())
	case EventVerdict:
		r.SevereIn = e.Fields[severeInField].String()
	}
}

// Measured returns the run's length, with its holes.
func (r *Run) Measured() float64 { return r.axis.travelAt(r.Extent) }

// Searched reports whether the analysis came to its end. Only then has a run with no flaws been searched for any.
func (r *Run) Searched() bool { return r.Analyzed && len(r.Summaries) > 0 && len(r.Failures) == 0 }

// Coverage is the share of the run that every analysis searched.
func (r *Run) Coverage() float64 {
	share := 1.0
	for _, s := range r.Summaries {
		share = min(share, s.Coverage)
	}
	return share
}

// samplesUnsearched reports whether samples had left the store before an analysis came to them.
func (r *Run) samplesUnsearched() bool {
	return slices.ContainsFunc(r.Summaries.withChannels(), func(s findings.Summary) bool {
		return s.SignalChecked && s.Samples < r.Extent-r.Lost
	})
}

// findingsLost reports whether the store has fewer of the run's events than were made.
func (r *Run) findingsLost() bool {
	var flaws, stretches, lost int64
	for _, s := range r.Summaries.withChannels() {
		flaws += s.Flaws
		stretches += s.Stretches
	}
	for _, hole := range r.Holes {
		lost += hole.Samples
	}
	return int64(len(r.Flaws)) < flaws || int64(len(r.Rough)+len(r.Unsearched)) < stretches || lost < r.Lost
}

// Complete reports whether the whole of the rope was searched on a live signal.
// Only then does a run with no flaws say that the rope has none.
func (r *Run) Complete() bool {
	return !slices.ContainsFunc(r.Doubts, func(d Doubt) bool { return d.Blocks })
}

// Notes returns the doubts in words.
func (r *Run) Notes() []string {
	notes := []string{}
	for _, d := range r.Doubts {
		notes = append(notes, d.Note)
	}
	return notes
}

func (r *Run) doubtKinds() []string {
	kinds := []string{}
	for _, d := range r.Doubts {
		kinds = append(kinds, d.Kind)
	}
	return kinds
}

// Inspected returns how much of the rope was searched on a live signal, on every searched channel.
func (r *Run) Inspected() float64 {
	if !r.Searched() {
		return 0
	}
	return r.coverage.liveLength()
}

// IfStood returns the length of the possible standstills before a position, and where that position is on the rope if
// they were real standstills.
func (r *Run) IfStood(position float64) (standing, truePosition float64) {
	travel := r.axis.travelTo(position)
	standing = r.coverage.standingBefore(travel)
	return roundToMicrometre(standing), r.axis.positionAt(travel - standing)
}

// HaltPositions returns where the sensor fell silent and the pass went on afterwards.
func (r *Run) HaltPositions() []float64 {
	var positions []float64
	for _, sample := range r.Halts {
		if sample < r.Extent {
			positions = append(positions, r.Axis.Position(sample))
		}
	}
	return positions
}

// Distance prints a distance on the run's axis, with its unit. A rope's is in metres, to a millimetre.
func (r *Run) Distance(d float64) string {
	if r.Axis.Unit != "mm" {
		return humanize.Commaf(d) + " " + r.Axis.Unit
	}
	return metres(d)
}
