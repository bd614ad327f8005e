//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

// These are the files in the agent's folder.
const (
	pipelineFile = "rollcall.toml"
	// readerPipelineFile is for commands that only read, since the agent's pipeline is at times wrong on purpose.
	readerPipelineFile = "reader.toml"
	outputFile         = "out.jsonl"
)

const (
	databaseName   = "plant"
	steadyInterval = 200 * time.Millisecond
	// settingVariants is how many values a setting cycles through as reloads change it.
	settingVariants = 5
)

var plugins = []string{
	"input-modbus", "input-rope",
	"processor-range", "processor-rate", "processor-flaws",
	"output-file", "output-influxdb", "output-mongodb",
}

// pipeline is what reloads change.
type pipeline struct {
	absent   [changingDevices]bool
	interval time.Duration
	tag      int
	// outputEdits counts the edits of the file, InfluxDB and MongoDB outputs, and so chooses a setting of each.
	outputEdits [3]int
}

// The rate check allows everything: it is there to be killed, and to keep the chain long.
const pipelineTemplate = `[agent]
listen = "127.0.0.1:0"

[[inputs.modbus]]
name = "steady"
interval = "%[1]v"
timeout = "500ms"
devices_file = "steady.csv"
%[2]s
[[inputs.modbus]]
name = "changing"
interval = "%[3]v"
timeout = "500ms"
tags = { shift = "%[4]d" }
devices_file = "changing.csv"
%[2]s
[[inputs.modbus]]
name = "logged"
interval = "1s"
timeout = "500ms"
devices_file = "logged.csv"
%[5]s
%[6]s
[[inputs.rope]]
name = "hoist"
listen = %[7]q
spacing_mm = 0.25
length_mm = 500000
channels = [{ name = "lf", scale = 100 }, { name = "lma", scale = 0.1 }]

[[processors.range]]
points = ["temperature"]
min = -40
max = 85

[[processors.rate]]
points = ["pressure"]
max_change = 1000

[[processors.flaws]]

[[outputs.file]]
path = "out.jsonl"
batch_size = %[8]d

[[outputs.influxdb]]
url = "http://%[9]s"
database = "plant"
timeout = "%[10]ds"

[[outputs.mongodb]]
uri = "mongodb://%[11]s"
database = "plant"
block_layout = "packed"
timeout = "%[12]ds"
`

func (w *world) pipelineText(p pipeline) string {
	stampedPoints := strings.Replace(plant.Transmitter.PointsTOML("temperature"), "[\n", "[\n  "+plant.StampPoints+",\n", 1)
	loggedPoints := plant.Transmitter.PointsTOML("temperature", "pressure", "clock")
	fileBatchSize := 50 + 100*(p.outputEdits[0]%settingVariants)
	influxTimeout := 10 + p.outputEdits[1]%settingVariants
	mongoTimeout := 10 + p.outputEdits[2]%settingVariants
	influxAddress := w.databases[0].proxy.address()
	mongoAddress := w.databases[1].proxy.address()

	return fmt.Sprintf(pipelineTemplate,
		steadyInterval, stampedPoints, p.interval, p.tag, loggedPoints, w.historyTable, w.ropeAddress,
		fileBatchSize, influxAddress, influxTimeout, mongoAddress, mongoTimeout)
}

// presentDevices returns those of the changing devices that a pipeline has.
func (w *world) presentDevices(p pipeline) []*plant.Device {
	var devices []*plant.Device
	for i, device := range w.changing {
		if !p.absent[i] {
			devices = append(devices, device)
		}
	}
	return devices
}

// deviceList gives each device the same row, whoever else is listed.
func deviceList(devices []*plant.Device) string {
	text := "name,address,unit_id,label\n"
	for _, d := range devices {
		text += fmt.Sprintf("%s,%s,%d,of-%[1]s\n", d.Name, d.Address, d.Unit)
	}
	return text
}

func (w *world) writePipeline(p pipeline) error {
	return w.site.WriteFiles(map[string]string{
		pipelineFile:   w.pipelineText(p),
		"changing.csv": deviceList(w.presentDevices(p)),
		"steady.csv":   deviceList(w.steady),
		"logged.csv":   deviceList(w.logged),
	})
}

func (w *world) intervals(p pipeline) map[check.Device]time.Duration {
	all := map[check.Device]time.Duration{}
	add := func(input string, devices []*plant.Device, interval time.Duration) {
		for _, d := range devices {
			all[check.Device{Input: input, Name: d.Name}] = interval
		}
	}
	add("steady", w.steady, steadyInterval)
	add("logged", w.logged, time.Second)
	add("changing", w.presentDevices(p), p.interval)
	return all
}

// terms is when each device was configured. A term that goes on has no end.
type terms map[check.Device][]check.Term

// change records that these devices and intervals took effect at some time in a window.
func (t terms) change(next map[check.Device]time.Duration, when check.Window) {
	for device := range t {
		if term := t.ongoing(device); term != nil && term.Interval != next[device] {
			term.To = when
		}
	}
	for device, interval := range next {
		if t.ongoing(device) == nil {
			t[device] = append(t[device], check.Term{Interval: interval, From: when})
		}
	}
}

// excuseRemoved lets the devices that a change has just removed lack their slots from a time on.
func (t terms) excuseRemoved(changedAt, from time.Time) {
	for _, ofDevice := range t {
		last := &ofDevice[len(ofDevice)-1]
		if last.To.Earliest.Equal(changedAt) && from.Before(changedAt) {
			last.To.Earliest = from
		}
	}
}

// ongoing returns the device's term that has not ended, or nil.
func (t terms) ongoing(device check.Device) *check.Term {
	if len(t[device]) == 0 {
		return nil
	}
	last := &t[device][len(t[device])-1]
	if !last.To.Latest.IsZero() {
		return nil
	}
	return last
}
