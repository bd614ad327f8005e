package cli

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func finding(eventType string, position, width float64, more ...any) *sdk.Event {
	e := &sdk.Event{Type: eventType, Fields: map[string]sdk.Value{"channel": sdk.StringValue("lf"), "position_mm": sdk.FloatValue(position), "width_mm": sdk.FloatValue(width)}}
	for ; len(more) > 0; more = more[2:] {
		switch v := more[1].(type) {
		case float64:
			e.Fields[more[0].(string)] = sdk.FloatValue(v)
		case string:
			e.Fields[more[0].(string)] = sdk.StringValue(v)
		case bool:
			e.Fields[more[0].(string)] = sdk.BoolValue(v)
		}
	}
	return e
}

// inspected is an analyzed run of 10 m, of a rope that is as long.
func inspected(events ...*sdk.Event) *inspection.Run {
	summary := findings.Summary{LocalFaultChannels: []string{"lf"}, LossOfAreaChannels: []string{"lf"}, Samples: 10_000, Coverage: 0.89999, SignalChecked: true}.Finding()
	return inspection.Evaluate(inspection.Record{
		Run: &store.Run{
			Run:    &sdk.Run{Input: "hoist", ID: "R", Shape: sdk.Shape{Axis: sdk.Axis{Unit: "mm", Step: 1}}},
			Length: 10_000, Tolerance: 0.01, Extent: 10_000, Ended: time.Unix(1, 0), Reason: "the sensor restarted", Analyzed: true,
		},
		Stored: []store.Stretch{{End: 10_000}},
		Events: append(events, &sdk.Event{Type: summary.Type, Fields: summary.Fields}),
	})
}

func matches(t *testing.T, out *strings.Builder, patterns ...string) {
	t.Helper()
	for _, p := range patterns {
		if !regexp.MustCompile(p).MatchString(out.String()) {
			t.Errorf("%q is not in:\n%s", p, out)
		}
	}
}

func TestARunShowsEveryReasonToDoubtIt(t *testing.T) {
	f := inspected(finding(findings.TypeFlaw, -0.01, 10, "peak", 0.0312, "grade", "severe", "clipped", true),
		finding(findings.TypeFlaw, 900, 400, "peak", 6.25, "flaw_kind", "loss_of_area", "partial", true),
		finding(findings.TypeRough, 3000, 2000, "background", 9.0), finding(findings.TypeUnsearched, 6500, 1000))
	out := &strings.Builder{}
	s := &session{stdout: out}
	if err := errors.Join(s.printRun(f), s.printRuns([]*inspection.Run{f})); err != nil {
		t.Fatal(err)
	}
	matches(t, out, "Ended: the sensor restarted", `\n0 +lf +10 +0.0312 +severe +clipped`, "6.25 %.*partly unseen",
		"2,000 +4,000 +lf +rough", "6,000 +7,000 +lf +it could not be searched", "^Incomplete", "R +Incomplete .* 2 +70 % .*2 m is rough")
}
