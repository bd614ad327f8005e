package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
)

var firstOfMay = time.Date(2026, 5, 1, 0, 0, 0, 0, time.UTC)

func rowOfMay(device string) report.Row {
	return report.Row{
		Series:       report.Series{Input: "in", Device: device, Point: "e", Counter: true},
		From:         firstOfMay,
		To:           firstOfMay.AddDate(0, 1, 0),
		Expected:     1,
		Completeness: 1,
		Consumption:  new(decimal.New(30, 0)),
		Opening:      new(decimal.New(70, 0)),
		Closing:      new(decimal.New(100, 0)),
		PeakDemand:   new(decimal.New(2, 0)),
	}
}

func reportText(t *testing.T, made report.Report) string {
	t.Helper()
	var out strings.Builder
	options := reportOptions{app: &app{stdout: &out}}
	must(t, options.write(t.Context(), &format.Document{Report: made}, surveyRows(made.AllRows())))
	return out.String()
}

func TestTheTableSumsUpLikeSteps(t *testing.T) {
	row := rowOfMay("m1")
	for day := range 30 {
		row.Notes = append(row.Notes, report.Note{
			Time:   firstOfMay.AddDate(0, 0, day+1),
			Kind:   "declared",
			Amount: decimal.New(1, 0),
			Text:   fmt.Sprintf("cleared at %d", 90+day),
		})
	}
	row.Notes = append(row.Notes, report.Note{
		Time:   firstOfMay.AddDate(0, 0, 9),
		Kind:   "glitch",
		Amount: decimal.New(500, 0),
		Text:   "a spike",
	})
	want := `INPUT  DEVICE  POINT  FROM        TO          OPENING  CLOSING  CONSUMPTION  PEAK  COMPLETENESS  ESTIMATED
in     m1      e      2026-05-01  2026-06-01  70       100      30           2     100.00%       no

Steps that were not ordinary:
TIME                  DEVICE  POINT  KIND      AMOUNT  NOTE
2026-05-02T00:00:00Z  m1      e      declared  30      30 steps up to 2026-05-31T00:00:00Z; the first: cleared at 90
2026-05-10T00:00:00Z  m1      e      glitch    500     a spike
Like steps are summed up; --json and --xlsx list them.
`
	got := reportText(t, report.Report{By: calendar.By{Period: calendar.Month}, Rows: []report.Row{row}})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheTableNamesMetersWithNoFigure(t *testing.T) {
	row := rowOfMay("")
	row.Group = "paint"
	row.Consumption = nil
	row.Missing = []string{"m7"}
	got := reportText(t, report.Report{
		GroupBy: "workshop",
		Rows:    []report.Row{row},
		Missing: []report.Series{rowOfMay("m7").Series},
	})
	want := `INPUT  GROUP  POINT  FROM        TO          CONSUMPTION  COMPLETENESS  ESTIMATED
in     paint  e      2026-05-01  2026-06-01  -            -             no

No figure in the whole period: in/m7 (e).
paint (e) is unknown in 1 row, with no figure for m7.
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestManyQuestionsOfOneMeterHideNoneOfAnother(t *testing.T) {
	var questions []report.Question
	for day := range 1001 {
		device := "m1"
		if day == 1000 {
			device = "m2"
		}
		note := report.Note{Time: firstOfMay.AddDate(0, 0, day), Amount: decimal.New(2, 0)}
		questions = append(questions, report.Question{Series: rowOfMay(device).Series, Note: note})
	}
	got := reportText(t, report.Report{Questions: questions})
	for _, want := range []string{"1,001 OPEN QUESTIONS", "It has 999 more", "of 1998 in all", "in/m2 (e) at "} {
		if !strings.Contains(got, want) || strings.Count(got, "\n") > 50 {
			t.Errorf("want %q in a short text:\n%s", want, got)
		}
	}
}

func TestTheTableTellsTheTwoHoursOfAnAutumnNightApart(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	first := time.Date(2026, 10, 25, 0, 0, 0, 0, time.UTC).In(berlin)
	second := first.Add(time.Hour)
	times := formatRowTimes(map[time.Time]bool{first: true, second: true})
	if got := times[first] + " " + times[second]; got != "2026-10-25T02:00+02:00 2026-10-25T02:00+01:00" {
		t.Error(got)
	}
}

func TestReportNamesTheSiteWhenThereAreSeveral(t *testing.T) {
	tableOf := func(sites ...string) string {
		var rows []report.Row
		for _, site := range sites {
			rows = append(rows, report.Row{Series: report.Series{Site: site, Input: "env", Device: "th-1", Point: "level"}})
		}
		var out strings.Builder
		document := &format.Document{Report: report.Report{Rows: rows}}
		if err := printReportTable(&out, document, surveyRows(document.AllRows())); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	if got := tableOf("north", "south"); !strings.Contains(got, "\nnorth ") || !strings.Contains(got, "\nsouth ") {
		t.Errorf("two sites:\n%s", got)
	}
	if got := tableOf("north", "north"); strings.Contains(got, "north") {
		t.Errorf("one site:\n%s", got)
	}
}
