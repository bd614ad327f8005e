package sim

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	pipelineFile     = "rollcall.toml"
	transmittersFile = "transmitters.csv"
	metersFile       = "meters.csv"

	// signature marks a folder whose files may be replaced.
	signature = "# Written by rollcall-sim, which replaces this file and its device lists at each start.\n"
)

const inputTable = `
[[inputs.modbus]]
name = %q
interval = "%s"
timeout = "%s"
devices_file = %q
%s`

const transmitterChecks = `
[[processors.range]]
points = ["temperature"]
min = -40
max = 85

[[processors.rate]]
points = ["temperature"]
max_change = 2
`

const meterChecks = `
[[processors.range]]
points = ["voltage_*"]
min = 180
max = 280

[[processors.rate]]
points = ["voltage_*"]
max_change = 5
`

const outputTable = `
[[outputs.file]]
path = "out.jsonl"
`

// writePipeline writes a pipeline that collects the plant, and returns its path.
func writePipeline(o *options, all []*plant.Device) (string, error) {
	if err := checkReplaceable(o.dir); err != nil {
		return "", err
	}
	if err := os.MkdirAll(o.dir, 0o755); err != nil {
		return "", fmt.Errorf("making the pipeline's folder: %w", err)
	}
	for name, content := range pipelineFiles(o, all) {
		if err := os.WriteFile(filepath.Join(o.dir, name), content, 0o644); err != nil {
			return "", fmt.Errorf("writing the pipeline: %w", err)
		}
	}
	return filepath.Join(o.dir, pipelineFile), nil
}

// checkReplaceable protects a user's own pipeline from `--dir .`.
func checkReplaceable(dir string) error {
	old, err := os.ReadFile(filepath.Join(dir, pipelineFile))
	if err == nil && bytes.HasPrefix(old, []byte(signature)) {
		return nil
	}
	for _, name := range []string{pipelineFile, transmittersFile, metersFile} {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return usageError{fmt.Errorf("%s would be replaced, and rollcall-sim did not write the pipeline there; choose another --dir", path)}
		}
	}
	return nil
}

// modbusInput is the input that collects the devices of one model.
type modbusInput struct {
	name        string
	devicesFile string
	model       *plant.Model
	points      []string
	tables      string // the TOML that follows the input's own keys
}

func modbusInputs(o *options) []modbusInput {
	return []modbusInput{
		{
			name:        "env",
			devicesFile: transmittersFile,
			model:       plant.Transmitter,
			points:      []string{"temperature", "humidity", "dew_point"},
			tables:      o.history + transmitterChecks,
		},
		{
			name:        "meters",
			devicesFile: metersFile,
			model:       plant.Meter,
			points:      []string{"voltage_l1", "voltage_l2", "voltage_l3", "power", "energy"},
			tables:      meterChecks,
		},
	}
}

// pipelineFiles returns the content of the pipeline, and of the files beside it, by name.
func pipelineFiles(o *options, all []*plant.Device) map[string][]byte {
	toml := []byte(signature)
	for _, fault := range o.faults {
		toml = fmt.Appendf(toml, "# Fault: %q\n", fault)
	}
	site := "sim"
	if o.demo {
		site = "demo"
	}

	toml = fmt.Appendf(toml, "\n[agent]\nsite = %q\n", site)

	files := map[string][]byte{}
	for _, input := range modbusInputs(o) {
		devices := slices.DeleteFunc(slices.Clone(all), func(d *plant.Device) bool { return d.Model != input.model })
		if len(devices) == 0 {
			continue
		}
		files[input.devicesFile] = plant.DevicesCSV(devices)
		interval, timeout := pollTiming(o.plant)
		if o.demo {
			past := demoPasts[input.model]
			interval = past.interval
			files["history-"+input.name+".csv"] = past.table(devices, input.points, time.Now())
		}
		points := input.model.PointsTOML(input.points...)
		toml = fmt.Appendf(toml, inputTable, input.name, interval, timeout, input.devicesFile, points)
		if o.plant.RTU {
			toml = append(toml, "framing = \"rtu\"\n"...)
		}
		toml = append(toml, input.tables...)
	}

	if o.rope.metres > 0 {
		toml = append(toml, o.rope.tables()...)
	}
	files[pipelineFile] = append(toml, outputTable...)
	return files
}

// pollTiming returns an interval and a timeout in which every healthy device answers.
func pollTiming(c plant.Config) (interval, timeout time.Duration) {
	const margin = 300 * time.Millisecond
	poll := c.Delay
	if c.Meters > 0 {
		poll *= 3 // a meter's points lie in three runs of registers
	}
	timeout = max(500*time.Millisecond, poll+margin)
	round := poll*time.Duration(c.Units) + margin
	return (round + time.Second - 1).Truncate(time.Second), timeout
}
