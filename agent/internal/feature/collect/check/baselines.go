package check

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// recallTimeout is the part of checkPatience for which values may wait for the store.
const recallTimeout = 400 * time.Millisecond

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
	// LastGood returns a sample for each point of each lookup's source. Those
	// that were not asked for or not found are zero.
	LastGood(lookups []Lookup) ([][]host.SlotValue, error)
}

// baselines is the last Good value of each point that a processor checks. It
// outlives the processors' own memories, and starts from the archive.
type baselines struct {
	mu       sync.Mutex
	devices  map[ledger.Key]*baseline
	lookups  []Lookup      // that wait for the archive
	asked    chan struct{} // nil without an archive
	answered chan struct{}
}

// baseline is one device's part of the baselines, by point.
type baseline struct {
	source  *sdk.Source
	samples []host.SlotValue
	states  []recallState
}

type recallState uint8

const (
	notRecalled recallState = iota
	beingRecalled
	recalled // though the point may never have had a Good value
)

// UseArchive makes the processors start from the archive's last Good values. The
// function that it returns reads them, and must run for as long as Check is called.
func (c *Chain) UseArchive(archive Archive, log *slog.Logger) (run func(context.Context)) {
	b := &c.baselines
	b.asked = make(chan struct{}, 1)
	b.answered = make(chan struct{}, 1)
	return func(ctx context.Context) {
		for {
			select {
			case <-b.asked:
			case <-ctx.Done():
				return
			}
			if err := b.recall(archive); err != nil {
				log.Warn("cannot read the last stored values, so some checks start without them", "error", err)
			}
		}
	}
}

// Prefetch has the devices' last readings recalled before their first polls need them.
func (c *Chain) Prefetch(sources []*sdk.Source, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := &c.baselines
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, source := range sources {
		lookup := Lookup{Source: source, Before: now, Shallow: true}
		for _, step := range c.steps {
			for _, point := range step.points(source) {
				b.ask(&lookup, b.track(source), point)
			}
		}
		b.queue(lookup)
	}
}

// ask adds a point to a lookup, unless it has been asked for already.
func (b *baselines) ask(lookup *Lookup, device *baseline, point int) {
	if device.states[point] == notRecalled {
		device.states[point] = beingRecalled
		lookup.Points = append(lookup.Points, point)
	}
}

func (b *baselines) queue(lookup Lookup) {
	if len(lookup.Points) > 0 {
		b.lookups = append(b.lookups, lookup)
		signal(b.asked)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// recall answers the lookups that wait.
func (b *baselines) recall(archive Archive) error {
	b.mu.Lock()
	lookups := b.lookups
	b.lookups = nil
	b.mu.Unlock()

	found, err := archive.LastGood(lookups)

	b.mu.Lock()
	defer b.mu.Unlock()
	for i, lookup := range lookups {
		device := b.devices[ledger.KeyOf(lookup.Source)]
		if device == nil {
			continue
		}
		for _, point := range lookup.Points {
			at := PointIn(device.source, lookup.Source, point)
			if at < 0 || device.states[at] != beingRecalled {
				continue
			}
			device.states[at] = recalled
			if found != nil {
				device.samples[at] = found[i][point]
			}
			if lookup.Shallow && device.samples[at].Value.IsZero() {
				device.states[at] = notRecalled
			}
		}
	}
	signal(b.answered)
	return err
}

// await waits until every value that a step selects has its baseline. If the
// archive is too slow, those that have none are left to be checked later.
func (b *baselines) await(steps []*Step, readings []*sdk.Reading) {
	if b.asked == nil {
		return
	}
	deadline := time.NewTimer(recallTimeout)
	defer deadline.Stop()
	for b.lacks(steps, readings, false) {
		select {
		case <-b.answered:
		case <-deadline.C:
			b.lacks(steps, readings, true)
			return
		}
	}
}

// lacks reports whether a selected value has no baseline yet, and asks for those.
func (b *baselines) lacks(steps []*Step, readings []*sdk.Reading, giveUp bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	lacking := false
	for _, r := range readings {
		lookup := Lookup{Source: r.Source, Before: r.Slot}
		for _, step := range steps {
			points := step.points(r.Source)
			if len(points) == 0 {
				continue
			}
			device := b.track(r.Source)
			for _, point := range points {
				if r.Values[point].IsZero() || device.states[point] == recalled {
					continue
				}
				lacking = true
				b.ask(&lookup, device, point)
				if giveUp {
					step.leaveUnchecked(r, point, "the last stored value was still being read")
				}
			}
		}
		b.queue(lookup)
	}
	return lacking
}

// track returns a device's baseline, which it makes if need be.
func (b *baselines) track(source *sdk.Source) *baseline {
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

func newBaseline(source *sdk.Source) *baseline {
	return &baseline{
		source:  source,
		samples: make([]host.SlotValue, len(source.Points)),
		states:  make([]recallState, len(source.Points)),
	}
}

// find returns a device's baseline in the order of this source's points, or nil.
func (b *baselines) find(source *sdk.Source) *baseline {
	key := ledger.KeyOf(source)
	old := b.devices[key]
	if old == nil || old.source == source {
		return old
	}
	device := newBaseline(source)
	for point := range source.Points {
		if at := PointIn(old.source, source, point); at >= 0 {
			device.samples[point] = old.samples[at]
			device.states[point] = old.states[at]
		}
	}
	b.devices[key] = device
	return device
}

// PointIn returns the index that a point of one configuration of a device has in
// another, or -1. With another type, unit, ratio or scale, its values cannot be compared.
func PointIn(other, source *sdk.Source, point int) int {
	want := source.Points[point]
	same := func(p sdk.Point) bool { return p.Name == want.Name && p.Type == want.Type && p.Unit == want.Unit }
	at := point
	if at >= len(other.Points) || !same(other.Points[at]) {
		at = slices.IndexFunc(other.Points, same)
	}
	if at < 0 || other.Meter.Factor(at) != source.Meter.Factor(point) {
		return -1
	}
	was := other.Meter.Point(at)
	is := source.Meter.Point(point)
	if was.Scale != 0 && is.Scale != 0 && (was.Scale != is.Scale || was.Offset != is.Offset) {
		return -1
	}
	return at
}

// previous returns a device's samples, or nil. The caller holds mu.
func (b *baselines) previous(source *sdk.Source) []host.SlotValue {
	if device := b.find(source); device != nil {
		return device.samples
	}
	return nil
}

// note keeps the Good values of the devices that are tracked. The caller holds mu.
func (b *baselines) note(readings []*sdk.Reading) {
	for _, r := range readings {
		device := b.find(r.Source)
		if device == nil {
			continue
		}
		for point, value := range r.Values {
			if !value.IsZero() {
				device.samples[point] = host.SlotValue{Slot: r.Slot, Value: value}
				device.states[point] = recalled
			}
		}
	}
}

func (b *baselines) forget(gone func(*sdk.Source) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.devices, func(_ ledger.Key, device *baseline) bool { return gone(device.source) })
}
