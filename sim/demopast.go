package sim

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// past is what the demo's devices of one model measured before it began, for `rollcall demo` to import.
type past struct{ interval, length time.Duration }

var demoPasts = map[*plant.Model]past{
	plant.Transmitter: {time.Second, 16 * time.Minute},
	plant.Meter:       {5 * time.Second, 8 * time.Hour},
}

// mishap is a time before the demo in which one point read wrongly or, with NaN, was not recorded.
type mishap struct {
	device, point string
	ago, length   time.Duration
	add           float64
}

var mishaps = []mishap{
	{"th-021", "temperature", 11 * time.Minute, 70 * time.Second, 95},
	{"th-021", "temperature", 4 * time.Minute, 25 * time.Second, 95},
	{"th-016", "temperature", 7 * time.Minute, 2 * time.Second, 12},
	{"th-012", "humidity", 9 * time.Minute, 100 * time.Second, math.NaN()},
	{"em-002", "energy", 6 * time.Minute, 45 * time.Second, math.NaN()},
	{"em-002", "energy", 200 * time.Minute, 40 * time.Minute, math.NaN()},
}

func (p past) table(devices []*plant.Device, points []string, now time.Time) []byte {
	csv := []byte("time,device," + strings.Join(points, ",") + "\n")
	for at := now.Add(-p.length).Truncate(p.interval); at.Before(now); at = at.Add(p.interval) {
		for _, d := range devices {
			csv = fmt.Appendf(csv, "%d,%s", at.Unix(), d.Name)
			for _, point := range points {
				value := d.Value(point, at)
				for _, m := range mishaps {
					if since := m.ago - now.Sub(at); m.device == d.Name && m.point == point && since >= 0 && since < m.length {
						value += m.add
					}
				}
				csv = append(csv, ',')
				if !math.IsNaN(value) {
					csv = strconv.AppendFloat(csv, value, 'f', -1, 64)
				}
			}
			csv = append(csv, '\n')
		}
	}
	return csv
}

// keepLogs gives each transmitter a log from now on, so that its gaps are backfilled and
// those of the past stay. It returns the table that reads the logs.
func keepLogs(devices []*plant.Device) (toml string) {
	for _, d := range devices {
		if d.Model == plant.Transmitter {
			toml = "\n" + d.KeepLog(plant.LogConfig{
				Points:   []string{"temperature", "humidity", "dew_point"},
				Interval: time.Second,
				Capacity: 600,
				Since:    time.Now(),
			}).TOML()
		}
	}
	return toml
}
