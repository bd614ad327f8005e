package e2e

import (
	"bufio"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// startFactory copies conf/factory and runs its simulator on a free port. It returns the start of last month.
func startFactory(t *testing.T) (*site, time.Time) {
	s := newSite(t, "")
	sim := exec.Command(filepath.Join(bin, "rollcall-sim"), "--factory", s.Dir, "--port", "0", "--exit-with-stdin")
	sim.Stderr = os.Stderr
	stdin, err := sim.StdinPipe()
	must(t, err)
	stdout, err := sim.StdoutPipe()
	must(t, err)
	must(t, sim.Start())
	t.Cleanup(func() {
		stdin.Close()
		must(t, sim.Wait())
	})

	ready, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	found := regexp.MustCompile(`main at (\S+) .* since (\S+)`).FindStringSubmatch(ready)
	if found == nil {
		t.Fatalf("the simulator says %q", ready)
	}

	month, err := time.ParseInLocation(time.DateOnly, found[2], plant.FactoryZone)
	must(t, err)
	must(t, s.Write("rollcall.toml",
		strings.ReplaceAll(readFile(t, "../conf/factory/rollcall.toml"), "127.0.0.1:5020", found[1])))
	must(t, s.Write("meters.csv", readFile(t, "../conf/factory/meters.csv")))
	return s, month
}

// factoryPrice is what conf/factory asks in the hour that begins at this time.
func factoryPrice(at time.Time) float64 {
	date := at.Format(time.DateOnly)
	hour := at.Hour()
	workday := at.Weekday() != time.Saturday && at.Weekday() != time.Sunday || date == "2026-10-10"
	peak := workday && (hour >= 8 && hour < 11 || hour >= 18 && hour < 21)
	switch {
	case date >= "2026-10-01" && date <= "2026-10-07" || date == "2027-01-01":
		return 0.30
	case peak && date < "2026-12-16":
		return 1.05
	case peak:
		return 1.10
	case hour >= 22 || hour < 6:
		return 0.35
	}
	return 0.68
}

// workshopsTruth returns the kWh of each row of the factory's bill.
func workshopsTruth(from, to time.Time) map[string]float64 {
	used := func(device string) float64 { return plant.FactoryTruth(device, from, to) }
	presses := used("press-1") + used("press-2")
	return map[string]float64{
		"press":         presses + 0.6*used("compressor"),
		"paint":         used("paint") + 0.4*used("compressor"),
		"assembly":      used("assembly"),
		"overhead":      used("main") - presses - used("paint") - used("assembly") - used("compressor"),
		"(no workshop)": used("main"),
	}
}

// factoryRow is a row of the factory's report.
type factoryRow struct {
	Group             string
	Consumption, Cost float64
	Estimated         bool
}

// This test follows the steps in docs/billing.md.
func TestTheFactorysBillIsWhatTheSimulatorUsed(t *testing.T) {
	s, from := startFactory(t)
	to := from.AddDate(0, 1, 0)
	if checked := s.expect(0, "check"); strings.Contains(checked.Stdout+checked.Stderr, "warning") {
		t.Errorf("check warns:\n%s%s", checked.Stdout, checked.Stderr)
	}

	checkMainMeterReading(t, s)

	s.expect(0, "import", "past-energy.csv", "--input", "meters", "--apply-ratio")
	s.expect(0, "import", "past-parts.csv", "--input", "lines")
	s.start()
	s.awaitHealthy()
	report := func(status int, flags ...string) string {
		t.Helper()
		return s.expect(status, append([]string{
			"report",
			"--from", from.Format(time.DateOnly),
			"--to", to.Format(time.DateOnly),
			"--by", "month",
		}, flags...)...).Stdout
	}

	open := report(1, "--point", "energy", "--group-by", "workshop")
	if !strings.Contains(open, "correct exchange --input meters --device press-2") {
		t.Errorf("the exchange is no open question:\n%s", open)
	}
	note := regexp.MustCompile(`(?s)at (.*?)\.\n.*?= (\S+) kWh.*= (\S+) kWh`).FindStringSubmatch(s.readFile("past-exchange.txt"))
	s.expect(0, "correct", "exchange", "--input", "meters", "--device", "press-2", "--at", note[1], "--old", note[2],
		"--new", note[3], "--reason", "work order 1187")

	rows := func(flags ...string) []factoryRow {
		t.Helper()
		var printed struct{ Rows []factoryRow }
		must(t, json.Unmarshal([]byte(report(0, append(flags, "--json")...)), &printed))
		return printed.Rows
	}

	checkWorkshopBills(t, rows("--point", "energy", "--group-by", "workshop", "--by", "tariff"), from, to)

	perPart := workshopsTruth(from, to)["press"] / plant.FactoryTruth("press-line", from, to)
	if got := rows("--device", "energy-per-part"); len(got) != 1 || math.Abs(got[0].Consumption-perPart) > 1e-4 {
		t.Errorf("the energy for each part is %+v, want %v", got, perPart)
	}
	report(0, "--point", "energy", "--group-by", "workshop", "--xlsx", "bill.xlsx")
	if !strings.HasPrefix(s.readFile("bill.xlsx"), "PK") {
		t.Error("no workbook was written")
	}

	must(t, s.Write("rollcall.toml", strings.Replace(s.readFile("rollcall.toml"), "price = 0.68", "price = 0.70", 1)))
	if reloaded := s.expect(0, "reload"); !strings.Contains(reloaded.Stdout+reloaded.Stderr, "this reprices past reports") {
		t.Errorf("a price that was edited in place gives:\n%s%s", reloaded.Stdout, reloaded.Stderr)
	}
}

// checkWorkshopBills compares each workshop's consumption and cost with what the simulator used in [from, to).
func checkWorkshopBills(t *testing.T, rows []factoryRow, from, to time.Time) {
	consumption := map[string]float64{}
	cost := map[string]float64{}
	trueCost := map[string]float64{}
	for _, r := range rows {
		consumption[r.Group] += r.Consumption
		cost[r.Group] += r.Cost
		if r.Estimated {
			t.Errorf("%+v is estimated", r)
		}
	}

	for at := from; at.Before(to); at = at.Add(time.Hour) {
		for workshop, used := range workshopsTruth(at, at.Add(time.Hour)) {
			trueCost[workshop] += used * factoryPrice(at)
		}
	}

	truth := workshopsTruth(from, to)
	for workshop, used := range truth {
		// The main meter's last digit is 1 kWh, and is rounded at each change of price.
		if math.Abs(consumption[workshop]-used) > 1.5 || math.Abs(cost[workshop]-trueCost[workshop]) > 10 {
			t.Errorf("%s is billed %v kWh for %v, and used %v for %v", workshop, consumption[workshop], cost[workshop],
				used, trueCost[workshop])
		}
	}
	if len(consumption) != len(truth) {
		t.Errorf("the bill is for %v", consumption)
	}
}

// checkMainMeterReading compares a poll of the main meter with what the simulator has counted.
func checkMainMeterReading(t *testing.T, s *site) {
	result := s.expect(0, "read", "--input", "meters", "--device", "main")
	polled := regexp.MustCompile(`([\d.]+) kWh`).FindStringSubmatch(result.Stdout)
	value, err := strconv.ParseFloat(polled[1], 64)
	must(t, err)
	if counted := plant.FactoryTruth("main", time.Time{}, time.Now()); math.Abs(value-counted) > 10 {
		t.Errorf("the main meter reads %v, and has counted %v", value, counted)
	}
}
