package importer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/xuri/excelize/v2"

	"github.com/rollcall-agent/rollcall/internal/testing/dataset"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var (
	now    = time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	points = []sdk.Point{
		{Name: "energy", Type: sdk.Float, Unit: "kWh", Counter: true},
		{Name: "level", Type: sdk.Int},
		{Name: "pulses", Type: sdk.Uint},
		{Name: "running", Type: sdk.Bool},
		{Name: "state", Type: sdk.String},
	}
	meters = []*sdk.Source{
		{Device: "east", Points: points, Interval: 15 * time.Minute},
		{Device: "west", Points: points[:1], Interval: 15 * time.Minute},
	}
)

func parse(text string, sources []*sdk.Source, o Options) (Result, error) {
	o.Now = now
	return Parse("in.csv", []byte(text), sources, o)
}

func mustParse(t *testing.T, text string, sources []*sdk.Source, o Options) Result {
	t.Helper()
	result, err := parse(text, sources, o)
	if err != nil {
		t.Fatal(err)
	}
	if result.Rows != len(result.Readings)+len(result.Refused) {
		t.Errorf("%d rows, but %d readings and %d refused", result.Rows, len(result.Readings), len(result.Refused))
	}
	return result
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func mentions(t *testing.T, err error, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("no %q in: %v", want, err)
		}
	}
}

func show(result Result) []string {
	var lines []string
	for _, r := range result.Readings {
		lines = append(lines, fmt.Sprint(r.Source.Device, " ", r.Slot.Format("15:04"), " ", r.Values))
	}
	return lines
}

func TestColumnsAreFoundAsPeopleHeadThem(t *testing.T) {
	got := mustParse(t, "Meter readings\n\nDate;Time (UTC+1);DEVICE;Energy [KWH];Level;pulses;Running;state;Remark\n"+
		"13.01.2026;09:00;East;1,250;-3;18446744073709551615;ON;N/A;x\n"+
		"13.01.2026;09:00;west;1.250,5 kWh;;-;;;\n", meters, Options{Ignore: []string{"remark"}})
	equal(t, show(got), []string{"east 08:00 [1.25 -3 18446744073709551615 true N/A]", "west 08:00 [1250.5]"})
}

func TestWhatCannotBeSeenMakesNoDifference(t *testing.T) {
	source := []*sdk.Source{{Device: "Zähler 2", Points: []sdk.Point{{Name: "wärme", Type: sdk.Uint}}, Interval: time.Hour}}
	got := mustParse(t, "time;device;wa\u0308rme\n2026-01-05 08:00;Za\u0308hler\u00a02;1,200\n2026-01-05 09:00;Zähler 2;1,234,567\n", source, Options{})
	equal(t, show(got), []string{"Zähler 2 08:00 [1200]", "Zähler 2 09:00 [1234567]"})
}

func TestTheNearestTimeTakesTheSlot(t *testing.T) {
	got := mustParse(t, `time,energy
2026-01-05 08:16,1
2026-01-05 08:02,2
2026-01-05 07:59,3
2026-01-05 07:59,4
2026-01-05 08:00,
2026-01-05 08:36,6
2027-01-05 08:00,7
`, meters, Options{Device: "west", Tolerance: 5 * time.Minute})
	equal(t, show(got), []string{"west 08:15 [1.0]", "west 08:00 [3.0]", "west 08:00 [4.0]"})
	equal(t, got.Readings[0].DeviceTime, time.Date(2026, 1, 5, 8, 16, 0, 0, time.UTC))
	equal(t, got.Refused, []Note{
		{3, `"2026-01-05 08:02" belongs to the slot 2026-01-05T08:00:00Z, which goes to the nearer time on line 4`},
		{6, "the row has no value"},
		{7, `"2026-01-05 08:36" is 6m0s from the nearest slot, 2026-01-05T08:30:00Z, and --tolerance is 5m0s`},
		{8, `"2027-01-05 08:00" is in the future`},
	})
}

func TestEveryMistakeComesAtOnce(t *testing.T) {
	got, err := parse(`time,device,energy (Wh),lewel,pulses
2026-01-05 08:00,esat,1,1,1
2026-01-05 08:00,west,one,1,1
soon,east,1,1,-1
2026-01-05 08:00,east
`, meters, Options{})
	mentions(t, err,
		`in.csv:1: column "lewel": the input has no such point; did you mean "level"?`,
		`in.csv:1: column "energy (Wh)": energy of west is in kWh, not Wh`,
		`in.csv:2: column "device": the input has no device "esat"; did you mean "east"?`,
		`in.csv:3: column "energy (Wh)": "one" is not a number`,
		`in.csv:3: column "pulses": west has no point pulses`,
		`in.csv:4: column "pulses": "-1" does not fit`,
		`in.csv:4: column "time": "soon" is not a time`,
		`in.csv:5: the header has 5 columns`)
	equal(t, got, Result{})

	_, err = parse("time,energy\n"+strings.Repeat("x,1\n", 100), meters[1:], Options{})
	mentions(t, err, "in.csv:26:", "and 75 more")
}

func TestAWrongHeaderOrFlagNamesTheWayOut(t *testing.T) {
	for _, c := range []struct {
		header, want string
		options      Options
	}{
		{"when,energy", `no column is called "time"`, Options{}},
		{"time,energy", "with --device", Options{}},
		{"time,device", "no column is named after a point", Options{}},
		{"time,energy", `did you mean "west"`, Options{Device: "wets"}},
		{"time,device,energy", "drop the flag", Options{Device: "west"}},
		{"time,timestamp,energy", "holds the time too", Options{}},
		{"time (EST),energy", "give --timezone", Options{}},
		{"time,energy", `--ignore "x" names no column`, Options{Ignore: []string{"x"}}},
		{"time,energy\xff", "--encoding", Options{}},
		{"time,energy", "--date-order", Options{DateOrder: "ydm"}},
		{"time,energy", "--time-format", Options{TimeFormat: "%Y"}},
	} {
		_, err := parse(c.header+"\n", meters, c.options)
		mentions(t, err, c.want)
	}
}

func TestANumberIsNeverGuessed(t *testing.T) {
	for _, c := range []struct{ point, cells, want string }{
		{"energy", "1,234", "two ways"},
		{"energy", "1.234|1.234,5", "two ways"},
		{"energy", "1,234|7.5", "two ways"},
		{"energy", "12 Wh", "not a number in kWh"},
		{"energy", "1.23457E+11", "lost its last digits"},
		{"energy", "1e999", "not a number"},
		{"energy", "0x10", "not a number"},
		{"energy", "5²", "not a number"},
		{"level", "7.000", "two ways"},
		{"level", "7.5", "whole number"},
		{"running", "2", "true or false"},
	} {
		_, err := parse("time\t"+c.point+strings.ReplaceAll("|"+c.cells, "|", "\n2026-01-05\t"), meters[:1], Options{})
		mentions(t, err, c.want)
	}
	_, err := parse("time\tenergy\n13.01.2026 00:00\t10.436\n", meters[:1], Options{})
	mentions(t, err, "two ways")

	for _, text := range []string{
		"time\tenergy\n2026-01-13\t10.436\n",
		"time,energy\n13.01.2026,10.436\n",
		"time\tenergy\n13.01.2026\t10.436\n14.01.2026\t10.5\n",
	} {
		result, err := parse(text, meters[:1], Options{})
		if err != nil || !slices.Contains(result.Readings[0].Values, sdk.FloatValue(10.436)) {
			t.Errorf("%q: %v", text, err)
		}
	}
	equal(t, sameUnit("mWh", "MWh"), false)
	equal(t, sameUnit("℃", "degC"), true)
}

func TestARealCounterLoadsTheSameInUnixAndLocalTime(t *testing.T) {
	source := []*sdk.Source{{Device: "m", Points: points[:1], Interval: time.Hour}}
	unix := mustParse(t, "time,energy\n"+dataset.Text(t, "ha_energy_counter_tariff1.csv"), source, Options{})
	equal(t, unix.Rows, 25016)
	equal(t, unix.Readings[0].Values[0].Float(), 10436.14)
	// The file ends with several rows in one slot, and the nearest takes it.
	equal(t, unix.Readings[len(unix.Readings)-1].Values[0].Float(), 13746.52)

	local := []string{"Zeit;energy"}
	zone := berlin(t)
	for _, r := range unix.Readings {
		value := strings.Replace(r.Values[0].String(), ".", ",", 1)
		local = append(local, r.DeviceTime.In(zone).Format("02.01.2006 15:04:05;")+value)
	}
	again := mustParse(t, strings.Join(local, "\n"), source, Options{Zone: zone})
	equal(t, len(again.Readings), len(unix.Readings))
	for i, r := range again.Readings {
		if want := unix.Readings[i]; !r.Slot.Equal(want.Slot) || r.Values[0] != want.Values[0] {
			t.Fatalf("%s became %v %v", local[i+1], r.Slot, r.Values)
		}
	}
}

func TestDoubledSlotsAreAllReturned(t *testing.T) {
	source := []*sdk.Source{{Device: "m", Points: []sdk.Point{{Name: "value", Type: sdk.Float}}, Interval: 5 * time.Minute}}
	got := mustParse(t, dataset.Text(t, "nab_machine_temperature.csv"), source, Options{Zone: berlin(t)})
	slots := map[time.Time]bool{}
	for _, r := range got.Readings {
		slots[r.Slot] = true
	}
	equal(t, len(got.Readings), 22695)
	equal(t, len(slots), 22695-12)
}

func FuzzParse(f *testing.F) {
	f.Add("2026-10-25 02:30", "1,5")
	f.Add("1/31/26 2:30 PM", "12 kWh")
	f.Add("2026年1月31日 14时30分", "1.250,5")
	f.Add("46053.604167", "-")
	f.Fuzz(func(t *testing.T, when, value string) {
		got, _ := parse("time;energy\n"+when+";"+value, meters[1:], Options{Zone: berlin(t)})
		for _, r := range got.Readings {
			if r.Slot.Sub(r.DeviceTime).Abs() > r.Source.Interval/2 || r.Slot.After(now) {
				t.Errorf("%v went to the slot %v", r.DeviceTime, r.Slot)
			}
		}
	})
}

func TestAWorkbookWithDateAndTimeCells(t *testing.T) {
	book := excelize.NewFile()
	defer book.Close()
	for cell, values := range map[string][]any{
		"A1": {"Date", "Time", "Energy (kWh)"},
		"A2": {time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC), 8*time.Hour + 15*time.Minute, 1.234},
		"A3": {46027, 0.375, 2},
	} {
		if err := book.SetSheetRow("Sheet1", cell, &values); err != nil {
			t.Fatal(err)
		}
	}
	var file strings.Builder
	if err := book.Write(&file); err != nil {
		t.Fatal(err)
	}

	got := mustParse(t, file.String(), meters[1:], Options{})
	equal(t, show(got), []string{"west 08:15 [1.234]", "west 09:00 [2.0]"})
	equal(t, got.Readings[1].Slot.Sub(got.Readings[0].Slot), 45*time.Minute)
}

func TestATableWithNoHeaderIsOneMistake(t *testing.T) {
	_, err := parse("1735686000,10436.14\n1735689600,10436.2\n", meters[1:], Options{})
	equal(t, fmt.Sprint(err), "in.csv:1: the table has no header; add a first line that names its columns: time, and points such as energy")
}

func TestATableWithNoRowsIsAMistake(t *testing.T) {
	_, err := parse("time,energy\n", meters[1:], Options{})
	mentions(t, err, "no rows")
}
