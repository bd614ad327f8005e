// Package inspection says what the runs of a rope show: whether a run is complete,
// which rope it did not inspect, and how its flaws differ from those of other runs.
// It is the only part of the core that knows what a stream's samples measure.
//
// Two measures of distance are used. A position is a place on the run's axis, as
// users see it. Travel is how far the pass has come from its start, so it rises
// even on a run backwards.
package inspection

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// ropeTag is the tag that tells apart the ropes that one input inspects.
const ropeTag = "rope"

// restartsCounter is the counter of a run that may have begun in mid-pass.
const restartsCounter = "restarts"

// SameRope reports whether two runs are of one rope.
func SameRope(a, b *store.Run) bool {
	return a.Input == b.Input && a.Tags[ropeTag] == b.Tags[ropeTag]
}

// Record is what the store holds of a run.
type Record struct {
	*store.Run
	// Events are those of the types that are judged.
	Events []*sdk.Event
	Halts  []int64
	// Stored is the samples that the store still has.
	Stored []store.Stretch
	// Follows is an interrupted run with another axis, whose numbering this one goes on from.
	Follows *store.Run
	// Sequel is the run that recorded more of the same pass after this one had ended.
	Sequel *Sequel
}

// Sequel is a run that goes on where another ended.
type Sequel struct {
	ID    string
	Flaws []findings.Flaw
}

// Run is a run with its findings, and what follows from them.
type Run struct {
	Record
	// Samples counts those that the store still has.
	Samples int64
	// Flaws, Rough and Unsearched are in the order of their positions.
	Flaws      []findings.Flaw
	Rough      []findings.Rough
	Unsearched []findings.Unsearched
	Summaries  []findings.Summary
	Holes      []Hole
	// Failures say why analyzers gave up.
	Failures []string
	// SevereIn is an earlier run of the rope that had a severe flaw, if this one is complete and has none.
	SevereIn string

	// Uninspected is all the rope for which the run does not vouch, in the order of the pass.
	Uninspected []Stretch
	// Doubts are the reasons to doubt the run. Those that make it incomplete come first.
	Doubts []Doubt

	// blind is where the run would have missed a flaw. Unlike Uninspected, it
	// includes what was recorded after the end of the rope.
	blind []Stretch
	// standstills are where the rope may have stood while the sensor went on sending.
	standstills []span
}

// Hole is samples that were not seen. With no Samples, its length is not known.
type Hole struct {
	First, Samples int64
	Reason         string
}

// judgedTypes has the summary first, so that an analysis which ends while a run is
// being read is not taken for whole without its last findings.
var judgedTypes = []string{
	findings.TypeSummary, findings.TypeFlaw, findings.TypeRough, findings.TypeUnsearched, stream.EventHole, stream.EventFailure, EventVerdict,
}

// Load reads a run from the store and judges it.
func Load(reader *store.Reader, run *store.Run) (*Run, error) {
	record, err := loadRecord(reader, run)
	if err != nil {
		return nil, err
	}
	return Judge(record), nil
}

func loadRecord(reader *store.Reader, run *store.Run) (record Record, err error) {
	record.Run = run
	record.Stored, err = reader.Stretches(run)
	if err != nil {
		return record, err
	}
	record.Halts, err = stream.Halts(reader, run)
	if err != nil {
		return record, err
	}
	for _, eventType := range judgedTypes {
		events, err := reader.Events(run, eventType)
		if err != nil {
			return record, err
		}
		record.Events = append(record.Events, events...)
	}
	record.Sequel, err = loadSequel(reader, run)
	if err != nil {
		return record, err
	}
	holes := record.eventsOf(stream.EventHole)
	if len(holes) == 0 || parseHole(holes[0]).First != 0 {
		return record, nil
	}
	runs, err := reader.Runs()
	record.Follows = brokenOff(runs, run, parseHole(holes[0]).Samples)
	return record, err
}

// loadSequel returns the next run, if it begins with a hole as long as the whole of this one.
func loadSequel(reader *store.Reader, run *store.Run) (*Sequel, error) {
	next, err := reader.RunAfter(run)
	if err != nil || next == nil || run.Extent == 0 {
		return nil, err
	}
	holes, err := reader.Events(next, stream.EventHole)
	if err != nil || len(holes) == 0 {
		return nil, err
	}
	if first := parseHole(holes[0]); first.First != 0 || first.Samples < run.Extent {
		return nil, nil
	}
	flaws, err := reader.Events(next, findings.TypeFlaw)
	sequel := &Sequel{ID: next.ID}
	for _, e := range flaws {
		sequel.Flaws = append(sequel.Flaws, findings.ParseFlaw(e.Fields))
	}
	return sequel, err
}

// brokenOff finds the pass that a run joined late, if their distances differ. An input
// that starts afresh has only its settings, and not what `stream start` gave it.
func brokenOff(runs []*store.Run, run *store.Run, lacking int64) *store.Run {
	for _, earlier := range slices.Backward(runs) {
		if earlier.Input != run.Input || !earlier.Started.Before(run.Started) {
			continue
		}
		otherDistances := earlier.Axis != run.Axis || earlier.Counters[restartsCounter] > 0
		if earlier.Interrupted && earlier.Extent > 0 && earlier.Extent <= lacking && otherDistances {
			return earlier
		}
		break
	}
	return nil
}

func (r Record) eventsOf(eventType string) []*sdk.Event {
	var events []*sdk.Event
	for _, e := range r.Events {
		if e.Type == eventType {
			events = append(events, e)
		}
	}
	return events
}

// Judge works out what a run shows. It does no I/O.
func Judge(record Record) *Run {
	r := &Run{Record: record}
	r.Run = new(*record.Run)
	for _, stored := range r.Stored {
		r.Samples += stored.End - stored.First
		// Until a run has ended, its saved extent can be behind its blocks.
		r.Extent = max(r.Extent, stored.End)
	}
	for _, e := range r.Events {
		r.add(e)
	}
	slices.SortStableFunc(r.Flaws, func(a, b findings.Flaw) int { return cmp.Compare(a.Position, b.Position) })
	slices.SortStableFunc(r.Rough, func(a, b findings.Rough) int { return cmp.Compare(a.Position, b.Position) })
	slices.SortStableFunc(r.Unsearched, func(a, b findings.Unsearched) int { return cmp.Compare(a.Position, b.Position) })
	r.blind = r.findBlind()
	if wayBack, ok := r.wayBack(); ok {
		r.blind = append(r.blind, wayBack)
		slices.SortStableFunc(r.blind, byTravel)
	}
	r.standstills = r.findStandstills()
	r.Uninspected = r.findUninspected()
	r.Doubts = r.findDoubts()
	return r
}

func (r *Run) add(e *sdk.Event) {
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

func parseHole(e *sdk.Event) Hole {
	hole := Hole{Reason: e.Fields["reason"].String()}
	if first := e.Fields["first_sample"]; first.Type() == sdk.Int {
		hole.First = int64(first.Float())
	}
	if samples := e.Fields["samples"]; samples.Type() == sdk.Int {
		hole.Samples = int64(samples.Float())
	}
	return hole
}

// restarted reports that the run began where the sensor lost its place.
func (r *Run) restarted() bool { return r.Counters[restartsCounter] > 0 }

// Measured returns the run's length, with its holes.
func (r *Run) Measured() float64 { return r.travelAt(r.Extent) }

// travelAt returns how far the pass has come before a sample.
func (r *Run) travelAt(sample int64) float64 {
	return sdk.Axis{Step: math.Abs(r.Axis.Step)}.Position(sample)
}

// travelTo returns how far the pass has come at a position.
func (r *Run) travelTo(position float64) float64 {
	return (position - r.Axis.Start) * math.Copysign(1, r.Axis.Step)
}

// positionAt returns the position that the pass has reached after some travel, to a micrometre.
func (r *Run) positionAt(travel float64) float64 {
	position := r.Axis.Start + travel*math.Copysign(1, r.Axis.Step)
	return math.Round(position*1000) / 1000
}
