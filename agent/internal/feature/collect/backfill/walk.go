package backfill

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// slotsPerWalk bounds what a restart or a failure can cost.
	slotsPerWalk = 1000
	// MaxPageRecords is the most records that a step asks for.
	MaxPageRecords = 100
	// mostSteps ends the walk of a plugin that never says it is done.
	mostSteps = 100_000
	// stepPause leaves a link to its probes between two steps.
	stepPause   = 5 * time.Millisecond
	longestWait = time.Minute
)

// Device is a device that keeps a log.
type Device struct {
	Source    *sdk.Source
	Logged    []int
	Tolerance time.Duration
	// Step waits until the device's link is idle, and takes a step in that time.
	Step func(ctx context.Context, s host.LogRequest) (host.LogPage, error)
}

// ErrNotTried is what Step returns when the link has no idle time. It costs no attempt.
var ErrNotTried = errors.New("its link has no idle time")

// periodOf returns the times of the records that can fill the slots in [from, to).
func periodOf(d Device, h history, from, to time.Time) ledger.Period {
	reach := d.Source.Interval
	for _, run := range h.runs {
		reach = max(reach, run.Interval)
	}
	// The record of a last slot that is close to the end can lie beyond it.
	until := clock.Of(d.Source).Slot(to.Add(-1)).Add(d.Source.Interval / 2)
	if until.Before(to) {
		until = to
	}
	return ledger.Period{From: from.Add(-reach / 2), To: until}
}

// read walks through a log for a period's records. It ends early once enough, if
// there is one, says so of a step's records. With an error, it returns those that it got.
func (b *Backfill) read(ctx context.Context, d Device, p ledger.Period, enough func([]*sdk.Reading) bool) ([]*sdk.Reading, error) {
	// A fifth of the rate in a step keeps every second near the rate.
	step := host.LogRequest{From: p.From, To: p.To, Limit: min(MaxPageRecords, max(1, b.Rate/5)), Zone: b.Zone}
	var records []*sdk.Reading
	for range mostSteps {
		found, err := b.step(ctx, d, step)
		for _, r := range found.Records {
			if !r.Slot.Before(p.From) && !r.Slot.After(p.To) {
				records = append(records, r)
			}
		}
		if err != nil || enough != nil && enough(found.Records) || found.Done {
			return records, err
		}
		sleep(ctx, min(found.Wait, longestWait))
		step.Cursor = found.Cursor
	}
	return records, fmt.Errorf("the log did not end in %d steps", mostSteps)
}

// nearestRecords returns, for the slots in [from, to) that are wanted, the record
// nearest to each. A record goes to its one nearest slot, or to none.
func nearestRecords(d Device, h history, records []*sdk.Reading, from, to time.Time, wanted func(slot time.Time) bool, complete bool) []*sdk.Reading {
	nearest := map[int64]*sdk.Reading{}
	apart := map[int64]time.Duration{}
	for _, r := range records {
		schedule := clock.Of(d.Source)
		if run, ok := h.reaching(r.Slot, r.Slot.Add(1)); ok {
			schedule = run.Schedule() // as it was then
		}
		slot := schedule.Nearest(r.Slot)
		key := slot.UnixNano()
		off := r.Slot.Sub(slot).Abs()
		switch {
		case slot.Before(from) || !slot.Before(to) || !wanted(slot):
		case d.Tolerance > 0 && off > d.Tolerance:
		case !complete && off > 0: // a nearer record may lie in the part that was not read
		case nearest[key] == nil || off < apart[key]:
			r.Source = d.Source
			r.Slot = slot
			nearest[key] = r
			apart[key] = off
		}
	}
	return slices.Collect(maps.Values(nearest))
}

// step takes one step, and pays for its records before any other walk may go on.
func (b *Backfill) step(ctx context.Context, d Device, s host.LogRequest) (host.LogPage, error) {
	select {
	case b.turn <- struct{}{}:
	case <-ctx.Done():
		return host.LogPage{}, ctx.Err()
	}
	defer func() { <-b.turn }()
	found, err := d.Step(ctx, s)
	sleep(ctx, max(stepPause, time.Duration(len(found.Records))*time.Second/time.Duration(b.Rate)))
	return found, err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
