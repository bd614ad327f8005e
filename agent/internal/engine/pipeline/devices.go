package pipeline

import (
	"reflect"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// addInputs adds the devices of every polled input, and checks what the configuration says of their points.
func (b *builder) addInputs() {
	previous := b.previous.DevicesByKey()
	offered := map[*config.Device][]sdk.Point{}
	stored := map[*config.Device][]sdk.Point{}
	for _, in := range b.pipeline.Config.Inputs {
		for i, d := range b.loadDevices(in, previous) {
			if d == nil {
				continue
			}
			typed := in.Devices[i]
			offered[typed] = d.Described.Points
			stored[typed] = d.Source.Points
			if d.Plugin == nil {
				continue
			}
			b.pipeline.Devices = append(b.pipeline.Devices, d)
			b.addPin(in, typed, d)
			if len(d.Described.Points) == 0 {
				// An empty list says that the device has no points, and nil that they are unknown.
				stored[typed] = []sdk.Point{}
			}
		}
		mistakes, warnings := in.CheckPicks(func(d *config.Device) []sdk.Point { return offered[d] })
		b.mistakes = append(b.mistakes, mistakes...)
		b.pipeline.Warnings = append(b.pipeline.Warnings, warnings...)
	}
	pointsOf := func(_ *config.Input, d *config.Device) []sdk.Point { return stored[d] }
	b.mistakes = append(b.mistakes, b.pipeline.Config.CheckPoints(pointsOf)...)
}

// changedDevice is a device that the previous pipeline lacks, or has with other settings.
type changedDevice struct {
	index       int // among its input's devices
	fingerprint string
	previous    *Device // nil for a new one
}

// loadDevices returns an entry for each of an input's devices. The entry is nil if the plugin did not describe the
// device, and its Plugin is nil if the device's settings have mistakes.
func (b *builder) loadDevices(in *config.Input, previous map[ledger.Key]*Device) []*Device {
	plugin, err := b.loader.Host.Input(in.Type, b.loader.Answers)
	if err != nil {
		b.addFailure(in.Settings, err)
		return nil
	}
	b.pipeline.Inputs[in.Type] = plugin

	layouts := newLayouts(in)
	shared := digest(in.Type, in.Interval, in.Offset, in.Timeout, in.Refresh, in.DemoteAfter, in.Settings.Fingerprint(), layouts.fractional)
	devices := make([]*Device, len(in.Devices))
	var changed []changedDevice
	for i, typed := range in.Devices {
		fingerprint := digest(shared, typed.Tags, typed.Settings.Fingerprint(), typed.MeterFingerprint(), typed.Member)
		old := previous[ledger.Key{Site: b.pipeline.Config.Agent.Site, Input: in.Name, Device: typed.Name}]
		if old != nil && old.fingerprint == fingerprint && !old.Plugin.Restored(old.ID) {
			devices[i] = old
			continue
		}
		changed = append(changed, changedDevice{index: i, fingerprint: fingerprint, previous: old})
	}

	for i, d := range b.configureDevices(plugin, in, layouts, changed) {
		devices[changed[i].index] = d
	}
	return devices
}

// configureDevices gives the changed devices to their plugin, and returns those that it describes, in order.
func (b *builder) configureDevices(plugin *host.Input, in *config.Input, layouts *layouts, changed []changedDevice) []*Device {
	settings := make([]host.DeviceSettings, len(changed))
	for i, c := range changed {
		typed := in.Devices[c.index]
		settings[i] = host.DeviceSettings{JSON: typed.Settings.JSON(), OtherMember: b.pipeline.otherMember(typed)}
	}
	firstID := b.loader.nextDeviceID
	b.loader.nextDeviceID += len(changed)
	descriptions, err := plugin.Configure(in.Settings.JSON(), firstID, settings)
	b.addFailure(in.Settings, err)

	devices := make([]*Device, len(descriptions))
	picks := map[int][]int{}
	for i, described := range descriptions {
		typed := in.Devices[changed[i].index]
		layout := layouts.layoutOf(typed, described)
		d := b.newDevice(in, typed, described, layout)
		d.ID = firstID + i
		d.Input = plugin
		d.fingerprint = changed[i].fingerprint
		// With the same source, the processors keep what they remember of the device.
		if old := changed[i].previous; old != nil && reflect.DeepEqual(old.Source, d.Source) {
			d.Source = old.Source
		}
		devices[i] = d

		if len(described.Mistakes) > 0 {
			b.addMistakes(typed.Settings, described.Mistakes)
			continue
		}
		d.Plugin = plugin
		b.addMistakes(typed.Settings, layout.mistakes)
		b.mistakes = append(b.mistakes, typed.CheckRatios(layout.ratios)...)
		if len(layout.picked) > 0 {
			picks[d.ID] = layout.picked
		}
	}

	plans, err := plugin.Pick(picks)
	b.addFailure(in.Settings, err)
	for _, d := range devices {
		if plan, ok := plans[d.ID]; ok {
			d.Described.Plan = plan.Requests
			d.Described.Busy = plan.Busy
		}
	}
	return devices
}

// newDevice joins what the configuration and the plugin say of a device.
func (b *builder) newDevice(in *config.Input, typed *config.Device, described host.Device, layout *layout) *Device {
	meter := layout.meter(typed)
	source := &sdk.Source{
		Site:     b.pipeline.Config.Agent.Site,
		Input:    in.Name,
		Device:   typed.Name,
		Tags:     typed.Tags,
		Points:   layout.points,
		Interval: in.Interval,
		Offset:   in.Offset,
		Meter:    meter,
	}
	d := &Device{
		Device: poll.Device{
			Source:      source,
			Link:        described.Link,
			Timeout:     in.Timeout,
			DemoteAfter: in.DemoteAfter,
			Refresh:     in.Refresh,
			Multiplies:  layout.multiplies(meter),
		},
		Described: described.Device,
		Metering:  layout.declared,
		Limits:    layout.limits,
	}
	d.pin(typed.Member)
	if b.pipeline.otherMember(typed) != "" {
		// A port or a script that this machine lacks is no reason for a warning. The device's own member gives those.
		d.Described.Warnings = nil
	}
	d.Described.Logged = layout.logged(described.Logged)
	return d
}
