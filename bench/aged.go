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
	// referenceFineDays is the five weeks that always stay fine, and the five weeks of growth that history leaves free.
	referenceFineDays = 70
	// The sample is so many of the reference plant's devices, for two whole blocks of summaries.
	sampleDevices = 8
	sampleDays    = 32
)

var (
	agedDevices  = pflag.Int("aged-devices", 1, "how many devices of ten points the aged store has")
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
	// coarsens says that all history is brought to the level of days in the end.
	coarsens bool
}

// agedTruth is what that prints.
type agedTruth struct {
	billTruth
	PeakBytes, PeakHistory int64
	// Reached has when history was first brought to the levels of hours, days and counters.
	Reached [3]time.Time
	// Bytes and CoarseBytes are what history has gained, by file, before and after `--coarsen`.
	Bytes, CoarseBytes map[string]int64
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
	fits := fill.printSizes(truth)
	took, err := fill.startAndBill(site, truth)
	if err != nil {
		return false, err
	}
	referenceFits, err := projectReference(site, float64(truth.Bytes["events.db"])/fill.deviceDays())
	if err != nil {
		return false, err
	}
	return fits && referenceFits && took < agedStartTarget, nil
}

func (f agedFill) deviceDays() float64 { return float64(f.devices * f.days) }

func (f agedFill) run(dir string) (agedTruth, error) {
	cmd := exec.Command("go", "run", "./agent/benchdata", "--aged",
		"--devices", strconv.Itoa(f.devices), "--days", strconv.Itoa(f.days), "--interval", f.interval.String(),
		"--start", f.start.Format(time.DateOnly), "--max-disk", strconv.FormatInt(f.maxDisk, 10),
		"--coarsen="+strconv.FormatBool(f.coarsens), dir)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return agedTruth{}, fmt.Errorf("filling the store: %w", err)
	}
	var truth agedTruth
	err = json.Unmarshal(out, &truth)
	return truth, err
}

// printSizes reports whether the folder and its history stayed within their limits, with the counters still fine.
func (f agedFill) printSizes(truth agedTruth) bool {
	share := f.maxDisk / 2
	fmt.Printf("  %d readings; the folder took at most %s, and history at most %s of its share of %s\n", truth.Readings,
		humanize.Bytes(uint64(truth.PeakBytes)), humanize.Bytes(uint64(truth.PeakHistory)), humanize.Bytes(uint64(share)))
	for i, level := range []string{"statistics by the hour", "statistics by the day", "counters by the day"} {
		if since := truth.Reached[i]; !since.IsZero() {
			fmt.Printf("  after %.1f years the oldest days began to have %s\n", since.Sub(f.start).Hours()/24/daysPerYear, level)
		}
	}
	countersAreFine := truth.Reached[len(truth.Reached)-1].IsZero()
	return truth.PeakBytes <= f.maxDisk && truth.PeakHistory <= share && countersAreFine
}

// projectReference reports whether ten years of the reference plant fit in history's share. The aged store has fewer
// gaps and fewer readings in a quarter hour, so it gives only the size of the events, in bytes for each device and day.
// The rest comes from a sample at the plant's own interval, and is multiplied by the devices and the days.
func projectReference(site rig.Site, eventBytes float64) (bool, error) {
	sample := agedFill{
		devices:  sampleDevices,
		days:     sampleDays,
		interval: referenceInterval,
		start:    time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		maxDisk:  referenceMaxDisk,
		coarsens: true,
	}
	truth, err := sample.run(filepath.Join(site.Dir, "sample"))
	if err != nil {
		return false, err
	}
	fmt.Printf("  a sample of %d devices every %v for %d days takes, for each device and day:\n",
		sample.devices, sample.interval, sample.days)
	perDay := func(title string, bytes map[string]int64) float64 {
		ledger := float64(bytes["ledger.db"]) / sample.deviceDays()
		summaries := float64(bytes["summaries.db"]) / sample.deviceDays()
		fmt.Printf("    %s: %.0f B of summaries and %.0f B of ledger\n", title, summaries, ledger)
		return summaries + ledger + eventBytes
	}
	fine := perDay("in full", truth.Bytes)
	coarse := perDay("with statistics by the day and counters by the quarter hour", truth.CoarseBytes)

	total := referenceDevices * (referenceFineDays*fine + (referenceDays-referenceFineDays)*coarse)
	fmt.Printf("  multiplied out, with %.0f B of events: %d devices for %d days, %d of them in full, take %s. Target: %s.\n",
		eventBytes, referenceDevices, referenceDays, referenceFineDays,
		humanize.SIWithDigits(total, 2, "B"), humanize.Bytes(referenceMaxDisk/2))
	return total <= referenceMaxDisk/2, nil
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
