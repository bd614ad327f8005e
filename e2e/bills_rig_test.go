package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
)

// meterSite is a site whose input "meters" has counters, which tests import and bill.
type meterSite struct {
	*site
}

func newMeterSite(t *testing.T, pipeline string) *meterSite {
	return &meterSite{site: newSite(t, pipeline)}
}

// meterPipeline is a pipeline with one counter, energy. Its empty fields take defaults.
type meterPipeline struct {
	zone, interval, devices, point, rest string
}

func (p meterPipeline) String() string {
	return fmt.Sprintf(`[agent]
timezone = %q
[[inputs.modbus]]
name = "meters"
interval = %q
devices = [%s]
points = [{ name = "energy", register = "holding:0", unit = "kWh", counter = true, %s }]
%s`,
		cmp.Or(p.zone, "Asia/Shanghai"),
		cmp.Or(p.interval, "1h"),
		cmp.Or(p.devices, `{ name = "m1", address = "127.0.0.1:1" }`),
		cmp.Or(p.point, `type = "uint32", scale = 0.01`),
		p.rest)
}

// counterTable returns a table of a counter, whose value at step i is value(i).
func counterTable(start string, step time.Duration, count int, value func(i int) float64) string {
	first, err := time.Parse("2006-01-02 15:04", start)
	if err != nil {
		panic(err)
	}
	table := []byte("time,energy\n")
	for i := range count {
		at := first.Add(time.Duration(i) * step)
		table = fmt.Appendf(table, "%s,%s\n", at.Format("2006-01-02 15:04"), decimal.NewFromFloat(value(i)).Round(3))
	}
	return string(table)
}

// importTable imports a CSV table, and returns all that the command printed.
func (s *meterSite) importTable(table string, flags ...string) string {
	s.t.Helper()
	must(s.t, s.Write("readings.csv", table))
	result := s.expect(0, append([]string{"import", "readings.csv", "--input", "meters"}, flags...)...)
	return result.Stdout + result.Stderr
}

type billRow struct {
	Consumption, Cost *decimal.Decimal
	Unbooked          decimal.Decimal
	Estimated         bool
	Notes             []struct{ Kind string }
}

type bill struct {
	Rows, Totals []billRow
	Questions    []struct {
		Amount       decimal.Decimal
		Text, Remedy string
		Commands     []string
	}
}

// bill makes a report that must have so many open questions, and the exit status that goes with them.
func (s *meterSite) bill(questions int, flags string) bill {
	s.t.Helper()
	result := s.expect(min(questions, 1), append([]string{"report", "--json"}, strings.Fields(flags)...)...)
	var b bill
	must(s.t, json.Unmarshal([]byte(result.Stdout), &b))
	if len(b.Questions) != questions || strings.Contains(result.Stderr, "OPEN QUESTION") != (questions > 0) {
		s.t.Fatalf("report %s has %d open questions, want %d\n%s", flags, len(b.Questions), questions, result.Stderr)
	}
	return b
}

// assertConsumption fails unless the rows have these consumptions.
// A "~" before one says that it is estimated, and "-" that it is unknown.
func assertConsumption(t *testing.T, rows []billRow, want string) {
	t.Helper()
	var got []string
	for _, r := range rows {
		switch {
		case r.Consumption == nil:
			got = append(got, "-")
		case r.Estimated:
			got = append(got, "~"+r.Consumption.String())
		default:
			got = append(got, r.Consumption.String())
		}
	}
	if !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("the consumption is %s, want %s", strings.Join(got, " "), want)
	}
}

// paste runs a line in a shell, as a user would who copies it.
func (s *meterSite) paste(line string) {
	s.t.Helper()
	shell := exec.Command("sh", "-c", line)
	shell.Dir = s.Dir
	shell.Env = append(os.Environ(), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	if out, err := shell.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", line, err, out)
	}
}

// onePoint is an input with one device and one point. Its verbs take the interval, and whether the point is a counter.
const onePoint = `[[inputs.modbus]]
name = "meters"
interval = %q
devices = [{ name = "m1", address = "127.0.0.1:1" }]
points = [{ name = "energy", register = "holding:0", type = "float64", counter = %v }]
`
