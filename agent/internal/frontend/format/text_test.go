package format

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
)

func TestCSVHasNewColumnsAfterTheMainOnes(t *testing.T) {
	d := twoWorkshops()
	jumpsThatCancel(d)
	d.By = calendar.By{Period: calendar.Month, Shift: true, Tariff: true}
	row := atPrice(d.Rows[0], "-peak", 2)
	row.Group = "=A1"
	row.Shift = "+night"
	row.Parent = "@main"
	row.Missing = []string{"=m7", "m8"}
	row.Tags = map[string]string{"=b": "2", "a": "1"}
	d.Rows = []report.Row{row}

	columns := []struct{ name, cell string }{
		{"site", "plant"},
		{"input", "meters"},
		{"group", "'=A1"},
		{"point", "energy"},
		{"unit", "kWh"},
		{"from", "2026-11-01T00:00:00+08:00"},
		{"to", "2026-12-01T00:00:00+08:00"},
		{"tariff", "'-peak"},
		{"consumption", "142.02"},
		{"price", "2"},
		{"cost", "284.04"},
		{"min", ""},
		{"mean", ""},
		{"max", ""},
		{"good", "720"},
		{"expected", "720"},
		{"completeness", "1"},
		{"estimated", "false"},
		{"shift", "'+night"},
		{"partial", "false"},
		{"opening", ""},
		{"closing", ""},
		{"unbooked", "0"},
		{"open_questions", "2"},
		{"peak_demand", ""},
		{"peak_at", ""},
		{"ratio", ""},
		{"parent", "'@main"},
		{"virtual", "false"},
		{"missing", "'=m7; m8"},
		{"tags", "'=b=2; a=1"},
		{"notes", "unexplained -500 at 2026-11-04T00:00:00+08:00; unexplained 500 at 2026-11-05T00:00:00+08:00"},
	}
	var names, cells []string
	for _, column := range columns {
		names = append(names, column.name)
		cells = append(cells, column.cell)
	}

	want := strings.Join(names, ",") + "\n" + strings.Join(cells, ",") + "\n"
	var got strings.Builder
	if err := WriteCSV(&got, d); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestJSON(t *testing.T) {
	write := func(d *Document) map[string]json.RawMessage {
		var out strings.Builder
		if err := WriteJSON(&out, d); err != nil {
			t.Fatal(err)
		}
		var fields map[string]json.RawMessage
		if err := json.Unmarshal([]byte(out.String()), &fields); err != nil {
			t.Fatal(err)
		}
		return fields
	}
	d := twoWorkshops()
	jumpsThatCancel(d)
	d.WholeFrom = november.UTC()
	fields := write(d)
	for name, want := range map[string]string{
		"from":             `"2026-11-01T00:00:00+08:00"`,
		"rows":             `[{"site":"plant","input":"meters","group":"一车间","point":"energy",`,
		"meters":           `"tags":{"workshop":"一车间"},"notes":[{"time":"2026-11-04T00:00:00+08:00","kind":"unexplained","amount":-500,"text":"it jumped"},`,
		"totals":           `[{"site":"plant","input":"meters","point":"energy",`,
		"totals_by_tariff": `"tariff":"peak","consumption":202.02,"price":0.5,"cost":101.01,`,
		"costs":            `"cost":50.505,`,
		"groups":           `"missing":[],"tags":{},"notes":[],"billed":71.02}`,
		"questions":        `"unit":"kWh","time":"2026-11-04T00:00:00+08:00","kind":"unexplained","amount":-500,"text":"it jumped","before":0,"after":0,"remedy":"","commands":["rollcall correct dismiss"]}`,
		"whole_from":       `"2026-11-01T00:00:00+08:00"`,
		"missing":          `[]`,
		"notices":          `[]`,
		"corrections":      `[]`,
	} {
		mustContain(t, string(fields[name]), want)
	}
	// The workbook has the same cents.
	mustContain(t, string(fields["costs"]), `"billed":50.51}`, `"billed":20.51}`)
	mustContain(t, string(fields["meters"]), `"cost":71.01,`, `"billed":71.02}`)
	mustContain(t, string(fields["totals"]), `"billed":142.02}`)
	d.Full = false
	if fields := write(d); fields["totals"] != nil || fields["unreachable"] != nil {
		t.Errorf("a plain report has totals %s, and unreachable %s", fields["totals"], fields["unreachable"])
	}
}
