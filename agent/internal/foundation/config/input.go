package config

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

const (
	minInterval       = 100 * time.Millisecond
	maxInterval       = 24 * time.Hour
	maxDefaultTimeout = 3 * time.Second
)

// inputLoader builds one input and its devices.
type inputLoader struct {
	checker
	in     *Input
	plugin *wire.Description
	tags   map[string]string
	taken  names
	// deviceKeys are the core's keys of a device, less those that the plugin keeps.
	deviceKeys []*wire.Setting
	// defaults is what the input says of all its devices.
	defaults meterValues
	// decimal reads the numbers of the file that the devices now come from.
	decimal ratio.Decimal
}

func (l *loader) input(p pluginTable) {
	c := l.checker(p.node, "input", fmt.Sprintf("input %q", p.typ))
	values := c.split(withoutKeptKeys(inputKeys, p.plugin), p.plugin)
	t := inputTable{Name: p.typ}
	c.decode(values, &t)
	l.nameInput(c, t.Name)
	in := &Input{Type: p.typ, Name: t.Name, DemoteAfter: t.DemoteAfter, Refresh: t.Refresh, Settings: c.Settings}
	in.Interval, in.Offset, in.Timeout = c.timing(t)
	il := &inputLoader{checker: c, in: in, plugin: p.plugin, tags: c.mergeTags(nil, values), taken: names{}}
	il.deviceKeys = withoutKeptKeys(deviceKeys, p.plugin)
	il.decimal = new(table.Table).Decimal
	il.defaults = il.meterValues(c, values, meterValues{enabled: true})
	il.inlineDevices()
	if p.plugin == nil {
		return
	}
	if t.DevicesFile != "" {
		il.listedDevices(t.DevicesFile, t.Encoding)
	}
	in.partial = in.partial || c.node.failed("devices") || c.node.failed("devices_file")
	if len(in.Devices)+len(in.Disabled) == 0 && !in.partial {
		c.refuseKey("devices", "there is no device; give devices or devices_file")
		in.partial = true
	}
	il.requireSettings()
	il.findCommon()
	l.config.Inputs = append(l.config.Inputs, in)
}

func (l *loader) nameInput(c checker, name string) {
	if !l.inputNames.claim(c, name, inputNameProblem(name)) {
		l.config.partial = true
	}
}

func (c checker) timing(t inputTable) (interval, offset, timeout time.Duration) {
	interval = min(max(t.Interval, minInterval), maxInterval)
	if interval != t.Interval {
		c.refuseKey("interval", "must be from 100ms to 24h, not %s", t.Interval)
	}
	if t.Offset < interval {
		offset = t.Offset
	} else if !c.node.failed("interval") {
		c.refuseKey("offset", "must be less than the interval of %s, not %s", interval, t.Offset)
	}
	timeout = min(interval, maxDefaultTimeout)
	switch {
	case t.Timeout == nil:
	case *t.Timeout == 0:
		c.refuseKey("timeout", "must be longer than zero")
	default:
		timeout = *t.Timeout
	}
	return interval, offset, timeout
}

// mergeTags returns the inherited tags, changed by those among the table's values.
func (c checker) mergeTags(inherited map[string]string, values map[string]any) map[string]string {
	own, _ := values["tags"].(map[string]any)
	tags := make(map[string]string, len(inherited)+len(own))
	maps.Copy(tags, inherited)
	for name, v := range own {
		value, _ := v.(string)
		problem := columnProblem(name)
		if problem == "" {
			problem = textProblem(value)
		}
		switch {
		case problem != "":
			c.refuse(c.node.fields["tags"].fields[name], "tags", problem)
		case value == "":
			delete(tags, name)
		default:
			tags[name] = value
		}
	}
	return tags
}

func (il *inputLoader) inlineDevices() {
	list := il.node.fields["devices"]
	if list == nil || !il.wantList(list, "devices") {
		return
	}
	for i, n := range list.items {
		if path := fmt.Sprintf("devices[%d]", i); il.wantTable(n, path) {
			il.device(il.loader.checker(n, "device", il.subject+": "+path), len(il.loader.mistakes))
		} else {
			il.in.partial = true
		}
	}
}

// device adds a device, before which the pipeline had so many mistakes.
func (il *inputLoader) device(c checker, earlierMistakes int) {
	c.input = il.Settings
	values := c.split(il.deviceKeys, il.plugin)
	name, _ := values["name"].(string)
	own := il.meterValues(c, values, il.defaults)
	d := &Device{Name: name, Settings: c.Settings, Meter: own.ratios, Pick: own.pick, parent: own.parent}
	if !own.enabled && !c.node.failed("enabled") {
		// A spare's row is often unfinished, and a retired meter's can have its successor's name.
		il.loader.mistakes = il.loader.mistakes[:earlierMistakes]
		d.ownPoints = il.mayHaveOwnPoints(c.node)
		il.in.Disabled = append(il.in.Disabled, d)
		return
	}
	c.require(c.node, deviceKeys, "")
	if !il.taken.claim(c, name, nameProblem(name)) {
		il.in.partial = true
	}
	d.Tags = c.mergeTags(il.tags, values)
	il.loader.mistakes = append(il.loader.mistakes, d.settleMultiplier()...)
	il.in.Devices = append(il.in.Devices, d)
}

// requireSettings reports a required setting that stands on neither the input
// nor a device: once if every device lacks it, and otherwise for each that does.
func (il *inputLoader) requireSettings() {
	for _, s := range il.plugin.Settings {
		if !s.Required || il.node.mentions(s.Name) || len(il.in.Devices) == 0 {
			continue
		}
		if !il.onSomeDevice(s.Name) {
			il.refuseKey(s.Name, "%s; give it on the input or on each device", missing(s))
			continue
		}
		for _, d := range il.in.Devices {
			if !d.Settings.node.mentions(s.Name) {
				checker{d.Settings, il.loader}.refuseKey(s.Name, "%s", missing(s))
			}
		}
	}
}

// findCommon notes what is the input's to give, so that a lack of points is
// one mistake, however many devices there are.
func (il *inputLoader) findCommon() {
	keys := []string{"points"}
	for _, s := range il.plugin.Settings {
		if !isScalar(s) {
			keys = append(keys, s.Name)
		}
	}
	il.common = slices.DeleteFunc(keys, il.onSomeDevice)
}

func (il *inputLoader) onSomeDevice(key string) bool {
	return slices.ContainsFunc(il.in.Devices, func(d *Device) bool { return d.Settings.node.mentions(key) })
}
