package inspection

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// ropeTag is the tag that tells apart the ropes that one input inspects.
const ropeTag = "rope"

// restartsCounter is the input's counter that is above 0 for a run that may have begun in mid-pass.
const restartsCounter = "restarts"

// SameRope reports whether two runs are of one rope.
func SameRope(a, b *store.Run) bool {
	return a.Input == b.Input && a.Tags[ropeTag] == b.Tags[ropeTag]
}

// Record is what the store holds of a run.
type Record struct {
	*store.Run
	// Events are those of the types that are evaluated.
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

// Hole is samples that were not seen. With no Samples, its length is not known.
type Hole struct {
	First, Samples int64
	Reason         string
}

func (h Hole) stretch() store.Stretch { return store.Stretch{First: h.First, End: h.First + h.Samples} }

// evaluatedTypes are the types of event that a run is evaluated by. The summary is read first. Otherwise,
// an analysis that ends while the run is being read could seem finished and yet lack its last findings.
var evaluatedTypes = []string{
	findings.TypeSummary,
	findings.TypeFlaw,
	findings.TypeRough,
	findings.TypeUnsearched,
	stream.EventHole,
	stream.EventFailure,
	EventVerdict,
}

func loadRecord(reader *store.Reader, run *store.Run) (Record, error) {
	stored, err := reader.Blocks.Stretches(run)
	if err != nil {
		return Record{}, err
	}
	halts, err := stream.Halts(reader, run)
	if err != nil {
		return Record{}, err
	}
	record := Record{Run: run, Stored: stored, Halts: halts}

	for _, eventType := range evaluatedTypes {
		events, err := reader.Events.OfRun(run, eventType)
		if err != nil {
			return Record{}, err
		}
		record.Events = append(record.Events, events...)
	}
	record.Sequel, err = loadSequel(reader, run)
	if err != nil {
		return Record{}, err
	}

	// Only a run that begins with a hole can have joined a pass late.
	holes := record.eventsOf(stream.EventHole)
	if len(holes) == 0 {
		return record, nil
	}
	firstHole := parseHole(holes[0])
	if firstHole.First != 0 {
		return record, nil
	}
	runs, err := reader.Events.Runs()
	if err != nil {
		return Record{}, err
	}
	record.Follows = findInterruptedPass(runs, run, firstHole.Samples)
	return record, nil
}

// loadSequel returns the next run, if it begins with a hole as long as the whole of this one.
func loadSequel(reader *store.Reader, run *store.Run) (*Sequel, error) {
	next, err := reader.Events.RunAfter(run)
	if err != nil || next == nil || run.Extent == 0 {
		return nil, err
	}

	holes, err := reader.Events.OfRun(next, stream.EventHole)
	if err != nil || len(holes) == 0 {
		return nil, err
	}
	if first := parseHole(holes[0]); first.First != 0 || first.Samples < run.Extent {
		return nil, nil
	}

	flaws, err := reader.Events.OfRun(next, findings.TypeFlaw)
	if err != nil {
		return nil, err
	}
	sequel := &Sequel{ID: next.ID}
	for _, e := range flaws {
		sequel.Flaws = append(sequel.Flaws, findings.ParseFlaw(e.Fields))
	}
	return sequel, nil
}

// findInterruptedPass returns the interrupted run whose pass a run joined late, if their distances differ.
// They can, since an input that starts afresh has only its settings, and not what `stream start` gave it.
func findInterruptedPass(runs []*store.Run, run *store.Run, missingSamples int64) *store.Run {
	for _, earlier := range slices.Backward(runs) {
		if earlier.Input != run.Input || !earlier.Started.Before(run.Started) {
			continue
		}
		otherDistances := earlier.Axis != run.Axis || earlier.Counters[restartsCounter] > 0
		if earlier.Interrupted && earlier.Extent > 0 && earlier.Extent <= missingSamples && otherDistances {
			return earlier
		}
		break
	}
	return nil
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

func (r Record) eventsOf(eventType string) []*sdk.Event {
	var events []*sdk.Event
	for _, e := range r.Events {
		if e.Type == eventType {
			events = append(events, e)
		}
	}
	return events
}

// restarted reports that the run began where the sensor lost its place.
func (r Record) restarted() bool { return r.Counters[restartsCounter] > 0 }

// BeganMidPass reports that the run's distances are not counted from an end of the rope.
func (r Record) BeganMidPass() bool { return r.restarted() || r.Follows != nil }

// Rope returns the tag that names the run's rope, if it has one.
func (r Record) Rope() string { return r.Tags[ropeTag] }
