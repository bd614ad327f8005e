package check

import (
	"maps"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// baselines is the last Good value of each point that a processor checks. It
// outlives the processors' own memories, and starts from the archive.
type baselines struct {
	// requested and loaded signal to and from the goroutine that reads the archive. They are nil without one.
	requested chan struct{}
	loaded    chan struct{}

	mu      sync.Mutex
	devices map[ledger.Key]*baseline
	lookups []Lookup // those that wait for the archive
	// points is where the points of the next lookup are gathered, and lastPoints is those of the last one.
	points, lastPoints []int
}

// baseline is one device's part of the baselines, by point.
type baseline struct {
	source *sdk.Source
	values lastValues
	states []loadState
}

type loadState uint8

const (
	notLoaded loadState = iota
	loading
	loaded // though the point may never have had a Good value
)

func newBaseline(source *sdk.Source) *baseline {
	return &baseline{
		source: source,
		values: newLastValues(len(source.Points)),
		states: make([]loadState, len(source.Points)),
	}
}

// findOrAdd returns a device's baseline, which it makes if need be. The caller holds mu.
func (b *baselines) findOrAdd(source *sdk.Source) *baseline {
	if device := b.find(source); device != nil {
		return device
	}
	if b.devices == nil {
		b.devices = map[ledger.Key]*baseline{}
	}
	device := newBaseline(source)
	b.devices[ledger.KeyOf(source)] = device
	return device
}

// find returns a device's baseline in the order of this source's points, or nil. The caller holds mu.
func (b *baselines) find(source *sdk.Source) *baseline {
	key := ledger.KeyOf(source)
	old := b.devices[key]
	if old == nil || old.source == source {
		return old
	}

	// The device has been reconfigured, and keeps the values that can still be compared.
	device := newBaseline(source)
	for point := range source.Points {
		if i := PointIn(old.source, source, point); i >= 0 {
			device.values.set(point, old.values.At(i))
			device.states[point] = old.states[i]
		}
	}
	b.devices[key] = device
	return device
}

// lastGood returns a device's last Good values. The caller holds mu.
func (b *baselines) lastGood(source *sdk.Source) host.LastGood {
	if device := b.find(source); device != nil {
		return &device.values
	}
	return (*lastValues)(nil)
}

// loadingPoints returns the points of a device whose baseline is being read. The caller holds mu.
func (b *baselines) loadingPoints(source *sdk.Source) []int {
	device := b.find(source)
	if device == nil {
		return nil
	}
	var points []int
	for point, state := range device.states {
		if state == loading {
			points = append(points, point)
		}
	}
	return points
}

// update keeps the Good values of the devices that have a baseline. The caller holds mu.
func (b *baselines) update(f *frame.Frame, rows []*frame.Row) {
	for _, row := range rows {
		device := b.find(row.Source)
		if device == nil {
			continue
		}
		device.values.update(f, row)
		for point, t := range f.Values.Types[row.Start:row.End] {
			if t != 0 {
				device.states[point] = loaded
			}
		}
	}
}

func (b *baselines) forget(gone func(*sdk.Source) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()

	maps.DeleteFunc(b.devices, func(_ ledger.Key, device *baseline) bool { return gone(device.source) })
}
