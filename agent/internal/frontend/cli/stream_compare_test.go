package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// compareRuns prints the comparison of two runs, and reports whether the command would exit 0.
func compareRuns(t *testing.T, earlier, later *inspection.Run, shift float64) (printed string, succeeds bool) {
	t.Helper()
	alignment := inspection.Shifted(shift)
	comparison := inspection.Compare(earlier, later, alignment, inspection.DefaultTolerance, inspection.DefaultGrowth)

	var out strings.Builder
	options := streamCompareOptions{app: &app{stdout: &out}}
	err := options.finish(comparison)
	if err != nil && !errors.Is(err, errReported) {
		t.Fatal(err)
	}
	return out.String(), err == nil
}

func TestAComparisonClaimsNoMoreThanWasMeasured(t *testing.T) {
	type events = []*sdk.Event
	flaw := func(width float64, more ...any) events {
		fields := append([]any{"peak", 5.0, "flaw_kind", "local_fault"}, more...)
		return events{finding(findings.TypeFlaw, 500, width, fields...)}
	}
	loss := func(position, width float64, grade string) events {
		return events{finding(findings.TypeFlaw, position, width, "peak", 5.0, "flaw_kind", "loss_of_area", "grade", grade)}
	}
	unsearched := func(position float64) events { return events{finding(findings.TypeUnsearched, position, 400)} }

	tests := []struct {
		before, after events
		want          string
		succeeds      bool
	}{
		{nil, nil, "^hoist, over the 10 m that both runs searched: 0 new", true},
		{loss(500, 300, "severe"), loss(500, 310, "severe"), "1 the same\n", true},
		{loss(500, 300, "minor"), loss(500, 300, "severe"), "0 new, 1 grew", false},
		{loss(500, 300, "minor"), loss(600, 900, "minor"), "0 new, 1 grew", false},
		{flaw(16), flaw(47), `5 +5 +16 +47 +grew`, false},
		{flaw(5), flaw(9), "1 the same", true},
		{flaw(30), flaw(41), "1 the same", true},
		{flaw(10, "clipped", true), flaw(10, "clipped", true), "1 of unknown size", true},
		{unsearched(600), flaw(10), "^Incomplete. The earlier run.*\n.*1 not seen before", false},
		{flaw(10), unsearched(600), "^Incomplete. The later run.*\n.*1 not seen again", false},
		{flaw(10), events{finding(findings.TypeRough, 1000, 1500, "background", 9.0)}, "1 new.*seen again", false},
		{flaw(10), nil, "1 not found again", true},
		{nil, unsearched(900), "^Incomplete.*\nhoist, over the 9.6 m that both runs searched: 0 new.*\n.*\nAfter: +Incomplete.*96 % searched", false},
	}
	for _, test := range tests {
		out, succeeds := compareRuns(t, analyzedRun(test.before...), analyzedRun(test.after...), 0)
		expectMatches(t, out, test.want)
		if succeeds != test.succeeds {
			t.Errorf("%s: success is %v", test.want, succeeds)
		}
	}
}

func TestAComparisonShowsAGivenShift(t *testing.T) {
	flaw := func(position float64) *sdk.Event { return finding(findings.TypeFlaw, position, 10, "peak", 5.0) }
	out, _ := compareRuns(t, analyzedRun(flaw(800)), analyzedRun(flaw(500)), 300)
	expectMatches(t, out, "over the 9.7 m", "Shifted by 300 mm, as given", `\n800 .*same +at 500 mm in the later run`)
}

func TestAComparisonSaysWhenAScaleOrTheRopeHasChanged(t *testing.T) {
	earlier := analyzedRun()
	later := analyzedRun()
	earlier.Channels = []sdk.Channel{{Name: "lf", Scale: 100}}
	later.Channels = []sdk.Channel{{Name: "lf", Scale: 1}}
	later.Tags = map[string]string{"rope": "B"}
	out, _ := compareRuns(t, earlier, later, 0)
	expectMatches(t, out, "settings differ", `^These runs are tagged as different ropes, "" and "B"`)
}
