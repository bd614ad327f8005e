package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// task is what a collector is to poll, and where it is to send the readings.
type task struct {
	site    rig.Site
	devices []*plant.Device
	points  []string // the first of the model's, and so holding registers from 0
	checked bool
	url     string
}

// collector is a program whose cost is measured.
type collector struct {
	name string
	// command writes the configuration for a task, and returns the command that does it each second.
	command func(task) (*exec.Cmd, error)
}

const (
	rollcallName       = "Rollcall"
	bareLoopName       = "bare loop"
	telegrafMemoryName = "Telegraf, memory"
	telegrafDiskName   = "Telegraf, disk"
)

// collectors returns Rollcall, and the others whose names contain filter. Telegraf needs its program.
func collectors(telegrafProgram, filter string) ([]collector, error) {
	all := []collector{
		{name: rollcallName, command: rollcallCommand},
		{name: bareLoopName, command: bareCommand},
	}
	if telegrafProgram != "" {
		path, err := findProgram(telegrafProgram)
		if err != nil {
			return nil, fmt.Errorf("PEER_BIN must name Telegraf's program: %w", err)
		}
		all = append(all,
			collector{name: telegrafMemoryName, command: telegraf{program: path, buffer: "memory"}.command},
			collector{name: telegrafDiskName, command: telegraf{program: path, buffer: "disk"}.command},
		)
	}
	isFilteredOut := func(c collector) bool { return c.name != rollcallName && !strings.Contains(c.name, filter) }
	return slices.DeleteFunc(all, isFilteredOut), nil
}

// findProgram returns an absolute path, since a collector runs in another folder.
func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// start returns once the collector has polled its last device.
func (c collector) start(t task) (*process, error) {
	cmd, err := c.command(t)
	if err != nil {
		return nil, err
	}
	cmd.Dir = t.site.Dir
	running, err := startProcess(cmd)
	if err != nil {
		return nil, err
	}
	return running, running.awaitPoll(t.devices[len(t.devices)-1])
}

// programs returns the processes that count towards the collector's cost. Rollcall's include its plugins.
func (c collector) programs(site rig.Site, running *process) ([]program, error) {
	if c.name != rollcallName {
		return []program{{name: c.name, pid: running.cmd.Process.Pid}}, nil
	}
	status, err := site.Status()
	if err != nil {
		return nil, err
	}

	programs := []program{{name: "agent", pid: status.PID}}
	for _, p := range status.Plugins {
		programs = append(programs, program{name: p.Type, pid: p.PID})
	}
	return programs, nil
}

const costPipeline = `[[outputs.influxdb]]
url = %q
database = 'plant'
[[inputs.modbus]]
name = 'env'
devices_file = 'devices.csv'
%s
%s`

// costChecks pass all that the simulator measures, and neither of the values that [costSink] plants.
const costChecks = `[[processors.range]]
min = -200
max = 2000
[[processors.rate]]
max_change = 50
`

// writePipeline configures Rollcall for the task. The schedule is lines of the input's table.
func (t task) writePipeline(schedule string) error {
	pipeline := fmt.Sprintf(costPipeline, t.url, schedule, t.devices[0].Model.PointsTOML(t.points...))
	if t.checked {
		pipeline += costChecks
	}
	return writePipeline(t.site, pipeline, t.devices)
}

func rollcallCommand(t task) (*exec.Cmd, error) {
	if err := t.writePipeline("interval = '1s'"); err != nil {
		return nil, err
	}
	return t.site.Command("run"), nil
}

// Telegraf does not compress here, as Rollcall does not, and has room for ten seconds of the largest load.
const telegrafAgent = `[agent]
interval = '1s'
omit_hostname = true
metric_batch_size = 5000
metric_buffer_limit = 100000
buffer_strategy = %q
buffer_directory = 'data'
[[outputs.influxdb]]
urls = [%q]
database = 'plant'
skip_database_creation = true
content_encoding = 'identity'
`

const telegrafInput = `[[inputs.modbus]]
name = 'env'
controller = 'tcp://%s'
timeout = '1s'
configuration_type = 'request'
exclude_register_type_tag = true
[[inputs.modbus.request]]
slave_id = 1
register = 'holding'
measurement = 'env'
fields = [%s]
tags = { device = %q, area = '%c' }
`

// telegrafTypes describes the simulated transmitter's holding registers, from 0. A concentrator repeats them.
var telegrafTypes = []string{
	"'INT16', scale = 0.1", "'UINT16', scale = 0.1", "'INT16', scale = 0.1", "'UINT16', scale = 0.1", "'UINT16'",
	"'UINT16'", "'UINT16', scale = 0.1", "'UINT16'", "'UINT16', scale = 0.01", "'INT16'",
}

// telegraf is Telegraf's program with one of its buffer strategies.
type telegraf struct{ program, buffer string }

func (t telegraf) command(work task) (*exec.Cmd, error) {
	const areas = "ABCD" // as in the simulator's list of devices
	var fields strings.Builder
	for i, name := range work.points {
		fmt.Fprintf(&fields, "{ address = %d, name = %q, type = %s },\n", i, name, telegrafTypes[i%transmitterPoints])
	}

	var config strings.Builder
	fmt.Fprintf(&config, telegrafAgent, t.buffer, work.url)
	for i, device := range work.devices {
		fmt.Fprintf(&config, telegrafInput, device.Address, fields.String(), device.Name, areas[i%len(areas)])
	}
	if err := work.site.Write("telegraf.conf", config.String()); err != nil {
		return nil, err
	}
	return exec.Command(t.program, "--config", "telegraf.conf"), nil
}
