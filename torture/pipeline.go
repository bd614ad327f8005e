//go:build linux

package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

const steadyInterval = 200 * time.Millisecond

var plugins = []string{"input-modbus", "input-rope", "processor-range", "processor-rate", "processor-flaws", "output-file", "output-influxdb", "output-mongodb"}

// pipeline is what reloads change.
type pipeline struct {
	absent   [changingDevices]bool
	interval time.Duration
	tag      int
	outputs  [3]int // chooses a setting of each
}

// The rate check allows everything: it is there to be killed, and to keep the chain long.
const pipelineText = `[agent]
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

func (w *world) text(p pipeline) string {
	stamped := strings.Replace(plant.Transmitter.PointsTOML("temperature"), "[\n", "[\n  "+plant.StampPoints+",\n", 1)
	return fmt.Sprintf(pipelineText, steadyInterval, stamped, p.interval, p.tag,
		plant.Transmitter.PointsTOML("temperature", "pressure", "clock"), w.history, w.ropeTo, 50+100*(p.outputs[0]%5),
		w.databases[0].proxy.address(), 10+p.outputs[1]%5, w.databases[1].proxy.address(), 10+p.outputs[2]%5)
}

func (w *world) present(p pipeline) (devices []*plant.Device) {
	for i, d := range w.changing {
		if !p.absent[i] {
			devices = append(devices, d)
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

func (w *world) write(p pipeline) error {
	return errors.Join(w.site.Write("rollcall.toml", w.text(p)), w.site.Write("changing.csv", deviceList(w.present(p))),
		w.site.Write("steady.csv", deviceList(w.steady)), w.site.Write("logged.csv", deviceList(w.logged)))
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
	add("changing", w.present(p), p.interval)
	return all
}

// terms is when each device was configured. A term that goes on has no end.
type terms map[check.Device][]check.Term

// change notes that these devices and intervals took over at some time in a window.
func (all terms) change(next map[check.Device]time.Duration, when check.Window) {
	for device, own := range all {
		if t := &own[len(own)-1]; t.To.Latest.IsZero() && t.Interval != next[device] {
			t.To = when
		}
	}
	for device, interval := range next {
		if own := all[device]; len(own) == 0 || !own[len(own)-1].To.Latest.IsZero() {
			all[device] = append(own, check.Term{Interval: interval, From: when})
		}
	}
}
