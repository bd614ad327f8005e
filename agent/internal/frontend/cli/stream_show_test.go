package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// finding returns an event on the channel lf. Its further fields are given as a name, then a value.
func finding(eventType string, position, width float64, namesAndValues ...any) *sdk.Event {
	fields := map[string]sdk.Value{
		"channel":     sdk.StringValue("lf"),
		"position_mm": sdk.FloatValue(position),
		"width_mm":    sdk.FloatValue(width),
	}
	for pair := range slices.Chunk(namesAndValues, 2) {
		name := pair[0].(string)
		switch value := pair[1].(type) {
		case float64:
			fields[name] = sdk.FloatValue(value)
		case string:
			fields[name] = sdk.StringValue(value)
		case bool:
			fields[name] = sdk.BoolValue(value)
		}
	}
	return &sdk.Event{Type: eventType, Fields: fields}
}

// analyzedRun returns a run of 10 m, of a rope that is as long.
func analyzedRun(events ...*sdk.Event) *inspection.Run {
	searched := findings.Summary{
		LocalFaultChannels: []string{"lf"},
		LossOfAreaChannels: []string{"lf"},
		Samples:            10_000,
		Coverage:           0.89999,
		SignalChecked:      true,
	}.Finding()
	return inspection.Evaluate(inspection.Record{
		Run: &store.Run{
			Run:       &sdk.Run{Input: "hoist", ID: "R", Shape: sdk.Shape{Axis: sdk.Axis{Unit: "mm", Step: 1}}},
			Length:    10_000,
			Tolerance: 0.01,
			Extent:    10_000,
			Ended:     time.Unix(1, 0),
			Reason:    "the sensor restarted",
			Analyzed:  true,
		},
		Stored: []store.Stretch{{End: 10_000}},
		Events: append(events, &sdk.Event{Type: searched.Type, Fields: searched.Fields}),
	})
}

func expectMatches(t *testing.T, got string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("%q is not in:\n%s", pattern, got)
		}
	}
}

func TestARunShowsEveryReasonToDoubtIt(t *testing.T) {
	run := analyzedRun(
		finding(findings.TypeFlaw, -0.01, 10, "peak", 0.0312, "grade", "severe", "clipped", true),
		finding(findings.TypeFlaw, 900, 400, "peak", 6.25, "flaw_kind", "loss_of_area", "partial", true),
		finding(findings.TypeRough, 3000, 2000, "background", 9.0),
		finding(findings.TypeUnsearched, 6500, 1000),
	)
	var out strings.Builder
	must(t, printRun(&out, run))
	must(t, printRuns(&out, []*inspection.Run{run}))

	expectMatches(t, out.String(),
		"Ended: the sensor restarted",
		`\n0 +lf +10 +0.0312 +severe +clipped`,
		"6.25 %.*partly unseen",
		"2,000 +4,000 +lf +rough",
		"6,000 +7,000 +lf +it could not be searched",
		"^Incomplete",
		"R +Incomplete .* 2 +70 % .*2 m is rough",
	)
}
