package host

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// devicesPerCall keeps the messages that configure a long list small.
const devicesPerCall = 250

// maxMistakes ends the configuring of a long list. Every device repeats the
// mistakes of a file that they share, and together those could fill the memory.
const maxMistakes = 10_000

// Input is the one process that serves every input of a type.
type Input struct {
	host    *Host
	plugin  *supervisor
	answers chan<- []PollAnswer
	stream  *polls // belongs to the caller of Poll

	mu      sync.RWMutex
	devices map[uint32]*configuration
}

// configuration is what the plugin was told of a device, and what it answered.
type configuration struct {
	input    *[]byte
	own      []byte
	link     string
	points   []sdk.Point
	metering []sdk.Metering
	// picked has the indexes of the points that are stored, or is nil for all.
	picked []int
	// restored is set once a later process has been told, which has read any files anew.
	restored bool
	// fault is why that process must not be asked for the device.
	fault string
}

// Device is what a plugin says of a device.
type Device struct {
	sdk.Device
	Limits   []sdk.Limits   // of each point
	Metering []sdk.Metering // of each point, or nil if none declares anything
	Mistakes []*wire.Mistake
}

// RecordedMetering returns what of the points' metering goes with their readings, or nil if nothing
// does. The scale matters later only for a counter, and for a point that a ratio multiplies.
func RecordedMetering(points []sdk.Point, declared []sdk.Metering) []sdk.Metering {
	var recorded []sdk.Metering
	for i, m := range declared {
		if !points[i].Counter && m.Ratio == "" {
			m.Scale = 0
			m.Offset = 0
		}
		if m == (sdk.Metering{}) {
			continue
		}
		if recorded == nil {
			recorded = make([]sdk.Metering, len(declared))
		}
		recorded[i] = m
	}
	return recorded
}

// Input returns the plugin for a type of input. Its answers go to the channel,
// which must be read for as long as it is polled.
func (h *Host) Input(name string, answers chan<- []PollAnswer) (*Input, error) {
	key := program(wire.KindInput, name)
	if h.inputs[key] == nil {
		in := &Input{host: h, answers: answers, devices: map[uint32]*configuration{}}
		var err error
		in.plugin, err = h.supervise(wire.KindInput, name, "", in.restore)
		if err != nil {
			return nil, err
		}
		h.inputs[key] = in
	}
	return h.inputs[key], nil
}

// Configure adds those of an input's devices that have no mistakes, numbered
// from first. It returns as many as it came to.
func (in *Input) Configure(settings []byte, first int, deviceSettings [][]byte) (devices []Device, err error) {
	mistakes := 0
	for chunk := range slices.Chunk(deviceSettings, devicesPerCall) {
		if mistakes > maxMistakes {
			return devices, errors.New("its devices have too many mistakes; the rest are checked once those shown are mended")
		}
		asked := &wire.InputConfig{Settings: settings}
		for i, own := range chunk {
			asked.Devices = append(asked.Devices, &wire.InputConfig_Device{
				Id:       uint32(first + len(devices) + i),
				Settings: own,
			})
		}
		if err := in.plugin.tell(func(p *process) error {
			described, err := p.describe(asked)
			in.mu.Lock()
			defer in.mu.Unlock()
			for i, d := range described {
				mistakes += len(d.Mistakes)
				devices = append(devices, d)
				if len(d.Mistakes) == 0 {
					in.devices[asked.Devices[i].Id] = &configuration{
						input:    &settings,
						own:      chunk[i],
						link:     d.Link,
						points:   d.Points,
						metering: d.Metering,
					}
				}
			}
			return err
		}); err != nil {
			return devices, err
		}
	}
	return devices, nil
}

func (p *process) describe(asked *wire.InputConfig) (devices []Device, err error) {
	answered, err := call(p.ctx, p, startPatience, wire.NewInputClient(p.conn).Configure, asked)
	if err != nil {
		return nil, err
	} else if len(answered.Devices) != len(asked.Devices) {
		return nil, wire.ErrMalformed
	}
	layouts := make([][]sdk.Point, len(answered.Layouts))
	faults := make([]error, len(answered.Layouts))
	limits := make([][]sdk.Limits, len(answered.Layouts))
	metering := make([][]sdk.Metering, len(answered.Layouts))
	for i, l := range answered.Layouts {
		layouts[i], faults[i] = unpackLayout(l)
		limits[i] = unpackLimits(l)
		if faults[i] == nil {
			metering[i], faults[i] = unpackMetering(l, layouts[i])
		}
	}
	for _, d := range answered.Devices {
		if int64(d.Layout) >= int64(len(layouts)) {
			return nil, wire.ErrMalformed
		} else if len(d.Mistakes) == 0 && faults[d.Layout] != nil {
			return nil, faults[d.Layout]
		}
		device := sdk.Device{
			Link:         p.linkKey(d.Link),
			Points:       layouts[d.Layout],
			Plan:         p.clipAll(d.Plan),
			Warnings:     p.clipAll(d.Warnings),
			Busy:         time.Duration(d.Busy),
			Lead:         time.Duration(d.Lead),
			LogTolerance: time.Duration(d.LogTolerance),
		}
		for i := range device.Points {
			if slices.Contains(d.Logged, uint32(i)) {
				device.Logged = append(device.Logged, i)
			}
		}
		// Devices mostly have the plan of the one before, which names every point.
		if n := len(devices); n > 0 && slices.Equal(device.Plan, devices[n-1].Plan) {
			device.Plan = devices[n-1].Plan
		}
		devices = append(devices, Device{
			Device:   device,
			Limits:   limits[d.Layout],
			Metering: metering[d.Layout],
			Mistakes: d.Mistakes,
		})
	}
	return devices, nil
}

// restore sets aside a device that is now described in another way, as after an
// edit of its file or an upgrade, since its values would be filed under the wrong names or scale.
func (in *Input) restore(p *process) error {
	in.mu.RLock()
	known := maps.Clone(in.devices)
	in.mu.RUnlock()
	return in.describeAgain(p, known)
}

func (in *Input) describeAgain(p *process, known map[uint32]*configuration) error {
	for ids := slices.Sorted(maps.Keys(known)); len(ids) > 0; {
		input := known[ids[0]].input
		asked := &wire.InputConfig{Settings: *input}
		for ; len(ids) > 0 && known[ids[0]].input == input && len(asked.Devices) < devicesPerCall; ids = ids[1:] {
			asked.Devices = append(asked.Devices, &wire.InputConfig_Device{Id: ids[0], Settings: known[ids[0]].own})
		}
		described, err := p.describe(asked)
		if err != nil {
			return err
		}
		picks := &wire.Picks{}
		in.mu.Lock()
		for i, d := range described {
			c := known[asked.Devices[i].Id]
			c.restored = true
			c.fault = ""
			if len(d.Mistakes) > 0 || d.Link != c.link || !slices.Equal(d.Points, c.points) || !slices.Equal(RecordedMetering(d.Points, d.Metering), RecordedMetering(c.points, c.metering)) {
				c.fault = "its plugin restarted, and found that its files or its program have changed; reload the pipeline"
			}
			picks.Devices = c.appendPick(picks.Devices, asked.Devices[i].Id)
		}
		in.mu.Unlock()
		if _, err := p.pick(picks); err != nil {
			return err
		}
	}
	return nil
}

// Restored reports whether the device is served by another process than the one that it was configured in.
func (in *Input) Restored(device int) bool {
	in.mu.RLock()
	defer in.mu.RUnlock()
	return in.devices[uint32(device)].restored
}

// Remove gives up devices. If one has been polled, the caller holds its link.
func (in *Input) Remove(devices ...int) {
	ids := make([]uint32, len(devices))
	in.plugin.remove(ids, func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		for i, d := range devices {
			ids[i] = uint32(d)
			delete(in.devices, ids[i])
		}
	})
}

func (in *Input) count() int {
	in.mu.RLock()
	defer in.mu.RUnlock()
	return len(in.devices)
}

// usable returns the process and the configuration of a device that may be asked.
func (in *Input) usable(device int) (*process, *configuration, error) {
	p, err := in.plugin.current()
	in.mu.RLock()
	defer in.mu.RUnlock()
	switch c := in.devices[uint32(device)]; {
	case err != nil || c == nil:
		return nil, nil, cmp.Or(err, ErrDeviceRemoved)
	case c.fault != "":
		return nil, nil, errors.New(c.fault)
	default:
		return p, c, nil
	}
}

// Poll implements poll.Input. Calls come from one goroutine.
func (in *Input) Poll(requests []PollRequest) error {
	p, err := in.plugin.current()
	if err != nil {
		return err
	}
	if in.stream == nil || in.stream.process != p {
		in.stream = in.openPolls(p)
	}
	return in.stream.add(requests)
}
