package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	agedStartTarget = 2 * time.Second
	// The reference plant has 1,000 devices of ten points in the default max_disk of 10 GB, and history has half of that.
	referenceDevices  = 1000
	referenceInterval = 10 * time.Second
	referenceDays     = 3652
	referenceMaxDisk  = 10e9
	agedPoints        = 10
	daysPerYear       = 365.25
)

var (
	agedDevices  = pflag.Int("aged-devices", 10, "how many devices of ten points the aged store has")
	agedInterval = pflag.Duration("aged-interval", 5*time.Minute, "how often they are polled")
	agedYears    = pflag.Float64("aged-years", 10, "for how long")
)

const agedInput = `
[[inputs.modbus]]
name = "meters"
interval = "%v"
devices_file = "meters.csv"
points = [
  { name = "energy", register = "input:0", type = "uint32", scale = 0.01, unit = "kWh", counter = true },
  { name = "reactive", register = "input:2", type = "uint32", scale = 0.01, unit = "kvarh", counter = true },
]
`

// agedFill is a call of `benchdata --aged`.
type agedFill struct {
	devices, days int
	interval      time.Duration
	start         time.Time
	maxDisk       int64
}

// agedTruth is what that prints.
type agedTruth struct {
	billTruth
	PeakBytes int64
	Bytes     map[string]int64 // of history, by file
	History   struct {
		Bytes       int64
		CoarseUntil [3]time.Time `json:"coarse_until"`
	}
}

func agedStore(site rig.Site) (bool, error) {
	const minYears = 0.1
	if *agedDevices < 1 || *agedYears < minYears {
		return false, errors.New("--aged-devices must be at least 1, and --aged-years at least 0.1")
	}
	// The store begins with a month, and ends last midnight.
	today := time.Now().UTC().Truncate(24 * time.Hour)
	start := today.AddDate(0, 0, -int(*agedYears*daysPerYear))
	start = start.AddDate(0, 0, 1-start.Day())
	fill := agedFill{
		devices:  *agedDevices,
		days:     int(today.Sub(start).Hours() / 24),
		interval: *agedInterval,
		start:    start,
		maxDisk:  int64(*agedDevices) * referenceMaxDisk / referenceDevices,
	}
	fmt.Printf("%d devices × %d points every %v for %d days, with 1 %% of polls failing. "+
		"Targets: within a max_disk of %s, a start in under %v, and an exact bill for the first month.\n",
		fill.devices, agedPoints, fill.interval, fill.days, humanize.Bytes(uint64(fill.maxDisk)), agedStartTarget)

	truth, err := fill.run(filepath.Join(site.Dir, "data"))
	if err != nil {
		return false, err
	}
	fmt.Printf("  %d readings; the folder took at most %s\n", truth.Readings, humanize.Bytes(uint64(truth.PeakBytes)))
	fill.printHistory(truth)

	took, err := fill.startAndBill(site, truth)
	if err != nil {
		return false, err
	}
	if err := printReferenceRate(site, today); err != nil {
		return false, err
	}
	return truth.PeakBytes <= fill.maxDisk && took < agedStartTarget, nil
}

func (f agedFill) run(dir string) (agedTruth, error) {
	cmd := exec.Command("go", "run", "./agent/benchdata", "--aged",
		"--devices", strconv.Itoa(f.devices), "--days", strconv.Itoa(f.days), "--interval", f.interval.String(),
		"--start", f.start.Format(time.DateOnly), "--max-disk", strconv.FormatInt(f.maxDisk, 10), dir)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return agedTruth{}, fmt.Errorf("filling the store: %w", err)
	}
	var truth agedTruth
	err = json.Unmarshal(out, &truth)
	return truth, err
}

func (f agedFill) printHistory(truth agedTruth) {
	pointDays := float64(f.devices * agedPoints * f.days)
	fmt.Print("  history, in bytes for each point and day:")
	for _, part := range []string{"ledger", "summaries", "events"} {
		fmt.Printf(" %s %.1f;", part, float64(truth.Bytes[part+".db"])/pointDays)
	}
	reference := float64(truth.History.Bytes) / pointDays * referenceDevices * agedPoints * referenceDays
	fmt.Printf(" that makes %s for 10,000 points and ten years\n", humanize.Bytes(uint64(reference)))
	for i, level := range []string{"hours", "days", "counters"} {
		if until := truth.History.CoarseUntil[i]; !until.IsZero() {
			fmt.Printf("  at the level of %s until %s\n", level, until.Format(time.DateOnly))
		}
	}
}

// printReferenceRate measures a short time at the reference plant's interval, which has more gaps in a day.
func printReferenceRate(site rig.Site, today time.Time) error {
	const devices, days = 20, 10
	fill := agedFill{
		devices:  devices,
		days:     days,
		interval: referenceInterval,
		start:    today.AddDate(0, 0, -days),
		maxDisk:  referenceMaxDisk,
	}
	truth, err := fill.run(filepath.Join(site.Dir, "reference"))
	if err != nil {
		return err
	}
	fmt.Printf("  %d devices every %v for %d days, before any coarsening:\n", devices, referenceInterval, days)
	fill.printHistory(truth)
	return nil
}

// startAndBill checks the first month's bill on a running agent. It returns the time until that answered `status`.
func (f agedFill) startAndBill(site rig.Site, truth agedTruth) (time.Duration, error) {
	simulator, err := startLargePlant(plant.Config{Blanks: f.devices})
	if err != nil {
		return 0, err
	}
	defer simulator.Close()
	if err := f.writePipeline(site, simulator.Devices()); err != nil {
		return 0, err
	}

	began := time.Now()
	agent, err := site.Start()
	if err != nil {
		return 0, err
	}
	defer agent.Kill()
	var status rig.Status
	for !status.Running {
		if time.Since(began) > firstPollTimeout {
			return 0, fmt.Errorf("the agent did not start: %s", site.Log())
		}
		status, _ = site.Status() // It can fail while the agent starts.
	}
	took := time.Since(began).Round(time.Millisecond)
	used, err := usageOf([]int{status.PID})
	if err != nil {
		return 0, err
	}
	fmt.Printf("  the agent answered after %v, with %v of CPU and %.0f MiB\n", took, used.cpu.Round(time.Millisecond), used.mib)

	if err := f.checkFirstBill(site, truth); err != nil {
		return 0, err
	}
	return took, agent.Stop()
}

func (f agedFill) writePipeline(site rig.Site, devices []*plant.Device) error {
	var list strings.Builder
	list.WriteString("name,address,workshop\n")
	for i, device := range devices {
		fmt.Fprintf(&list, "%[1]s,%[2]s,%[1]s\n", fmt.Sprintf("m-%04d", i+1), device.Address)
	}
	agent := fmt.Sprintf("[agent]\ntimezone = 'UTC'\nmax_disk = '%dB'\n", f.maxDisk)
	return site.WriteFiles(map[string]string{
		"rollcall.toml": agent + fmt.Sprintf(agedInput, f.interval) + billTariffs,
		"meters.csv":    list.String(),
	})
}

func (f agedFill) checkFirstBill(site rig.Site, truth agedTruth) error {
	result := site.Do("report", "--from", f.start.Format(time.DateOnly), "--to", f.start.AddDate(0, 1, 0).Format(time.DateOnly),
		"--by", "month", "--by", "tariff", "--point", "energy", "--group-by", "workshop", "--json")
	if result.Status != 0 {
		return fmt.Errorf("rollcall report ended with status %d: %s", result.Status, result.Stderr)
	}
	total, _, err := compareBill(result.Stdout, truth.billTruth)
	if err != nil {
		return err
	}
	fmt.Printf("  the first month's bill: %s\n", total)
	return nil
}
