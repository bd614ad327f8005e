// Package pipeline loads a pipeline: it reads the configuration, and has each
// plugin check its settings and describe its devices. Loading runs each devices_command, but
// touches no device or output and changes no file, so a pipeline can be loaded beside the one that
// runs, and be discarded again. Start at [Loader.Load].
package pipeline

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Pipeline is the configuration as it was loaded once, with the plugins that serve it. A part that a reload leaves
// untouched is the same pointer in the next pipeline, so two pipelines can be compared by pointer.
type Pipeline struct {
	Config *config.Config
	// Devices has the devices of every input, in the order of the configuration.
	Devices []*Device
	Steps   []*check.Step
	Streams []Stream
	Outputs []Output
	// Inputs has the plugins of the polled inputs, by type.
	Inputs map[string]*host.Input
	// Warnings are about what is valid, but probably not meant.
	Warnings []string
	// InputsDigest is equal among pipelines whose polled inputs are equal.
	InputsDigest string
	// Pins has the member of each link that is pinned.
	Pins map[string]string
	// StaleLists has a sentence for each input that has fallen back on its last good list, by the input's name.
	StaleLists map[string]string

	// lists are those of the inputs' commands, until they are saved.
	lists []savedList
	// instances has the configured streams, processors and outputs, keyed by all their settings.
	instances map[string]instance
	// linkNames has a display name for each link that contains a secret.
	linkNames map[string]string
	// disabledParents has the nearest parent of each device whose parent is disabled.
	disabledParents map[ledger.Key]*config.DisabledParent
	// restoreLinkKeys undoes the effect of this pipeline's secrets on the host's keys of links, if the pipeline is
	// discarded. It is nil until the host has been given the secrets.
	restoreLinkKeys func()
}

// instance is a stream, processor or output that has been configured in its plugin.
type instance interface{ Close() }

// Device is a device with what its plugin says of it.
type Device struct {
	poll.Device
	Plugin DevicePlugin
	Pin    ownership.Pin
	// Described has all of the plugin's points. Its Plan, Busy and Logged are for the picked ones.
	Described sdk.Device
	// Metering is empty, or has what the plugin says of each stored point.
	Metering []sdk.Metering
	// Limits is empty, or has the range of each stored point as the meter shows it.
	Limits []sdk.Limits

	// fingerprint is a hash of all the device's settings. A reload keeps the device if it is unchanged.
	fingerprint string
}

// DevicePlugin has the calls that an input takes besides polls.
type DevicePlugin interface {
	Prepare(ctx context.Context, device int, timeout time.Duration) error
	History(ctx context.Context, device int, timeout time.Duration, step host.LogRequest) (host.LogPage, error)
	Restored(device int) bool
	Remove(devices ...int)
}

// Stream is a stream input with what its plugin says of it.
type Stream struct {
	stream.Wiring
	Type  string
	Shape sdk.Shape
	Plan  []string
}

// Output is an output with its plugin.
type Output struct {
	Config *config.Output
	Plugin *host.Output
}

// Sources returns the source of each device.
func (p *Pipeline) Sources() []*sdk.Source {
	sources := make([]*sdk.Source, len(p.Devices))
	for i, d := range p.Devices {
		sources[i] = d.Source
	}
	return sources
}

// Device returns the device of an input that has a name, or nil.
func (p *Pipeline) Device(input, name string) *Device {
	for _, d := range p.Devices {
		if d.Source.Input == input && d.Source.Device == name {
			return d
		}
	}
	return nil
}

// DevicesByKey returns the devices by their keys in the ledger.
func (p *Pipeline) DevicesByKey() map[ledger.Key]*Device {
	devices := make(map[ledger.Key]*Device, len(p.Devices))
	for _, d := range p.Devices {
		devices[ledger.KeyOf(d.Source)] = d
	}
	return devices
}

// Compact drops the devices' raw configuration. It is needed only for loading and its messages, and is a third of a
// large pipeline's memory.
func (p *Pipeline) Compact() {
	for _, in := range p.Config.Inputs {
		in.Devices = nil
	}
}

// CloseInstances closes this pipeline's streams, processors and outputs, except those that keep also has.
func (p *Pipeline) CloseInstances(keep *Pipeline) {
	for key, instance := range p.instances {
		if keep.instances[key] != instance {
			instance.Close()
		}
	}
}
