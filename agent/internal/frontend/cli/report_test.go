package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/xuri/excelize/v2"
)

// newReportRunner returns a way to report on a meter whose name looks like a formula.
func newReportRunner(t *testing.T) func(args ...string) (status int, stdout, stderr string) {
	configPath := meterPipeline(t, "=1+1")
	return func(args ...string) (int, string, string) {
		return runOn(configPath, append([]string{"report"}, args...)...)
	}
}

func TestReportFormats(t *testing.T) {
	runReport := newReportRunner(t)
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
		status, stdout, stderr := runReport(strings.Fields(args)...)
		for _, want := range wanted {
			if !strings.Contains(stdout, want) || status != exitOK {
				t.Errorf("%s: status %d, %s\n%s\nlacks\n%s", args, status, stderr, stdout, want)
			}
		}
	}

	wrongCalls := []string{
		"--by fortnight", "--by day --by month", "--csv --json", "--from yesterday", "--tag line", "--tag a=1 --tag a=2", "--full",
	}
	for _, args := range wrongCalls {
		status, stdout, _ := runReport(strings.Fields(args)...)
		if status != exitUsage || stdout != "" {
			t.Errorf("%s: status %d, %q", args, status, stdout)
		}
	}
}

func TestReportWorkbookKeepsTextAndLocalTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.xlsx")
	runReport := newReportRunner(t)
	status, _, stderr := runReport("--point", "energy", "--to", "2026-01-06", "--xlsx", path)
	if status != exitOK {
		t.Fatal(stderr)
	}
	book, err := excelize.OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	defer book.Close()

	rows, err := book.GetRows("Report")
	must(t, err)
	want := []string{
		"s", "meters", "=1+1", "energy", "kWh", "2026-01-05 00:00", "2026-01-06 00:00",
		"2.4", "", "", "", "24", "24", "1", "FALSE", "+08:00",
	}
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

func TestADateIsTheStartOfTheSitesDay(t *testing.T) {
	configPath := meterPipeline(t, "m1")
	const settings = "[agent]\ntimezone = 'Asia/Shanghai'\n[calendar]\nday_start = '08:00'\n"
	must(t, os.WriteFile(configPath, []byte(settings), 0o600))

	for from, want := range map[string]string{
		"2026-01-05":       `"rows":[{"site":"s","input":"meters","device":"m1","point":"energy","unit":"kWh","from":"2026-01-05T08:00:00+08:00","to":"2026-01-06T08:00:00+08:00","consumption":1.6,`,
		"2026-01-05 00:00": `"from":"2026-01-05T00:00:00+08:00","to":"2026-01-05T08:00:00+08:00","consumption":0.8,`,
	} {
		_, stdout, stderr := runOn(configPath, "report", "--point", "energy", "--from", from, "--to", "2026-01-06", "--json")
		if !strings.Contains(stdout, want) {
			t.Errorf("--from %s gives\n%s%s\nwhich lacks\n%s", from, stdout, stderr, want)
		}
	}
	_, stdout, stderr := runOn(configPath, "gaps", "--from", "2026-01-04", "--to", "2026-01-05", "--json")
	if want := `"expected":8,"good":8`; !strings.Contains(stdout, want) {
		t.Errorf("gaps up to 08:00 gives\n%s%s\nwhich lacks %s", stdout, stderr, want)
	}
}
