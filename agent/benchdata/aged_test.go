package main

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli"
)

const agedPipeline = `
[agent]
timezone = "UTC"

[[tariffs]]
name = "peak"
price = 1
hours = ["08:00-11:00"]

[[tariffs]]
name = "standard"
price = 0.5
`

func TestAnAgedStorePassesEveryLevelWithinMaxDiskAndGivesItsFirstBill(t *testing.T) {
	dir := t.TempDir()
	pipeline := filepath.Join(dir, "rollcall.toml")
	if err := os.WriteFile(pipeline, []byte(agedPipeline), 0o600); err != nil {
		t.Fatal(err)
	}
	rollcall := func(args ...string) (stdout, stderr string) {
		var out, errOut bytes.Buffer
		cli.Run(append([]string{"-c", pipeline}, args...), &out, &errOut)
		return out.String(), errOut.String()
	}

	firstBill := []string{
		"report", "--from", "2026-01-01", "--to", "2026-02-01", "--point", "energy", "--group-by", "workshop", "--json",
		"--by", "month",
	}
	billedByTariff := false
	plant := agedPlant{devices: 18, interval: billInterval, start: historyStart, days: 125, maxDisk: 2 << 20}
	// A bill by tariff needs the counters' quarter hours, so it is checked just before those go.
	plant.onCommit = func(truth agedTruth) {
		if truth.History.Pending == aging.Counters && !billedByTariff {
			billedByTariff = true
			printed, _ := rollcall(append(firstBill, "--by", "tariff")...)
			checkFirstBill(t, printed, truth, 2)
		}
	}
	truth, err := plant.fill(filepath.Join(dir, "data"), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	if !billedByTariff || truth.History.CoarseUntil[aging.Counters-1].IsZero() || truth.PeakBytes > plant.maxDisk {
		t.Errorf("the folder took %d bytes, and history is %+v", truth.PeakBytes, truth.History)
	}

	printed, _ := rollcall(firstBill...)
	checkFirstBill(t, printed, truth, 1)

	printed, stderr := rollcall("events", "--from", "2026-01-01")
	if strings.Count(printed, "history_coarsened") != int(aging.Counters) || !strings.Contains(stderr, "were given up") {
		t.Errorf("the events are\n%s%s", printed, stderr)
	}
	printed, _ = rollcall("status")
	if !strings.Contains(printed, "of a share of") || !strings.Contains(printed, "it lacks "+aging.Counters.Loses()) {
		t.Errorf("the status is\n%s", printed)
	}
}

func checkFirstBill(t *testing.T, printed string, truth agedTruth, rowsPerMeter int) {
	var bill struct {
		Rows []struct {
			Group, Tariff string
			Consumption   decimal.Decimal
		}
	}
	if err := json.Unmarshal([]byte(printed), &bill); err != nil || len(bill.Rows) != rowsPerMeter*len(truth.WattHours) {
		t.Fatalf("the bill has %d rows: %v", len(bill.Rows), err)
	}
	for _, row := range bill.Rows {
		var want int64
		for hour, wattHours := range truth.WattHours[row.Group] {
			isPeak := hour >= 8 && hour < 11
			if row.Tariff == "" || isPeak == (row.Tariff == "peak") {
				want += wattHours
			}
		}
		if !row.Consumption.Equal(decimal.New(want, -3)) {
			t.Errorf("%s has %v kWh at %s, and counted %d Wh", row.Group, row.Consumption, row.Tariff, want)
		}
	}
}
