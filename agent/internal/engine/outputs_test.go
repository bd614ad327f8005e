package engine

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// slowOutput takes some time to open and to close. It is given no records.
type slowOutput struct {
	deliver.Output
	openTime, closeTime time.Duration

	opened   bool
	closedAt time.Time
}

func (o *slowOutput) Open(ctx context.Context, _ string) (string, map[string]string, error) {
	o.opened = sleep(ctx, o.openTime)
	return "", nil, ctx.Err()
}

func (o *slowOutput) IsOpen() bool { return o.opened }

func (o *slowOutput) Finish(ctx context.Context) error {
	if sleep(ctx, o.closeTime) {
		o.closedAt = time.Now()
	}
	return ctx.Err()
}

func TestAtAStopEachOutputHasTheTimeoutOnceAndWaitsForNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := slog.New(slog.DiscardHandler)
		limits := store.Limits{Retention: time.Hour, MaxDisk: 1 << 30}
		st, err := store.Open(t.TempDir(), store.Options{Limits: limits, Clock: clock.System{}, Log: log})
		if err != nil {
			t.Fatal(err)
		}
		defer st.Close()

		plugins := map[string]*slowOutput{
			"quick":        {},
			"never-opens":  {openTime: time.Hour},
			"never-closes": {openTime: flushTimeout / 2, closeTime: time.Hour},
		}
		running := map[string]*runningOutput{}
		for name, plugin := range plugins {
			cursor, err := st.Outputs.Cursor(name, store.Readings)
			if err != nil {
				t.Fatal(err)
			}
			running[name] = &runningOutput{delivery: deliver.New(deliver.Options{
				Output:    plugin,
				Store:     st,
				Cursor:    cursor,
				Selects:   func(sdk.Record) bool { return true },
				BatchSize: 1,
				Log:       log,
			})}
		}
		if err := st.Begin(nil); err != nil {
			t.Fatal(err)
		}
		var outputs Outputs
		outputs.running.Store(&running)
		outputs.start()

		start := time.Now()
		outputs.stop(flushTimeout)
		if took := time.Since(start); took != flushTimeout {
			t.Errorf("the stop took %v, want %v", took, flushTimeout)
		}
		if closedAt := plugins["quick"].closedAt; !closedAt.Equal(start) {
			t.Errorf("the quick output was closed at %v, want %v", closedAt, start)
		}
	})
}
