package config

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

const (
	minInterval       = 100 * time.Millisecond
	maxInterval       = 24 * time.Hour
	maxDefaultTimeout = 3 * time.Second
)

// inputBuilder adds the devices to one input.
type inputBuilder struct {
	doc    *document
	table  checker // of the input's own table
	input  *Input
	plugin *wire.Description
	// deviceKeys are the core's keys of a device, less those that the plugin keeps for itself.
	deviceKeys  []*wire.Setting
	deviceNames usedNames

	// tags, meter and member are what the input says of all its devices.
	tags   map[string]string
	meter  meterValues
	member string
	// tagSets has each set of tags that a device has, by its text.
	tagSets map[string]map[string]string

	layout listLayout
	// listHeaders has the header of each list that has been read, as it was typed.
	listHeaders [][]string
}

// tomlDecimal reads a number that stands in TOML, where no list shows what a comma means.
var tomlDecimal = new(table.Table).Decimal

func (l *loader) loadInput(p pluginTable) {
	c := newNamedChecker(l.doc, p.node, "input", fmt.Sprintf("input %q", p.typ))
	values := c.split(withoutPluginsKeys(inputKeys, p.plugin), p.plugin)
	t := inputTable{Name: p.typ}
	c.decode(values, &t)
	l.claimInputName(c, t.Name)

	input := &Input{Type: p.typ, Name: t.Name, DemoteAfter: t.DemoteAfter, Refresh: t.Refresh, Settings: c.Settings}
	input.Interval, input.Offset, input.Timeout = t.timing(c)
	b := &inputBuilder{
		doc:         l.doc,
		table:       c,
		input:       input,
		plugin:      p.plugin,
		deviceKeys:  withoutPluginsKeys(deviceKeys, p.plugin),
		deviceNames: usedNames{},
		tags:        mergeTags(c, nil, values),
		meter:       meterValues{enabled: true}.override(c, values, tomlDecimal),
		member:      readPin(c, values, ""),
		layout:      t.listLayout,
	}
	b.addInlineDevices()
	if p.plugin == nil {
		return
	}

	listCount := 0
	if t.DevicesFile != "" {
		listCount++
		addListedDevices(b, t.DevicesFile, t.Encoding)
	}
	if _, ok := values["devices_command"]; ok {
		listCount++
		l.addCommandDevices(b, t)
	}
	b.checkRenamedColumns(listCount)
	b.requireDevice()
	b.requireSettings()
	c.inputOnlyKeys = b.inputOnlyKeys()
	l.config.Inputs = append(l.config.Inputs, input)
}

func (l *loader) claimInputName(c checker, name string) {
	if !l.inputNames.claim(c, name, naming.CheckInput(name)) {
		l.config.incomplete = true
	}
}

// timing returns usable values even for those that it refuses.
func (t inputTable) timing(c checker) (interval, offset, timeout time.Duration) {
	interval = min(max(t.Interval, minInterval), maxInterval)
	if interval != t.Interval {
		c.refuseKey("interval", "must be from 100ms to 24h, not %s", t.Interval)
	}

	switch {
	case t.Offset < interval:
		offset = t.Offset
	case !c.node.isRefused("interval"):
		c.refuseKey("offset", "must be less than the interval of %s, not %s", interval, t.Offset)
	}

	defaultTimeout := min(interval, maxDefaultTimeout)
	timeout = valueOr(t.Timeout, defaultTimeout)
	if timeout == 0 {
		c.refuseKey("timeout", "must be longer than zero")
		timeout = defaultTimeout
	}
	return interval, offset, timeout
}

// mergeTags returns the inherited tags, changed by those among a table's values.
func mergeTags(c checker, inherited map[string]string, values map[string]any) map[string]string {
	given, _ := values["tags"].(map[string]any)
	tags := make(map[string]string, len(inherited)+len(given))
	maps.Copy(tags, inherited)
	for name, v := range given {
		value, _ := v.(string)
		if err := checkTag(name, value); err != nil {
			c.refuse(c.node.fields["tags"].fields[name], "tags", err.Error())
			continue
		}
		if value == "" {
			delete(tags, name)
		} else {
			tags[name] = value
		}
	}
	return tags
}

func checkTag(name, value string) error {
	if err := naming.CheckColumn(name); err != nil {
		return err
	}
	return naming.CheckText(value)
}

func (b *inputBuilder) addInlineDevices() {
	list := b.table.node.fields["devices"]
	if list == nil || !b.table.requireList(list, "devices") {
		return
	}
	for i, n := range list.items {
		path := itemPath("devices", i)
		if !b.table.requireTable(n, path) {
			b.input.incomplete = true
			continue
		}
		c := newNamedChecker(b.doc, n, "device", b.table.subject+": "+path)
		b.addDevice(c, tomlDecimal, len(b.doc.mistakes))
	}
}

// addDevice checks a device's table and adds the device. decimal interprets numbers as the device's file writes them.
// mistakesBefore is how many mistakes the pipeline had before any were found in this device.
func (b *inputBuilder) addDevice(c checker, decimal ratio.Decimal, mistakesBefore int) {
	c.input = b.input.Settings
	values := c.split(b.deviceKeys, b.plugin)
	name, _ := values["name"].(string)
	meter := b.meter.override(c, values, decimal)
	d := &Device{Name: name, Settings: c.Settings, Meter: meter.ratios, Pick: meter.pick, parent: meter.parent}

	if !meter.enabled && !c.node.isRefused("enabled") {
		// A disabled device's mistakes are dropped: the row of a spare is often unfinished, and the row of a retired
		// meter can have the name of its successor.
		b.doc.mistakes = b.doc.mistakes[:mistakesBefore]
		d.mayHaveOwnPoints = b.mayChangePoints(c.node)
		b.input.Disabled = append(b.input.Disabled, d)
		return
	}

	c.require(c.node, deviceKeys, "")
	if !b.deviceNames.claim(c, name, naming.Check(name)) {
		b.input.incomplete = true
	}
	d.Tags = b.shareTags(mergeTags(c, b.tags, values))
	d.Member = readPin(c, values, b.member)
	b.addTagSettings(c, d.Tags)
	b.doc.add(d.reconcileMultiplier())
	b.input.Devices = append(b.input.Devices, d)
}

// shareTags returns one map for all devices with the same tags, since even a small map takes 300 bytes.
func (b *inputBuilder) shareTags(tags map[string]string) map[string]string {
	if b.tagSets == nil {
		b.tagSets = map[string]map[string]string{}
	}
	key := fmt.Sprintf("%q", tags) // This prints a map in the order of its keys.
	if b.tagSets[key] == nil {
		b.tagSets[key] = tags
	}
	return b.tagSets[key]
}

// mayChangePoints reports whether a device's table has a key that can give it other points than its neighbors.
func (b *inputBuilder) mayChangePoints(device *node) bool {
	for _, s := range b.plugin.GetSettings() {
		if device.mentions(s.Name) && (!isScalar(s) || s.Type == wire.Setting_PATH) {
			return true
		}
	}
	return device.mentions("pick") || b.hasTagSetting(device)
}

func (b *inputBuilder) hasDevices() bool {
	return len(b.input.Devices) > 0 || len(b.input.Disabled) > 0
}

func (b *inputBuilder) requireDevice() {
	if slices.ContainsFunc([]string{"devices", "devices_file", "devices_command"}, b.table.node.isRefused) {
		b.input.incomplete = true
	}
	if !b.hasDevices() && !b.input.incomplete {
		b.table.refuseKey("devices", "there is no device; give devices, devices_file or devices_command")
		b.input.incomplete = true
	}
}

// requireSettings reports a required setting that stands on neither the input
// nor a device: once if every device lacks it, and otherwise for each that does.
func (b *inputBuilder) requireSettings() {
	if len(b.input.Devices) == 0 {
		return
	}
	for _, s := range b.plugin.Settings {
		if !s.Required || b.table.node.mentions(s.Name) {
			continue
		}
		if !b.isOnSomeDevice(s.Name) {
			b.table.refuseKey(s.Name, "%s; give it on the input or on each device", missingMessage(s))
			continue
		}
		for _, d := range b.input.Devices {
			if !d.Settings.node.mentions(s.Name) {
				c := checker{Settings: d.Settings, doc: b.doc}
				c.refuseKey(s.Name, "%s", missingMessage(s))
			}
		}
	}
}

// inputOnlyKeys returns the keys of lists and tables that no device sets. Mistakes about them are reported at the
// input, so that missing points are one mistake, however many devices there are.
func (b *inputBuilder) inputOnlyKeys() []string {
	if slices.ContainsFunc(b.input.Devices, func(d *Device) bool { return len(d.Settings.tagValues) > 0 }) {
		return nil // The devices can get their points by a tag, and one that lacks it must be named.
	}
	keys := []string{"points"}
	for _, s := range b.plugin.Settings {
		if !isScalar(s) {
			keys = append(keys, s.Name)
		}
	}
	return slices.DeleteFunc(keys, b.isOnSomeDevice)
}

func (b *inputBuilder) isOnSomeDevice(key string) bool {
	return slices.ContainsFunc(b.input.Devices, func(d *Device) bool { return d.Settings.node.mentions(key) })
}
