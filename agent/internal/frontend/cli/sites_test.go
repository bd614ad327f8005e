package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// After `site` has changed, the store has each device twice.
func TestGapsNamesTheSiteWhenThereAreSeveral(t *testing.T) {
	table := func(by string, sites ...string) string {
		var r gaps.Report
		count := completeness.Count{Expected: 2, Good: 1}
		for _, site := range sites {
			r.Sites = append(r.Sites, gaps.Total{Site: site, Count: count})
			r.Inputs = append(r.Inputs, gaps.Total{Site: site, Input: "env", Count: count})
			r.Devices = append(r.Devices, gaps.Device{Site: site, Input: "env", Device: "th-1", Count: count,
				Points: []gaps.Point{{Point: "level", Count: count}},
				Gaps:   []gaps.Gap{{Slots: 1, Quality: sdk.BadTimeout}}})
		}
		var out strings.Builder
		if err := (&session{stdout: &out}).printGaps(r, by, time.UTC); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	for _, by := range []string{"input", "device", "point"} {
		// Each site has a row of totals and a gap.
		if got := table(by, "north", "south"); strings.Count(got, "\nnorth env") != 2 || strings.Count(got, "\nsouth env") != 2 {
			t.Errorf("two sites by %s:\n%s", by, got)
		}
		if got := table(by, "north"); strings.Count(got, "\nenv") != 2 {
			t.Errorf("one site by %s:\n%s", by, got)
		}
	}
}

func TestReportNamesTheSiteWhenThereAreSeveral(t *testing.T) {
	table := func(sites ...string) string {
		var rows []report.Row
		for _, site := range sites {
			rows = append(rows, report.Row{Series: report.Series{Site: site, Input: "env", Device: "th-1", Point: "level"}})
		}
		var out strings.Builder
		if err := printReportTable(&out, &format.Document{Report: report.Report{Rows: rows}}); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	if got := table("north", "south"); !strings.Contains(got, "\nnorth ") || !strings.Contains(got, "\nsouth ") {
		t.Errorf("two sites:\n%s", got)
	}
	if got := table("north", "north"); strings.Contains(got, "north") {
		t.Errorf("one site:\n%s", got)
	}
}
