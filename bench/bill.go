package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

const billTarget = 2 * time.Second

const billPipeline = `
[agent]
timezone = "UTC"

[[inputs.modbus]]
name = "meters"
interval = "15m"
devices_file = "meters.csv"
points = [{ name = "energy", register = "input:0", type = "uint32", scale = 0.01, unit = "kWh", counter = true, ratio = "ct_pt" }]
` + billTariffs

const billTariffs = `
[[tariffs]]
name = "peak"
price = 1.10
hours = ["08:00-11:00", "18:00-21:00"]

[[tariffs]]
name = "valley"
price = 0.35
hours = ["22:00-06:00"]

[[tariffs]]
name = "standard"
price = 0.68
`

// tariffAt is billPipeline's tariff in an hour of the day.
func tariffAt(hour int) (name, price string) {
	switch {
	case hour >= 8 && hour < 11, hour >= 18 && hour < 21:
		return "peak", "1.10"
	case hour >= 22 || hour < 6:
		return "valley", "0.35"
	}
	return "standard", "0.68"
}

// billTruth is what `benchdata --bill` prints.
type billTruth struct {
	Readings  int
	Devices   string
	WattHours map[string][24]int64 // by workshop and hour of the day
}

type billRow struct {
	Group, Tariff     string
	Consumption, Cost decimal.Decimal
	Notes             []struct{ Kind string }
}

func monthlyBill(site rig.Site, meters int) (bool, error) {
	fmt.Printf("a month's bill by workshop for %d meters. Target: exact, in under %v.\n", meters, billTarget)
	truth, err := prepareBill(site, meters)
	if err != nil {
		return false, err
	}

	var times []time.Duration
	var summary string
	for range timedRuns {
		start := time.Now()
		result := site.Do("report", "--from", "2026-03-01", "--to", "2026-04-01",
			"--by", "month", "--by", "tariff", "--group-by", "workshop", "--json")
		times = append(times, time.Since(start).Round(time.Millisecond))
		if result.Status != 0 {
			return false, fmt.Errorf("rollcall report ended with status %d: %s", result.Status, result.Stderr)
		}
		summary, err = checkBill(result.Stdout, truth)
		if err != nil {
			return false, err
		}
	}

	slices.Sort(times)
	median := times[timedRuns/2]
	fmt.Printf("  %d readings; %s; median %v (%v to %v)\n", truth.Readings, summary, median, times[0], times[timedRuns-1])
	return median < billTarget, nil
}

// prepareBill writes a month of readings and their pipeline, and returns what the meters really used.
func prepareBill(site rig.Site, meters int) (billTruth, error) {
	fill := exec.Command("go", "run", "./agent/benchdata", "--bill", filepath.Join(site.Dir, "data"), strconv.Itoa(meters))
	fill.Stderr = os.Stderr
	out, err := fill.Output()
	if err != nil {
		return billTruth{}, fmt.Errorf("filling the store: %w", err)
	}

	var truth billTruth
	if err := json.Unmarshal(out, &truth); err != nil {
		return billTruth{}, err
	}
	err = site.WriteFiles(map[string]string{"rollcall.toml": billPipeline, "meters.csv": truth.Devices})
	return truth, err
}

// billKey identifies a row of the bill.
type billKey struct{ workshop, tariff string }

// rows returns the rows that a correct bill has.
func (t billTruth) rows() map[billKey]billRow {
	rows := map[billKey]billRow{}
	for workshop, hours := range t.WattHours {
		for hour, wattHours := range hours {
			tariff, price := tariffAt(hour)
			kWh := decimal.New(wattHours, -3)
			key := billKey{workshop: workshop, tariff: tariff}
			row := rows[key]
			row.Consumption = row.Consumption.Add(kWh)
			row.Cost = row.Cost.Add(kWh.Mul(decimal.RequireFromString(price)))
			rows[key] = row
		}
	}
	return rows
}

// checkBill compares each row with the truth, and describes the bill.
func checkBill(printed string, truth billTruth) (string, error) {
	total, notes, err := compareBill(printed, truth)
	if err != nil {
		return "", err
	}
	glitches := notes["glitch"]
	wraps := notes["declared"]
	if glitches == 0 || wraps == 0 {
		return "", fmt.Errorf("the bill must note glitches and wraps, and has these notes: %v", notes)
	}
	return fmt.Sprintf("%s, with %d glitches and %d wraps", total, glitches, wraps), nil
}

// compareBill returns an error unless each row is the truth. It describes the total, and counts the notes by their kind.
func compareBill(printed string, truth billTruth) (string, map[string]int, error) {
	var bill struct{ Rows []billRow }
	if err := json.Unmarshal([]byte(printed), &bill); err != nil {
		return "", nil, fmt.Errorf("reading the bill: %w", err)
	}

	wanted := truth.rows()
	var consumption, cost decimal.Decimal
	notes := map[string]int{}
	for _, row := range bill.Rows {
		key := billKey{workshop: row.Group, tariff: row.Tariff}
		want, ok := wanted[key]
		if !ok || !row.Consumption.Equal(want.Consumption) || !row.Cost.Equal(want.Cost) {
			return "", nil, fmt.Errorf("%s at %s has %v kWh for %v, and the truth is %v for %v",
				row.Group, row.Tariff, row.Consumption, row.Cost, want.Consumption, want.Cost)
		}
		delete(wanted, key)
		consumption = consumption.Add(row.Consumption)
		cost = cost.Add(row.Cost)
		for _, note := range row.Notes {
			notes[note.Kind]++
		}
	}

	if len(wanted) > 0 {
		return "", nil, fmt.Errorf("the bill lacks %d rows", len(wanted))
	}
	return fmt.Sprintf("%v kWh for %v, exact", consumption, cost), notes, nil
}
