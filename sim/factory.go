package sim

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// One of the factory's meters was exchanged last month, for a spare that had been used before.
const (
	exchangedMeter = "press-2"
	exchangedRatio = 60
	// exchangeJump is how much more the spare showed than the meter that it replaced.
	exchangeJump = 2500
	// exchangeAfter counts from the start of the month.
	exchangeAfter = 11*24*time.Hour + 10*time.Hour + 20*time.Minute
)

const minuteLayout = "2006-01-02 15:04"

const workOrder = `Meter %s was exchanged at %s.
Old meter's last reading:  %.3f x %d = %.2f kWh
New meter's first reading: %.3f x %[4]d = %.2[7]f kWh
`

// writeFactoryPast writes what the factory's devices showed every quarter hour since the start of last month, and the
// work order for the exchanged meter. It returns the time at which that history starts.
func writeFactoryPast(dir string, now time.Time) (time.Time, error) {
	year, month, _ := now.In(plant.FactoryZone).Date()
	since := time.Date(year, month-1, 1, 0, 0, 0, 0, plant.FactoryZone)
	exchanged := since.Add(exchangeAfter)

	files := map[string][]byte{}
	for _, d := range plant.FactoryDevices() {
		point := d.Model.Points()[0]
		name := "past-" + point + ".csv"
		if files[name] == nil {
			files[name] = []byte("time,device," + point + "\n")
		}
		decimals := 0
		if point == "energy" {
			decimals = 3
		}
		for at := since; at.Before(now); at = at.Add(15 * time.Minute) {
			value := d.Value(point, at)
			if d.Name == exchangedMeter && at.Before(exchanged) {
				value -= exchangeJump
			}
			files[name] = fmt.Appendf(files[name], "%s,%s,%.*f\n", at.Format(minuteLayout), d.Name, decimals, value)
		}
		if d.Name == exchangedMeter {
			files["past-exchange.txt"] = exchangeNote(d, exchanged)
		}
	}

	if err := os.MkdirAll(dir, 0o755); err != nil {
		return since, fmt.Errorf("making the factory's folder: %w", err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return since, fmt.Errorf("writing the factory's past: %w", err)
		}
	}
	return since, nil
}

// exchangeNote returns the work order for the exchange of a meter.
func exchangeNote(meter *plant.Device, at time.Time) []byte {
	first := meter.Value("energy", at)
	last := first - exchangeJump
	return fmt.Appendf(nil, workOrder, meter.Name, at.Format(minuteLayout),
		last, exchangedRatio, last*exchangedRatio, first, first*exchangedRatio)
}
