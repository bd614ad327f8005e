package host

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// devicesPerCall keeps the messages that configure a long list small.
	devicesPerCall = 250
	// maxMistakes ends the configuring of a long list. Every device repeats the
	// mistakes of a file that they share, and together those could fill the memory.
	maxMistakes = 10_000
)

var errTooManyMistakes = errors.New("its devices have too many mistakes; the rest are checked once those shown are mended")

const changedAtRestart = "its plugin restarted, and found that its files or its program have changed; reload the pipeline"

// Input is the one process that serves every input of a type.
type Input struct {
	host       *Host
	supervisor *supervisor
	answers    chan<- *Answers
	polls      *pollStream // Only the caller of Poll uses it.

	mu      sync.RWMutex
	devices map[uint32]*deviceConfig
}

// DeviceSettings is what a plugin is told of one device.
type DeviceSettings struct {
	JSON []byte
	// OtherMember is set for a device that is pinned to another member of the fleet.
	OtherMember string
}

func (s DeviceSettings) toWire(id uint32) *wire.InputConfig_Device {
	return &wire.InputConfig_Device{Id: id, Settings: s.JSON, OtherMember: s.OtherMember}
}

// deviceConfig is what the plugin was told of a device, and what it answered.
type deviceConfig struct {
	// inputSettings is the same pointer for all devices that were configured together.
	inputSettings  *[]byte
	deviceSettings DeviceSettings

	link     string
	points   []sdk.Point
	metering []sdk.Metering
	// picked has the indexes of the points that are stored, or is nil for all.
	picked []int

	// restored is set once the device has been configured a second time, which makes the plugin read its files again.
	restored bool
	// fault, if set, is why the device must not be polled: the plugin then described it differently.
	fault string
}

// matches reports whether the plugin still describes the device as it did at first.
func (c *deviceConfig) matches(d Device) bool {
	return len(d.Mistakes) == 0 &&
		d.Link == c.link &&
		slices.Equal(d.Points, c.points) &&
		slices.Equal(RecordedMetering(d.Points, d.Metering), RecordedMetering(c.points, c.metering))
}

// Input returns the plugin for a type of input. Its answers go to the channel,
// which must be read for as long as it is polled.
func (h *Host) Input(name string, answers chan<- *Answers) (*Input, error) {
	program := config.ProgramName(wire.KindInput, name)
	if in := h.inputs[program]; in != nil {
		return in, nil
	}

	in := &Input{host: h, answers: answers, devices: map[uint32]*deviceConfig{}}
	var err error
	in.supervisor, err = h.supervise(wire.KindInput, name, "", in.restore)
	if err != nil {
		return nil, err
	}
	h.inputs[program] = in
	return in, nil
}

// Configure adds an input's devices, with ids from firstID on, except for devices that have mistakes. With an error, it
// still returns the devices that were described before the error.
func (in *Input) Configure(settings []byte, firstID int, deviceSettings []DeviceSettings) ([]Device, error) {
	var devices []Device
	mistakes := 0
	for chunk := range slices.Chunk(deviceSettings, devicesPerCall) {
		if mistakes > maxMistakes {
			return devices, errTooManyMistakes
		}
		described, err := in.configureChunk(&settings, firstID+len(devices), chunk)
		if err != nil {
			return devices, err
		}
		for _, d := range described {
			mistakes += len(d.Mistakes)
		}
		devices = append(devices, described...)
	}
	return devices, nil
}

func (in *Input) configureChunk(inputSettings *[]byte, firstID int, deviceSettings []DeviceSettings) ([]Device, error) {
	request := &wire.InputConfig{Settings: *inputSettings}
	for i, settings := range deviceSettings {
		request.Devices = append(request.Devices, settings.toWire(uint32(firstID+i)))
	}

	var devices []Device
	err := in.supervisor.configure(func(p *process) error {
		var err error
		devices, err = p.configureDevices(request)
		if err != nil {
			return err
		}

		in.mu.Lock()
		defer in.mu.Unlock()
		for i, d := range devices {
			if len(d.Mistakes) > 0 {
				continue
			}
			in.devices[request.Devices[i].Id] = &deviceConfig{
				inputSettings:  inputSettings,
				deviceSettings: deviceSettings[i],
				link:           d.Link,
				points:         d.Points,
				metering:       d.Metering,
			}
		}
		return nil
	})
	return devices, err
}

// restore configures all devices in a new process.
func (in *Input) restore(p *process) error {
	in.mu.RLock()
	configs := maps.Clone(in.devices)
	in.mu.RUnlock()
	return in.reconfigure(p, configs)
}

// reconfigure configures devices again. A device that the plugin now describes differently, as after an edit of its
// file or an upgrade, gets a fault and is no longer polled. Its values would otherwise be stored under the wrong names
// or scale.
func (in *Input) reconfigure(p *process, configs map[uint32]*deviceConfig) error {
	for _, request := range configRequests(configs) {
		devices, err := p.configureDevices(request)
		if err != nil {
			return err
		}

		picks := &wire.Picks{}
		in.mu.Lock()
		for i, d := range devices {
			id := request.Devices[i].Id
			c := configs[id]
			c.restored = true
			c.fault = ""
			if !c.matches(d) {
				c.fault = changedAtRestart
			}
			c.addPick(picks, id)
		}
		in.mu.Unlock()

		if _, err := p.pick(picks); err != nil {
			return err
		}
	}
	return nil
}

// configRequests returns the messages that configure the devices in the order of their ids.
// Each message has devices of one input.
func configRequests(configs map[uint32]*deviceConfig) []*wire.InputConfig {
	var requests []*wire.InputConfig
	var request *wire.InputConfig
	var inputSettings *[]byte
	for _, id := range slices.Sorted(maps.Keys(configs)) {
		c := configs[id]
		if c.inputSettings != inputSettings || len(request.GetDevices()) == devicesPerCall {
			inputSettings = c.inputSettings
			request = &wire.InputConfig{Settings: *inputSettings}
			requests = append(requests, request)
		}
		request.Devices = append(request.Devices, c.deviceSettings.toWire(id))
	}
	return requests
}

// Restored reports whether the device is served by another process than the one that it was configured in.
func (in *Input) Restored(device int) bool {
	in.mu.RLock()
	defer in.mu.RUnlock()
	return in.devices[uint32(device)].restored
}

// Remove takes devices out of the plugin. If a device has been polled, the caller must hold its link.
func (in *Input) Remove(devices ...int) {
	ids := wireIDs(devices)
	in.supervisor.remove(ids, func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		for _, id := range ids {
			delete(in.devices, id)
		}
	})
}

// Disconnect has the plugin close devices, and then configures them again, which opens
// nothing. It must be given all the devices of a link, and none may be in use.
func (in *Input) Disconnect(devices ...int) {
	in.supervisor.configMu.Lock()
	defer in.supervisor.configMu.Unlock()
	p, err := in.supervisor.current()
	if err != nil {
		return // The connections have ended with the process.
	}

	ids := wireIDs(devices)
	configs := map[uint32]*deviceConfig{}
	in.mu.RLock()
	for _, id := range ids {
		if c := in.devices[id]; c != nil { // A reload may have removed the device.
			configs[id] = c
		}
	}
	in.mu.RUnlock()

	// Killing the process has the same effect: the next one gets all the devices, and has no connection.
	if err := p.remove(ids); err != nil {
		p.kill(err)
		return
	}
	if err := in.reconfigure(p, configs); err != nil {
		p.kill(err)
	}
}

func wireIDs(devices []int) []uint32 {
	ids := make([]uint32, len(devices))
	for i, device := range devices {
		ids[i] = uint32(device)
	}
	return ids
}

func (in *Input) deviceCount() int {
	in.mu.RLock()
	defer in.mu.RUnlock()
	return len(in.devices)
}

// usableDevice returns the process and the configuration of a device, or why it cannot be asked.
func (in *Input) usableDevice(device int) (*process, *deviceConfig, error) {
	p, err := in.supervisor.current()
	if err != nil {
		return nil, nil, err
	}

	in.mu.RLock()
	defer in.mu.RUnlock()
	c := in.devices[uint32(device)]
	if c == nil {
		return nil, nil, ErrDeviceRemoved
	}
	if c.fault != "" {
		return nil, nil, errors.New(c.fault)
	}
	return p, c, nil
}

// Poll starts the requests and does not wait. Unless it returns an error, each gets
// exactly one answer on the input's channel. Calls come from one goroutine.
func (in *Input) Poll(requests []PollRequest) error {
	p, err := in.supervisor.current()
	if err != nil {
		return err
	}
	if in.polls == nil || in.polls.process != p {
		in.polls = startPollStream(in, p)
	}
	return in.polls.enqueue(requests)
}
