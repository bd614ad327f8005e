// Package backfill fills gaps from devices' logs, in their links' idle time,
// and settles the conflicts of all values that were not polled live.
package backfill

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// lookEvery is how often the ledger is searched for gaps.
const lookEvery = 2 * time.Second

// Backfill is set up through its fields, and then opened.
type Backfill struct {
	*Reviser
	Progress
	Devices []Device
	Rate    int
	Policy  Policy
	Zone    *time.Location
	Log     *slog.Logger
	// Offline is set for a command that runs without an agent.
	Offline bool

	db      *store.File
	turn    chan struct{} // held for a step and its pause
	failing map[*sdk.Source]bool
	// fastLogs has a fastLog for each source whose log has shown a record from the future.
	fastLogs sync.Map
}

// Open loads the progress that is in the data folder.
func (b *Backfill) Open() (err error) {
	b.turn = make(chan struct{}, 1)
	b.failing = map[*sdk.Source]bool{}
	b.db, err = b.Store.OpenFile(Schema)
	if err != nil {
		return err
	}
	err = saveLogs(b.db, b.Devices)
	if err == nil && !b.Offline {
		err = forgetRefusals(b.db)
	}
	if err != nil {
		return fmt.Errorf("writing to %s: %w", Schema.File, err)
	}
	return b.db.Do(b.load)
}

// Close closes the file of progress.
func (b *Backfill) Close() { b.db.Close() }

// Run fills the gaps within the window until ctx ends. Devices take turns, each
// with its oldest gap, which its log will overwrite first.
func (b *Backfill) Run(ctx context.Context) {
	for len(b.Devices) > 0 && b.Window > 0 && ctx.Err() == nil {
		worked := false
		for _, d := range b.Devices {
			tried, err := b.attempt(ctx, d)
			worked = worked || tried && err == nil
			if ctx.Err() != nil {
				return
			}
			if err != nil && !b.failing[d.Source] {
				b.Log.Warn("cannot fill a gap from the device's log", "input", d.Source.Input, "device", d.Source.Device, "error", err)
			}
			if tried || err != nil {
				b.failing[d.Source] = err != nil
			}
		}
		if !worked {
			sleep(ctx, lookEvery)
		}
	}
}

func anyPoint(string) bool { return true }

// IsUnanswered reports whether a device gave no answer in a run, because it was silent or was not asked.
func IsUnanswered(r ledger.Run) bool {
	return r.Quality.IsSilent() || r.Quality.IsAgentFailure() && r.Quality != sdk.BadDataLost
}

// attempt walks the log once, for the device's oldest slots that are due.
func (b *Backfill) attempt(ctx context.Context, d Device) (tried bool, err error) {
	key := ledger.KeyOf(d.Source)
	now := b.Clock.Now()
	h, err := b.historyOf(key, now.Add(-b.Window), now)
	if err != nil || len(h.runs) == 0 {
		return false, err
	}
	// While the device does not answer, an attempt would be wasted. One that
	// is off the roll is polled by another member, so its last run here says nothing.
	if h.onRoll && IsUnanswered(h.runs[len(h.runs)-1]) {
		return false, nil
	}
	var due history
	var end time.Time
	for _, run := range h.runs {
		if !b.wants(key, run, anyPoint) {
			continue
		}
		for _, p := range b.pieces(key, run, now) {
			if p.attempts >= b.MaxAttempts || now.Before(p.due) {
				continue
			}
			if end.IsZero() {
				end = p.From.Add(slotsPerWalk * p.Interval)
			}
			if p.From.Before(end) {
				due.runs = append(due.runs, p.Within(p.From, end))
			}
		}
	}
	// A gap that is still growing, as a broken sensor's is, waits until it is worth a walk.
	if len(due.runs) == 0 || len(due.runs) == 1 && h.onRoll && !due.runs[0].To.Before(h.due) && now.Sub(due.runs[0].From) < firstPause {
		return false, nil
	}
	from := due.runs[0].From
	to := due.runs[len(due.runs)-1].To
	if b.filledElsewhere(key, due.runs) {
		return true, b.saveAttempt(b.db, key, attempt{from: from, to: to, at: now})
	}
	readings, failure := b.fetch(ctx, d, h, from, to, func(slot time.Time) bool {
		_, ok := due.reaching(slot, slot.Add(1))
		return ok
	})
	var tally Tally
	err = b.Revise(Offer{Readings: readings, Flag: sdk.Backfilled, Policy: b.Policy, AsShown: true}, &tally, func(int) {})
	if tally.Added > 0 {
		b.Log.Info("filled a gap from the device's log", "input", key.Input, "device", key.Device, "from", from, "to", to, "values", tally.Added)
		b.Lately.add(Filled{key.Input, key.Device, b.Clock.Now().UTC(), tally.Added})
	}
	if err == nil && ctx.Err() == nil && !errors.Is(failure, ErrNotTried) {
		err = b.saveAttempt(b.db, key, attempt{from: from, to: to, at: b.Clock.Now(), refused: isWrongLog(failure)})
	}
	return true, errors.Join(failure, err)
}

// Fetch offers a period of a device's log, whatever its age and the attempts so
// far. It passes over stretches in which the policy could admit nothing.
func (b *Backfill) Fetch(ctx context.Context, d Device, from, to time.Time, o Offer, tally *Tally, reached func(time.Time)) error {
	key := ledger.KeyOf(d.Source)
	o.AsShown = true
	if to.Sub(from) > slotsPerWalk*d.Source.Interval {
		// The first stretches can be far from any polled value, so the log is judged
		// at the period's end before they are stored. Each then has its own audit,
		// which also meets any failure to read.
		end := &audit{Backfill: b, device: d, from: to, to: to}
		if err := end.lookAround(ctx); isWrongLog(err) {
			return err
		}
	}
	for start, end := from, from; start.Before(to); start = end {
		end = start.Add(slotsPerWalk * d.Source.Interval)
		if end.After(to) {
			end = to
		}
		h, err := b.historyOf(key, start, end)
		if err != nil {
			return err
		}
		reached(start)
		if o.Policy != KeepLast && h.whole(start, end) {
			continue
		}
		var failure error
		o.Readings, failure = b.fetch(ctx, d, h, start, end, func(slot time.Time) bool { return !h.onRoll || slot.Before(h.due) })
		if err := errors.Join(failure, b.Revise(o, tally, func(int) {})); err != nil {
			return err
		}
	}
	return nil
}

// whole reports whether [from, to) is all Good.
func (h history) whole(from, to time.Time) bool {
	return slices.ContainsFunc(h.runs, func(r ledger.Run) bool { return r.Quality == sdk.Good && !r.From.After(from) && !r.To.Before(to) })
}
