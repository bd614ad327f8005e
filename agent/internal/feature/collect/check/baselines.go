package check

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// baselineTimeout is the part of checkTimeout for which values may wait for the archive.
const baselineTimeout = 400 * time.Millisecond

// Lookup asks for the last Good values that some points of a device had before a time.
type Lookup struct {
	Source *sdk.Source
	Points []int
	Before time.Time
	// Shallow looks only at the device's last reading, which is cheap.
	Shallow bool
}

// Archive is the stored readings.
type Archive interface {
	// LastGood returns a value for each point of each lookup's source. Those
	// that were not asked for or not found are zero.
	LastGood(lookups []Lookup) ([][]host.SlotValue, error)
}

// baselines is the last Good value of each point that a processor checks. It
// outlives the processors' own memories, and starts from the archive.
type baselines struct {
	// requested and loaded signal to and from the goroutine that reads the archive. They are nil without one.
	requested chan struct{}
	loaded    chan struct{}

	mu      sync.Mutex
	devices map[ledger.Key]*baseline
	lookups []Lookup // those that wait for the archive
}

// baseline is one device's part of the baselines, by point.
type baseline struct {
	source *sdk.Source
	values []host.SlotValue
	states []loadState
}

type loadState uint8

const (
	notLoaded loadState = iota
	loading
	loaded // though the point may never have had a Good value
)

// UseArchive makes the processors start from the archive's last Good values. The
// function that it returns reads them, and must run for as long as Check is called.
func (c *Chain) UseArchive(archive Archive, log *slog.Logger) (run func(context.Context)) {
	c.baselines.requested = make(chan struct{}, 1)
	c.baselines.loaded = make(chan struct{}, 1)
	return func(ctx context.Context) { c.baselines.runLoader(ctx, archive, log) }
}

// Prefetch starts loading the devices' last readings, so that their first polls need not wait for them.
func (c *Chain) Prefetch(sources []*sdk.Source, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := &c.baselines
	b.mu.Lock()
	defer b.mu.Unlock()

	for _, source := range sources {
		lookup := Lookup{Source: source, Before: now, Shallow: true}
		for _, step := range c.loadSteps().current {
			for _, point := range step.points(source) {
				b.findOrAdd(source).request(point, &lookup)
			}
		}
		b.enqueue(lookup)
	}
}

// request adds a point to a lookup, unless it has been requested already.
func (b *baseline) request(point int, lookup *Lookup) {
	if b.states[point] == notLoaded {
		b.states[point] = loading
		lookup.Points = append(lookup.Points, point)
	}
}

// enqueue hands a lookup to the loader, unless it is empty. The caller holds mu.
func (b *baselines) enqueue(lookup Lookup) {
	if len(lookup.Points) > 0 {
		b.lookups = append(b.lookups, lookup)
		signal(b.requested)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// runLoader answers lookups until ctx ends.
func (b *baselines) runLoader(ctx context.Context, archive Archive, log *slog.Logger) {
	for {
		select {
		case <-b.requested:
		case <-ctx.Done():
			return
		}

		lookups := b.takeLookups()
		found, err := archive.LastGood(lookups)
		b.finishLookups(lookups, found)
		if err != nil {
			log.Warn("cannot read the last stored values, so some checks start without them", "error", err)
		}
	}
}

func (b *baselines) takeLookups() []Lookup {
	b.mu.Lock()
	defer b.mu.Unlock()

	lookups := b.lookups
	b.lookups = nil
	return lookups
}

// finishLookups enters what the archive has found, which after an error may be nil.
func (b *baselines) finishLookups(lookups []Lookup, found [][]host.SlotValue) {
	b.mu.Lock()
	defer b.mu.Unlock()

	for i, lookup := range lookups {
		device := b.devices[ledger.KeyOf(lookup.Source)]
		if device == nil {
			continue
		}
		for _, point := range lookup.Points {
			// A reload may have changed the device since the lookup was made.
			current := PointIn(device.source, lookup.Source, point)
			if current < 0 || device.states[current] != loading {
				continue
			}

			device.states[current] = loaded
			if found != nil {
				device.values[current] = found[i][point]
			}
			if lookup.Shallow && device.values[current].Value.IsZero() {
				device.states[current] = notLoaded // a full search may still find one
			}
		}
	}
	signal(b.loaded)
}

// await waits until every value that a step selects has its baseline. If the
// archive is too slow, those that have none are left to be checked later.
func (b *baselines) await(steps []*Step, readings []*sdk.Reading) {
	if b.requested == nil {
		return
	}
	timeout := time.NewTimer(baselineTimeout)
	defer timeout.Stop()

	for {
		missing := b.requestMissing(steps, readings, nil)
		if missing == 0 {
			return
		}
		select {
		case <-b.loaded:
		case <-timeout.C:
			b.requestMissing(steps, readings, skipValueWithoutBaseline)
			return
		}
	}
}

func skipValueWithoutBaseline(step *Step, reading *sdk.Reading, point int) {
	setUnchecked(reading, point, step.uncheckedReason("the last stored value was still being read"))
}

// requestMissing requests the baselines that selected values lack, and returns how many
// values lack one. It calls onMissing, unless that is nil, for each of those.
func (b *baselines) requestMissing(steps []*Step, readings []*sdk.Reading, onMissing func(*Step, *sdk.Reading, int)) int {
	b.mu.Lock()
	defer b.mu.Unlock()

	missing := 0
	for _, reading := range readings {
		lookup := Lookup{Source: reading.Source, Before: reading.Slot}
		for _, step := range steps {
			points := step.points(reading.Source)
			if len(points) == 0 {
				continue
			}

			device := b.findOrAdd(reading.Source)
			for _, point := range points {
				if reading.Values[point].IsZero() || device.states[point] == loaded {
					continue
				}
				missing++
				device.request(point, &lookup)
				if onMissing != nil {
					onMissing(step, reading, point)
				}
			}
		}
		b.enqueue(lookup)
	}
	return missing
}

func newBaseline(source *sdk.Source) *baseline {
	return &baseline{
		source: source,
		values: make([]host.SlotValue, len(source.Points)),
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
			device.values[point] = old.values[i]
			device.states[point] = old.states[i]
		}
	}
	b.devices[key] = device
	return device
}

// lastGood is a lastGoodFunc. The caller holds mu.
func (b *baselines) lastGood(source *sdk.Source) []host.SlotValue {
	if device := b.find(source); device != nil {
		return device.values
	}
	return nil
}

// update keeps the Good values of the devices that have a baseline. The caller holds mu.
func (b *baselines) update(readings []*sdk.Reading) {
	for _, reading := range readings {
		device := b.find(reading.Source)
		if device == nil {
			continue
		}
		for point, value := range reading.Values {
			if !value.IsZero() {
				device.values[point] = host.SlotValue{Slot: reading.Slot, Value: value}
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
