package cli

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/xuri/excelize/v2"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// meterPipeline stores 25 hours of a meter, and returns the pipeline's path.
func meterPipeline(t *testing.T, device string) string {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "rollcall.toml")
	check(os.WriteFile(path, []byte("[agent]\ntimezone = 'Asia/Shanghai'\n[[tariffs]]\nname = 'peak'\nprice = 0.3\nhours = ['08:00-20:00']\n"), 0o600))
	s, err := store.Open(filepath.Join(dir, "data"), store.Options{Limits: store.Limits{Retention: 1e6 * time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30}, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
	check(err)
	m := &sdk.Source{Site: "s", Input: "meters", Device: device, Interval: time.Hour,
		Points: []sdk.Point{{Name: "energy", Type: sdk.Float, Unit: "kWh", Counter: true}, {Name: "power", Type: sdk.Int, Unit: "W"}, {Name: "mode", Type: sdk.String}}}
	err = s.Begin(ledger.NewRoll([]*sdk.Source{m}, time.Now(), nil))
	check(err)
	var records []sdk.Record
	for i := range 25 {
		slot := time.Date(2026, 1, 4, 16+i, 0, 0, 0, time.UTC)
		records = append(records, &sdk.Reading{Source: m, Slot: slot, CollectedAt: slot, Revision: 1,
			Values: []sdk.Value{sdk.FloatValue(float64(1000+i) / 10), sdk.IntValue(int64(-i)), sdk.StringValue("on")}})
	}
	check(s.Readings.Append(records))
	check(s.Close())
	return path
}

func runOn(pipeline string, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = Run(append([]string{"-c", pipeline}, args...), &out, &errs)
	return status, out.String(), errs.String()
}

// reportSite returns a way to report on a meter whose name looks like a formula.
func reportSite(t *testing.T) func(args ...string) (status int, stdout, stderr string) {
	pipeline := meterPipeline(t, "=1+1")
	return func(args ...string) (int, string, string) {
		return runOn(pipeline, append([]string{"report"}, args...)...)
	}
}

func TestReportFormats(t *testing.T) {
	report := reportSite(t)
	for args, wanted := range map[string][]string{
		"--point energy --json": {
			`"rows":[{"site":"s","input":"meters","device":"=1+1","point":"energy","unit":"kWh","from":"2026-01-05T00:00:00+08:00","to":"2026-01-06T00:00:00+08:00","consumption":2.4,"good":24,"expected":24,"completeness":1,"estimated":false,`,
			`"from":"2026-01-06T00:00:00+08:00","to":"2026-01-07T00:00:00+08:00","consumption":null,"good":1,`,
			`"questions":[],"missing":[],`,
		},
		"--from 2250-01-01 --json":           {`"rows":[],`},
		"--to 1800-01-01 --by tariff --json": {`"rows":[],`},
		"--to 2026-01-06 --csv": {
			"site,input,device,point,unit,from,to,consumption,min,mean,max,good,expected,completeness,estimated,",
			"\ns,meters,'=1+1,energy,kWh,2026-01-05T00:00:00+08:00,2026-01-06T00:00:00+08:00,2.4,,,,24,24,1,false,",
			"\ns,meters,'=1+1,power,W,2026-01-05T00:00:00+08:00,2026-01-06T00:00:00+08:00,,-23,-11.5,0,24,24,1,false,",
		},
		"--point energy --by tariff --to 2026-01-06": {`INPUT   DEVICE  POINT   UNIT  FROM        TO          TARIFF       CONSUMPTION  PRICE  COST  COMPLETENESS  ESTIMATED
meters  =1+1    energy  kWh   2026-01-05  2026-01-06  peak         1.2          0.3    0.36  100.00%       no
meters  =1+1    energy  kWh   2026-01-05  2026-01-06  (no tariff)  1.2          -      -     100.00%       no
`},
	} {
		status, stdout, stderr := report(strings.Fields(args)...)
		for _, want := range wanted {
			if !strings.Contains(stdout, want) || status != exitFine {
				t.Errorf("%s: status %d, %s\n%s\nlacks\n%s", args, status, stderr, stdout, want)
			}
		}
	}
	for _, args := range []string{"--by fortnight", "--by day --by month", "--csv --json", "--from yesterday", "--tag line", "--tag a=1 --tag a=2", "--full"} {
		if status, stdout, _ := report(strings.Fields(args)...); status != exitWrong || stdout != "" {
			t.Errorf("%s: status %d, %q", args, status, stdout)
		}
	}
}

func TestReportWorkbookKeepsTextAndLocalTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.xlsx")
	if status, _, stderr := reportSite(t)("--point", "energy", "--to", "2026-01-06", "--xlsx", path); status != exitFine {
		t.Fatal(stderr)
	}
	book, err := excelize.OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	defer book.Close()
	rows, _ := book.GetRows("Report")
	want := []string{"s", "meters", "=1+1", "energy", "kWh", "2026-01-05 00:00", "2026-01-06 00:00", "2.4", "", "", "", "24", "24", "1", "FALSE", "+08:00"}
	if len(rows) != 2 {
		t.Fatalf("the rows are %q", rows)
	}
	if diff := cmp.Diff(want, rows[1][:len(want)]); diff != "" {
		t.Error(diff)
	}
	if kind, _ := book.GetCellType("Report", "C2"); kind != excelize.CellTypeInlineString {
		t.Errorf("the device's name is in a cell of type %d", kind)
	}
}
