package revise

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/backoff"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/consumer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// firstBatchSize is small, so that a pass finds at little cost that a processor is still down.
	firstBatchSize = 200
	// maxBatchSize and maxBatchValues bound the memory that a long period takes.
	maxBatchSize   = 10_000
	maxBatchValues = 50_000
	// maxGroupPoints bounds the devices that are rechecked together. Each comes with its stored neighbors, so a batch
	// with one slot of very many devices would take far more memory and time than one with many slots of a few.
	maxGroupPoints = 2_000
	// maxPassDelay is the longest pause between two passes while there is work.
	maxPassDelay = 2 * time.Second
)

var errStillDown = errors.New("a processor is still down")

// Recheck revises, until ctx ends, the values on which a processor gave no
// verdict, because it was down or returned a plain error.
//
// It does not read every record, as other consumers do. The queue already says where such values are.
func (r *Reviser) Recheck(ctx context.Context, log *slog.Logger) {
	c := consumer.New(r.Store, consumer.Options{Name: "rechecks"})
	defer c.Close()
	loop := recheckLoop{reviser: r, log: log, delay: backoff.Backoff{Max: maxPassDelay}}
	c.Run(ctx, ctx, loop.step)
}

// recheckLoop is what Recheck keeps from one pass to the next.
type recheckLoop struct {
	reviser *Reviser
	log     *slog.Logger
	retries retryList
	delay   backoff.Backoff
}

// step makes one pass, if there is anything to recheck.
func (l *recheckLoop) step(ctx context.Context) (consumer.Result, error) {
	queue := l.reviser.Rechecks
	queue.add(l.retries.takeDue()...)
	if empty, added := queue.watch(); empty {
		return consumer.Result{Wake: added, Deadline: l.retries.deadline()}, nil
	}

	start := time.Now()
	var tally Tally
	failed := l.reviser.recheckQueued(ctx, &tally)
	elapsed := time.Since(start)
	l.retries.add(failed, elapsed)
	if tally.Added+tally.Suspect > 0 {
		l.log.Info("checked values that had missed a processor", "good", tally.Added, "suspect", tally.Suspect)
	}

	// Live polls share the processors and the store, so rechecks take half of the time at most.
	select {
	case <-time.After(elapsed):
	case <-ctx.Done():
	}
	l.delay.Wait(ctx)
	return consumer.Result{More: true}, nil
}

// recheckQueued is one pass over the queued periods. It returns those in which a processor failed again.
func (r *Reviser) recheckQueued(ctx context.Context, tally *Tally) []ledger.Period {
	var failed []ledger.Period
	periods := r.Rechecks.take()
	for i, period := range periods {
		job := periodRecheck{reviser: r, tally: tally, remaining: period, batchSize: firstBatchSize}
		err := job.run(ctx)
		if job.stillUnchecked {
			failed = append(failed, period)
		}
		if err != nil {
			// The plugin or the store has logged what is wrong.
			r.Rechecks.add(job.remaining)
			r.Rechecks.add(periods[i+1:]...)
			break
		}
	}
	return failed
}

// periodRecheck checks the unchecked values of one period again, a batch at a time.
type periodRecheck struct {
	reviser     *Reviser
	tally       *Tally
	remaining   ledger.Period // its start moves on with each batch of the last group that is stored
	batch       []*sdk.Reading
	batchSize   int
	batchValues int
	groups      deviceGroups
	// stillUnchecked is set if a processor that was up has failed on a value again.
	stillUnchecked bool
}

func (p *periodRecheck) run(ctx context.Context) error {
	// The readings that were queued may still wait for the disk.
	if err := p.reviser.Store.Readings.Flush(); err != nil {
		return err
	}

	// This query is long, so it leaves the shared reader to the many small ones that each batch makes.
	reader := p.reviser.Store.Reader()
	defer reader.Close()
	for {
		query := store.Query{From: p.remaining.From, To: p.remaining.To, Source: p.groups.admit}
		err := reader.Readings.Query(query, onlyReadings(func(reading *sdk.Reading) error { return p.add(ctx, reading) }))
		if err != nil {
			return err
		}
		if err := p.checkBatch(); err != nil {
			return err
		}
		if !p.groups.next() {
			return nil
		}
	}
}

// add adds a reading's unchecked values to the batch, and checks the batch once it is full.
func (p *periodRecheck) add(ctx context.Context, reading *sdk.Reading) error {
	if check.HasUnchecked(reading) {
		p.batch = append(p.batch, uncheckedValues(reading))
		p.batchValues += len(reading.Values)
	}
	if len(p.batch) == p.batchSize || p.batchValues >= maxBatchValues {
		return p.checkBatch()
	}
	return ctx.Err()
}

// checkBatch checks the batch, and stores the verdicts.
func (p *periodRecheck) checkBatch() error {
	if len(p.batch) == 0 {
		return nil
	}
	answered, err := p.reviser.checkPast(p.batch)
	if err != nil {
		return err
	}
	if !answered {
		return errStillDown
	}
	if slices.ContainsFunc(p.batch, check.HasUnchecked) {
		p.stillUnchecked = true
	}

	sortBySlot(p.batch)
	for chunk := range slices.Chunk(groupBySlot(p.batch), slotsPerCommit) {
		if err := p.reviser.commit(chunk, nil, Offer{Policy: verdictOnly}, p.tally); err != nil {
			return err
		}
	}

	if !p.groups.more {
		p.remaining.From = p.batch[len(p.batch)-1].Slot
	}
	p.batch = nil
	p.batchValues = 0
	p.batchSize = maxBatchSize
	return nil
}

// uncheckedValues returns a copy of a reading that holds only the values which have had no verdict.
func uncheckedValues(reading *sdk.Reading) *sdk.Reading {
	unchecked := *reading
	unchecked.Values = make([]sdk.Value, len(reading.Values))
	unchecked.Problems = nil
	for _, p := range reading.Problems {
		// In an earlier release, a device could report the reason of an unchecked value for a whole poll. Such a
		// problem has no point.
		if check.IsUnchecked(p) && p.Point != sdk.AllPoints {
			unchecked.Values[p.Point] = p.Suspect
		}
	}
	return &unchecked
}
