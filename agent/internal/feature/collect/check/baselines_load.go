package check

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// baselineTimeout is the part of checkTimeout for which values may wait for the archive.
	baselineTimeout = 400 * time.Millisecond
	// maxPointsPerLoad bounds the memory that one question to the archive takes.
	maxPointsPerLoad = 20_000
)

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

	steps := c.loadSteps().current
	for _, source := range sources {
		for _, step := range steps {
			points := step.points(source)
			if len(points) == 0 {
				continue
			}
			device := b.findOrAdd(source)
			for _, point := range points {
				b.request(device, point)
			}
		}
		b.enqueue(Lookup{Source: source, Before: now, Shallow: true})
	}
}

// request adds a point to the next lookup, unless it has been requested already. The caller holds mu.
func (b *baselines) request(device *baseline, point int) {
	if device.states[point] == notLoaded {
		device.states[point] = loading
		b.points = append(b.points, point)
	}
}

// enqueue hands the requested points to the loader, if there are any. The caller holds mu.
func (b *baselines) enqueue(lookup Lookup) {
	if len(b.points) == 0 {
		return
	}
	if !slices.Equal(b.points, b.lastPoints) { // Like devices share one list.
		b.lastPoints = slices.Clone(b.points)
	}
	b.points = b.points[:0]
	lookup.Points = b.lastPoints
	b.lookups = append(b.lookups, lookup)
	signal(b.requested)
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

// takeLookups returns the first lookups, and leaves a signal if more are waiting.
func (b *baselines) takeLookups() []Lookup {
	b.mu.Lock()
	defer b.mu.Unlock()

	count := 0
	for points := 0; count < len(b.lookups) && points < maxPointsPerLoad; count++ {
		points += len(b.lookups[count].Source.Points)
	}
	taken := b.lookups[:count:count]
	b.lookups = b.lookups[count:]
	if len(b.lookups) > 0 {
		signal(b.requested)
	} else {
		b.lookups = nil
	}
	return taken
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
			current := point
			if device.source != lookup.Source {
				current = PointIn(device.source, lookup.Source, point)
			}
			if current < 0 || device.states[current] != loading {
				continue
			}

			device.states[current] = loaded
			if found != nil {
				device.values.set(current, found[i][point])
			}
			if lookup.Shallow && device.values.values.Types[current] == 0 {
				device.states[current] = notLoaded // a full search may still find one
			}
		}
	}
	signal(b.loaded)
}

// await waits until every value that a step selects has its baseline, and returns how long it has waited. If the
// archive is too slow, those that have none are left to be checked later.
func (b *baselines) await(steps []*Step, f *frame.Frame, rows []*frame.Row) time.Duration {
	if b.requested == nil || len(steps) == 0 {
		return 0
	}
	rows = b.requestMissing(steps, f, rows)
	if len(rows) == 0 {
		return 0
	}

	start := time.Now()
	timeout := time.NewTimer(baselineTimeout)
	defer timeout.Stop()
	for len(rows) > 0 {
		select {
		case <-b.loaded:
			rows = b.requestMissing(steps, f, rows)
		case <-timeout.C:
			b.skipMissing(steps, f, rows)
			return baselineTimeout
		}
	}
	return min(time.Since(start), baselineTimeout)
}

// requestMissing requests the baselines that selected values lack, and returns the rows that have such values.
func (b *baselines) requestMissing(steps []*Step, f *frame.Frame, rows []*frame.Row) (waiting []*frame.Row) {
	b.mu.Lock()
	defer b.mu.Unlock()

	for _, row := range rows {
		device := b.find(row.Source)
		if device != nil && !slices.ContainsFunc(device.states, isNotLoaded) {
			continue
		}

		lacking := false
		for _, step := range steps {
			points := step.points(row.Source)
			if device == nil && len(points) > 0 {
				device = b.findOrAdd(row.Source)
			}
			for _, point := range points {
				if device.lacks(f, row, point) {
					lacking = true
					b.request(device, point)
				}
			}
		}
		if lacking {
			waiting = append(waiting, row)
			b.enqueue(Lookup{Source: row.Source, Before: wire.Time(row.Slot)})
		}
	}
	return waiting
}

func isNotLoaded(state loadState) bool { return state != loaded }

// lacks reports whether a row has a value for a point whose baseline has not been read.
func (b *baseline) lacks(f *frame.Frame, row *frame.Row, point int) bool {
	return b.states[point] != loaded && f.Values.Types[row.Start+point] != 0
}

// skipMissing leaves unchecked the selected values that lack their baseline.
func (b *baselines) skipMissing(steps []*Step, f *frame.Frame, rows []*frame.Row) {
	b.mu.Lock()
	defer b.mu.Unlock()

	for _, step := range steps {
		reason := step.uncheckedReason("the last stored value was still being read")
		for _, row := range rows {
			device := b.findOrAdd(row.Source)
			var problems []sdk.Problem
			for _, point := range step.points(row.Source) {
				if device.lacks(f, row, point) {
					problems = append(problems, uncheckedProblem(point, reason))
				}
			}
			if len(problems) > 0 {
				addProblems(f, row, problems)
			}
		}
	}
}
