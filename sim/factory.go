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

const workOrder = `Meter %s was exchanged at %s.
Old meter's last reading:  %.3f x %d = %.2f kWh
New meter's first reading: %.3f x %[4]d = %.2[7]f kWh
`

// writeFactoryPast writes what the factory's devices showed every quarter hour
// since the start of last month, which it returns, and the note of the exchange.
func writeFactoryPast(dir string, now time.Time) (time.Time, error) {
	year, month, _ := now.In(plant.FactoryZone).Date()
	since := time.Date(year, month-1, 1, 0, 0, 0, 0, plant.FactoryZone)
	exchanged := since.Add(exchangeAfter)

	tables := map[string][]byte{}
	var note []byte
	for _, d := range plant.FactoryDevices() {
		point := d.Model.Points()[0]
		decimals := 0
		if point == "energy" {
			decimals = 3
		}
		if tables[point] == nil {
			tables[point] = []byte("time,device," + point + "\n")
		}
		for at := since; at.Before(now); at = at.Add(15 * time.Minute) {
			value := d.Value(point, at)
			if d.Name == exchangedMeter && at.Before(exchanged) {
				value -= exchangeJump
			}
			tables[point] = fmt.Appendf(tables[point], "%s,%s,%.*f\n", at.Format("2006-01-02 15:04"), d.Name, decimals, value)
		}
		if d.Name == exchangedMeter {
			first := d.Value(point, exchanged)
			last := first - exchangeJump
			note = fmt.Appendf(nil, workOrder, d.Name, exchanged.Format("2006-01-02 15:04"), last, exchangedRatio, last*exchangedRatio, first, first*exchangedRatio)
		}
	}

	if err := os.MkdirAll(dir, 0o755); err != nil {
		return since, fmt.Errorf("making the factory's folder: %w", err)
	}
	for name, content := range map[string][]byte{"past-energy.csv": tables["energy"], "past-parts.csv": tables["parts"], "past-exchange.txt": note} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return since, fmt.Errorf("writing the factory's past: %w", err)
		}
	}
	return since, nil
}
