package backfill

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/backoff"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// readingsPerRecheck bounds the memory that a long period takes.
	readingsPerRecheck = 10_000
	// firstRecheck is the size of a pass's first batch, which shows at little cost that a processor is still down.
	firstRecheck = 200
	// maxRetryPause is the longest that a value on which a processor failed waits for its next try.
	maxRetryPause = time.Minute
	// restFactor lengthens that pause, so that a processor which keeps failing on many values costs little.
	restFactor = 20
)

var errStillDown = errors.New("a processor is still down")

// Recheck revises, until ctx ends, the values on which a processor gave no
// verdict, because it was down or returned a plain error.
func (v *Reviser) Recheck(ctx context.Context, log *slog.Logger) {
	pace := backoff.Backoff{Max: lookEvery}
	var failed retries
	for {
		waiting, cancel := failed.untilDue(ctx)
		v.Rechecks.wait(waiting)
		cancel()
		if ctx.Err() != nil {
			return
		}
		v.Rechecks.add(failed.takeDue()...)

		start := time.Now()
		var tally Tally
		failed.add(v.recheckAll(ctx, &tally), time.Since(start))
		if tally.Added+tally.Suspect > 0 {
			log.Info("checked values that had missed a processor", "good", tally.Added, "suspect", tally.Suspect)
		}
		// Live polls share the processors and the store.
		sleep(ctx, time.Since(start))
		pace.Wait(ctx)
	}
}

// retries is the periods with values on which a processor failed while it was up.
// They wait apart from new ones, since the failure may last.
type retries struct {
	periods []ledger.Period
	pause   time.Duration
	due     time.Time
}

// add takes what a pass that took so long has left unchecked.
func (r *retries) add(periods []ledger.Period, took time.Duration) {
	switch {
	case len(r.periods) > 0:
	case len(periods) == 0:
		r.pause = 0
	default:
		r.pause = min(max(2*r.pause, lookEvery), maxRetryPause)
		r.due = time.Now().Add(max(r.pause, restFactor*took))
	}
	r.periods = append(r.periods, periods...)
}

func (r *retries) untilDue(ctx context.Context) (context.Context, context.CancelFunc) {
	if len(r.periods) == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, r.due)
}

func (r *retries) takeDue() []ledger.Period {
	if time.Now().Before(r.due) {
		return nil
	}
	periods := r.periods
	r.periods = nil
	return periods
}

// recheckAll goes through the periods that the store has noted, and returns those in which a processor failed again.
func (v *Reviser) recheckAll(ctx context.Context, tally *Tally) (failed []ledger.Period) {
	periods := v.Rechecks.take()
	for i, whole := range periods {
		left, err := v.recheck(ctx, &periods[i], tally)
		if left > 0 {
			failed = append(failed, whole)
		}
		if err != nil {
			v.Rechecks.add(periods[i:]...) // the plugin or the store has logged what is wrong
			break
		}
	}
	return failed
}

// recheck moves the period's start on as it goes, and returns how many readings it has left unchecked.
func (v *Reviser) recheck(ctx context.Context, p *ledger.Period, tally *Tally) (left int, err error) {
	if err := v.Store.Append(nil); err != nil {
		return 0, err
	}
	var batch []*sdk.Reading
	limit := firstRecheck
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		answered, err := v.checkPast(batch)
		if err != nil {
			return err
		}
		if !answered {
			return errStillDown
		}
		for _, r := range batch {
			if check.HasUnchecked(r) {
				left++
			}
		}
		// Under this policy only a point that is still unchecked takes the new verdict.
		if err := v.Revise(Offer{Readings: batch, Policy: KeepFirst}, tally, func(int) {}); err != nil {
			return err
		}
		p.From = batch[len(batch)-1].Slot
		batch = nil
		limit = readingsPerRecheck
		return nil
	}

	reader := v.Store.Reader()
	defer reader.Close()
	err = reader.Query(store.Query{
		From:   p.From,
		To:     p.To,
		Source: func(*sdk.Source) bool { return true },
	}, func(record sdk.Record) error {
		r, ok := record.(*sdk.Reading)
		if ok && r.Revision > 0 && check.HasUnchecked(r) {
			batch = append(batch, uncheckedValues(r))
		}
		if len(batch) == limit {
			return flush()
		}
		return ctx.Err()
	})
	if err == nil {
		err = flush()
	}
	return left, err
}

// uncheckedValues returns a copy of a reading that holds only the values which have had no verdict.
func uncheckedValues(r *sdk.Reading) *sdk.Reading {
	again := *r
	again.Values = make([]sdk.Value, len(r.Values))
	again.Problems = nil
	for _, p := range r.Problems {
		if check.IsUnchecked(p) {
			again.Values[p.Point] = p.PlainSuspect()
		}
	}
	return &again
}
