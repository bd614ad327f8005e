package sim

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// demoPast describes the history that is generated for the demo's devices of one model, for `rollcall demo` to import.
type demoPast struct{ interval, length time.Duration }

var demoPasts = map[*plant.Model]demoPast{
	plant.Transmitter: {interval: time.Second, length: 16 * time.Minute},
	plant.Meter:       {interval: 5 * time.Second, length: 8 * time.Hour},
}

// anomaly is a time before the demo in which one point read wrongly or, with NaN, was not recorded.
type anomaly struct {
	device, point string
	ago, length   time.Duration
	add           float64
}

var pastAnomalies = []anomaly{
	{device: "th-021", point: "temperature", ago: 11 * time.Minute, length: 70 * time.Second, add: 95},
	{device: "th-021", point: "temperature", ago: 4 * time.Minute, length: 25 * time.Second, add: 95},
	{device: "th-016", point: "temperature", ago: 7 * time.Minute, length: 2 * time.Second, add: 12},
	{device: "th-012", point: "humidity", ago: 9 * time.Minute, length: 100 * time.Second, add: math.NaN()},
	{device: "em-002", point: "energy", ago: 6 * time.Minute, length: 45 * time.Second, add: math.NaN()},
	{device: "em-002", point: "energy", ago: 200 * time.Minute, length: 40 * time.Minute, add: math.NaN()},
}

// pastValue returns what a point read at a time before now, anomalies included.
func pastValue(d *plant.Device, point string, at, now time.Time) float64 {
	value := d.Value(point, at)
	for _, a := range pastAnomalies {
		elapsed := a.ago - now.Sub(at)
		if a.device == d.Name && a.point == point && elapsed >= 0 && elapsed < a.length {
			value += a.add
		}
	}
	return value
}

// table returns the past until now as CSV.
func (p demoPast) table(devices []*plant.Device, points []string, now time.Time) []byte {
	csv := []byte("time,device," + strings.Join(points, ",") + "\n")
	for at := now.Add(-p.length).Truncate(p.interval); at.Before(now); at = at.Add(p.interval) {
		for _, d := range devices {
			csv = fmt.Appendf(csv, "%d,%s", at.Unix(), d.Name)
			for _, point := range points {
				value := pastValue(d, point, at, now)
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

// keepLogs gives each transmitter a log that starts now, so that new gaps are backfilled while the gaps in the imported
// history remain. It returns the TOML table that reads the logs.
func keepLogs(devices []*plant.Device) string {
	var toml string
	for _, d := range devices {
		if d.Model != plant.Transmitter {
			continue
		}
		log := d.KeepLog(plant.LogConfig{
			Points:   []string{"temperature", "humidity", "dew_point"},
			Interval: time.Second,
			Capacity: 600,
			Since:    time.Now(),
		})
		toml = "\n" + log.TOML() // it is the same for each
	}
	return toml
}
