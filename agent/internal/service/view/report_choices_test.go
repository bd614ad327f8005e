package view

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestReportChoices(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rollcall.toml")
	const pipeline = `
calendar = { day_start = "01:00" }
shifts = [
  { name = "day", hours = ["08:00-20:00"], days = ["mon-fri"] },
  { name = "night", hours = ["20:00-08:00"], days = ["mon-fri"] },
  { name = "watch", hours = ["10:00-16:00"], days = ["holiday"] },
]
virtual_meters = [{ name = "all", input = "meters", point = "energy", add = ["em-*"], tags = { hall = "site" } }]
[[inputs.modbus]]
name = "meters"
`
	if err := os.WriteFile(path, []byte(pipeline), 0o600); err != nil {
		t.Fatal(err)
	}
	billing, mistakes := config.LoadBilling(path)
	if len(mistakes) > 0 {
		t.Fatal(mistakes)
	}
	var sources []*sdk.Source
	for i := range 300 {
		sources = append(sources, &sdk.Source{Tags: map[string]string{"hall": "A", "tenant": fmt.Sprint(i)}})
	}
	want := ReportChoices{
		Shifts:         true,
		DayStart:       "01:00",
		ShiftChanges:   []string{"08:00", "10:00", "16:00", "20:00"},
		ShiftDayStarts: []string{"01:00", "08:00"},
		Tags:           map[string][]string{"hall": {"A", "site"}, "tenant": {}},
		VirtualMeters:  []VirtualMeterName{{Name: "all", Input: "meters", Point: "energy"}},
	}
	if got := reportChoicesOf(billing, sources); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
