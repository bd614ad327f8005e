package inspection

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// EventVerdict is the last event of an analyzed run. It tells the outputs whether
// the run is complete, which no analyzer's summary can.
const EventVerdict = "verdict"

// severeInField is the verdict's field that keeps [Run.SevereIn].
const severeInField = "severe_in_run"

// EventTypes are the types of a rope's events that people ask for.
var EventTypes = []string{findings.TypeFlaw, findings.TypeSummary, EventVerdict}

// Reviewer is the [stream.Reviewer] for ropes. It gives an analysis its baselines and its verdict.
type Reviewer struct{}

// Baselines returns the baselines of the latest earlier run of the same rope that has any.
func (Reviewer) Baselines(reader *store.Reader, run *store.Run) ([]*sdk.Event, error) {
	runs, err := reader.Events.Runs()
	if err != nil {
		return nil, err
	}
	for _, earlier := range slices.Backward(runs) {
		// Runs are analyzed in order, so a run that is already analyzed is an earlier one, whatever its start time
		// says.
		if !earlier.Analyzed || !SameRope(earlier, run) {
			continue
		}
		baselines, err := reader.Events.OfRun(earlier, sdk.TypeBaseline)
		if err != nil || len(baselines) > 0 {
			return baselines, err
		}
	}
	return nil, nil
}

// Conclude returns a run's verdict. It also writes into each summary whether the run
// is complete, so that nobody who is sent only a summary takes it for an all-clear.
func (Reviewer) Conclude(reader *store.Reader, run *store.Run, last []*sdk.Event, now time.Time) ([]*sdk.Event, error) {
	record, err := loadRecord(reader, run)
	if err != nil {
		return nil, err
	}
	// The store marks the run as analyzed only together with its verdict, so a copy is marked here.
	record.Run = new(*run)
	record.Analyzed = true
	record.Events = appendNewEvents(record.Events, last)

	evaluated := Evaluate(record)
	if evaluated.Complete() && !slices.ContainsFunc(evaluated.Flaws, isSevere) {
		evaluated.SevereIn, err = lastSevereRun(reader, run)
		if err != nil {
			return nil, err
		}
		evaluated.Doubts = findDoubts(evaluated)
	}

	for _, e := range last {
		if e.Type != findings.TypeSummary {
			continue
		}
		if e.Fields == nil {
			e.Fields = map[string]sdk.Value{}
		}
		e.Fields["complete"] = sdk.BoolValue(evaluated.Complete())
	}
	verdict := eventlog.NewEvent(run.Run, EventVerdict, "", now, evaluated.verdictFields())
	return []*sdk.Event{verdict}, nil
}

// appendNewEvents appends those of more whose ids are not yet among events.
func appendNewEvents(events, more []*sdk.Event) []*sdk.Event {
	seen := map[string]bool{}
	for _, e := range events {
		seen[e.ID] = true
	}
	for _, e := range more {
		if !seen[e.ID] {
			events = append(events, e)
			seen[e.ID] = true
		}
	}
	return events
}

func isSevere(f findings.Flaw) bool { return f.Grade == findings.Severe }

// lastSevereRun returns the id of the latest analyzed run of a run's rope that had a severe flaw, or "".
func lastSevereRun(reader *store.Reader, run *store.Run) (string, error) {
	runs, err := reader.Events.Runs()
	if err != nil {
		return "", err
	}

	for _, earlier := range slices.Backward(runs) {
		if !earlier.Analyzed || !SameRope(earlier, run) {
			continue
		}
		flaws, err := reader.Events.OfRun(earlier, findings.TypeFlaw)
		if err != nil {
			return "", err
		}
		for _, e := range flaws {
			if isSevere(findings.ParseFlaw(e.Fields)) {
				return earlier.ID, nil
			}
		}
	}
	return "", nil
}

func (r *Run) verdictFields() map[string]sdk.Value {
	fields := map[string]sdk.Value{
		"complete":              sdk.BoolValue(r.Complete()),
		"flaws":                 sdk.IntValue(int64(len(r.Flaws))),
		"length_" + r.Axis.Unit: sdk.FloatValue(r.Measured()),
	}
	if r.Length > 0 {
		fields["expected_length_"+r.Axis.Unit] = sdk.FloatValue(r.Length)
	}
	if r.SevereIn != "" {
		fields[severeInField] = sdk.StringValue(r.SevereIn)
	}
	if len(r.Doubts) > 0 {
		fields["doubts"] = sdk.StringValue(strings.Join(r.doubtKinds(), ","))
		fields["notes"] = sdk.StringValue(strings.Join(r.Notes(), "; "))
	}
	return fields
}

// Headline says in a line what an event of a run means, or returns "" if it is neither a flaw nor a verdict.
func Headline(e *sdk.Event) string {
	switch e.Type {
	case findings.TypeFlaw:
		flaw := findings.ParseFlaw(e.Fields)
		return e.Input + " has a " + string(flaw.Grade) + " flaw at " + metres(flaw.Position)
	case EventVerdict:
		if e.Fields["complete"] != sdk.BoolValue(true) {
			return e.Input + ": Incomplete: " + e.Fields["notes"].String()
		}
		length := metres(e.Fields["length_mm"].Float())
		return e.Input + " was inspected over " + length + ", complete; flaws: " + e.Fields["flaws"].String()
	}
	return ""
}
