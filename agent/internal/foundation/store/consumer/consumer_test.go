package consumer

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var errTest = errors.New("it fails")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a store with one device, whose readings have the numbers of their slots.
type rig struct {
	t      *testing.T
	store  *store.Store
	source *sdk.Source
	limits store.Limits
}

func newRig(t *testing.T) *rig {
	limits := store.Limits{Retention: time.Hour, MaxDisk: 1 << 30}
	log := slog.New(slog.DiscardHandler)
	s, err := store.Open(t.TempDir(), store.Options{Limits: limits, Clock: clock.System{}, Log: log})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	must(t, s.Begin(nil))
	source := &sdk.Source{Device: "a", Interval: time.Second, Points: []sdk.Point{{Name: "n", Type: sdk.Int}}}
	return &rig{t: t, store: s, source: source, limits: limits}
}

func (r *rig) add(slots ...int64) {
	var records []sdk.Record
	for _, slot := range slots {
		values := []sdk.Value{sdk.IntValue(slot)}
		records = append(records, &sdk.Reading{Source: r.source, Slot: time.Unix(slot, 0), Revision: 1, Values: values})
	}
	must(r.t, r.store.Readings.Append(records))
}

// expireAll begins new segments under a retention that has passed for all the old ones.
func (r *rig) expireAll() {
	for _, retention := range []time.Duration{time.Hour + 1, 1, time.Hour} {
		r.limits.Retention = retention
		must(r.t, r.store.SetLimits(r.limits))
	}
}

func (r *rig) consumer(o Options) *Consumer {
	c := New(r.store, o)
	r.t.Cleanup(c.Close)
	return c
}

// take catches up with at most limit readings, and returns their slots.
func (r *rig) take(c *Consumer, limit int) []int64 {
	var slots []int64
	must(r.t, c.CatchUp(store.Readings, func(_ store.Position, records []sdk.Record) (int, error) {
		records = records[:min(len(records), limit-len(slots))]
		for _, record := range records {
			slots = append(slots, record.(*sdk.Reading).Slot.Unix())
		}
		return len(records), nil
	}))
	return slots
}

func (r *rig) expect(got []int64, want ...int64) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Errorf("the slots are %v, want %v", got, want)
	}
}

func TestCatchUpGoesOnAfterTheLastRecordTaken(t *testing.T) {
	r := newRig(t)
	c := r.consumer(Options{Name: "test"})
	r.add(1, 2, 3)
	r.add(4, 5)

	r.expect(r.take(c, 2), 1, 2)
	r.expect(r.take(c, 2), 3, 4)
	if !c.Behind(store.Readings) {
		t.Error("it is not behind, though a reading is left")
	}
	r.expect(r.take(c, 9), 5)
	if c.Behind(store.Readings) {
		t.Error("it is behind, though it has everything")
	}
}

func TestAVisitorsErrorKeepsWhatItHasTaken(t *testing.T) {
	r := newRig(t)
	c := r.consumer(Options{Name: "test"})
	r.add(1, 2, 3)
	err := c.CatchUp(store.Readings, func(store.Position, []sdk.Record) (int, error) { return 1, errTest })
	if !errors.Is(err, errTest) {
		t.Errorf("the error is %v", err)
	}
	r.expect(r.take(c, 9), 2, 3)
}

func TestAHoldKeepsReadingsUntilItsCursorHasPassedThem(t *testing.T) {
	r := newRig(t)
	quick := r.consumer(Options{Name: "quick", HoldReadings: true})
	slow := r.consumer(Options{Name: "slow", HoldReadings: true})
	withoutHold := r.consumer(Options{Name: "none"})
	r.add(1, 2)

	r.expect(r.take(quick, 9), 1, 2)
	r.expireAll()
	r.expect(r.take(slow, 9), 1, 2)
	r.expireAll()
	r.add(3)
	r.expect(r.take(withoutHold, 9), 3)
}

func TestRunStepsAgainForEachReason(t *testing.T) {
	closed := make(chan struct{})
	close(closed)
	for name, c := range map[string]struct {
		result Result
		err    error
		stores bool
	}{
		"there is more":     {result: Result{More: true}},
		"it has failed":     {err: errTest},
		"it is woken":       {result: Result{Wake: closed}},
		"its deadline":      {result: Result{Deadline: time.Now()}},
		"a record has come": {stores: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			ctx, stop := context.WithCancel(t.Context())
			var steps atomic.Int64
			step := func(context.Context) (Result, error) {
				if steps.Add(1) > 1 {
					return Result{}, nil
				}
				if c.stores { // The record comes during the step, and must not go unnoticed.
					r.add(1)
				}
				return c.result, c.err
			}

			var running sync.WaitGroup
			running.Go(func() { r.consumer(Options{}).Run(ctx, ctx, step) })
			defer running.Wait()
			defer stop()
			testserver.Eventually(t, "the second step", func() bool { return steps.Load() == 2 })
		})
	}
}

func TestADrainEndsWhenAStepHasCaughtUpOrFailed(t *testing.T) {
	for _, lastErr := range []error{nil, errTest} {
		drain, cancel := context.WithCancel(t.Context())
		cancel()
		steps := 0
		newRig(t).consumer(Options{}).Run(t.Context(), drain, func(context.Context) (Result, error) {
			steps++
			if steps < 3 {
				return Result{More: true}, nil
			}
			return Result{NotBefore: time.Now().Add(time.Hour)}, lastErr
		})
		if steps != 3 {
			t.Errorf("with the error %v it took %d steps, want 3", lastErr, steps)
		}
	}
}
