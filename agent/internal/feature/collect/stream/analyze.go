package stream

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/backoff"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// EventFailure says that an analyzer gave up on a run.
const EventFailure = "analysis_failed"

// Reviewer does those parts of an analysis that depend on what the samples measure.
type Reviewer interface {
	// Baselines returns the findings of an earlier run that the analyzers can compare a run with.
	Baselines(reader *store.Reader, run *store.Run) ([]*sdk.Event, error)
	// Conclude returns the events that end a run's analysis, given its last findings, which are not stored yet.
	Conclude(reader *store.Reader, run *store.Run, last []*sdk.Event, now time.Time) ([]*sdk.Event, error)
}

// Analyzer is a processor of streams.
type Analyzer struct {
	// Name is part of its findings' ids, and unique among an input's analyzers.
	Name   string
	Plugin interface {
		// Analyze returns a failure if the run can never be analyzed, and an error
		// if it must be sent again from its start.
		Analyze(ctx context.Context, a host.RunPart) (findings []sdk.Finding, failure string, err error)
	}
}

// analysis is how far the analyzers have come in one run.
type analysis struct {
	run    string // empty if no run waits
	next   store.Position
	failed map[string]bool // nil before the first part

	reached int64 // the sample after the last block that they were given
	halts   int   // how many of the run's halts they were given
}

// storeState tells whether the store has changed for an input.
type storeState struct {
	ends  store.Positions
	saves int64 // of the input's runs
}

// mayGoOn reports whether a change of the store can have brought work. While none of
// an input's runs waits, what other inputs store costs it no query.
func (p *analysis) mayGoOn(before, now storeState) bool {
	if p.run == "" {
		return now.saves != before.saves
	}
	return now != before
}

// analyze feeds stored runs to the analyzers, oldest first. Since it reads the
// store, an analyzer that is slow or down costs no sample and misses none. Once
// recorded has ended it goes on until it has caught up, fails, or ctx ends.
func (in Wiring) analyze(ctx, recorded context.Context, s *store.Store, c clock.Clock, log *slog.Logger) {
	reader := s.Reader()
	defer reader.Close()
	var progress analysis
	var seen *storeState // nil while there may be work
	retry := backoff.Backoff{Max: longestRetry}
	failing := false
	for ctx.Err() == nil {
		last := recorded.Err() != nil
		ends, changed := s.Ends()
		ends[store.Readings] = store.Position{}
		state := storeState{ends: ends, saves: s.Streams.Saves(in.Name)}
		more := false
		err := error(nil)
		if seen == nil || last || progress.mayGoOn(*seen, state) {
			seen = nil
			more, err = in.step(ctx, s, c, reader, &progress)
		}
		switch {
		case last && !more:
			return
		case err != nil:
			if !failing && ctx.Err() == nil {
				log.Error("analysis is held up; the run waits in the store", "error", err)
			}
			progress = analysis{}
			failing = true
			retry.Wait(recorded)
		case !more:
			seen = &state
			failing = false
			retry.Reset()
			select {
			case <-changed:
			case <-recorded.Done():
			}
		}
	}
}

// step analyzes the next blocks, and reports whether there may be more.
func (in Wiring) step(ctx context.Context, s *store.Store, c clock.Clock, reader *store.Reader, p *analysis) (more bool, err error) {
	// The run is read before its blocks: if it has ended, they are all there.
	runs, err := reader.Unanalyzed(in.Name)
	if err != nil || len(runs) == 0 {
		*p = analysis{}
		return false, err
	}
	run := runs[0]
	if p.run != run.ID {
		*p = analysis{run: run.ID, next: run.Start}
	}
	part := host.RunPart{Run: run.Run, Begin: p.failed == nil}
	if len(p.failed) < len(in.Analyzers) {
		part.Blocks, p.next, err = reader.RunBlocks(run, p.next)
		if err != nil {
			return false, err
		}
	}
	part.Halts, err = p.dueHalts(reader, run, part.Blocks)
	if err != nil {
		return false, err
	}
	if len(part.Blocks) == 0 && len(part.Halts) == 0 {
		if run.Ended.IsZero() {
			return false, nil
		}
		part.End = &sdk.RunEnd{Extent: run.Extent, Interrupted: run.Interrupted}
	}
	if part.Begin {
		p.failed = map[string]bool{}
		part.Baselines, err = in.baselines(reader, run)
		if err != nil {
			return false, err
		}
	}
	events, err := in.consult(ctx, part, p.failed, c.Now())
	switch {
	case err != nil:
	case part.End != nil:
		err = in.finish(s, c, reader, run, events)
	case len(events) > 0:
		err = s.Streams.Record(nil, events)
	}
	return err == nil, err
}

// dueHalts returns the halts that go with the next blocks. It must be called after those
// were read, since a halt is stored before the blocks that follow it.
func (p *analysis) dueHalts(reader *store.Reader, run *store.Run, blocks []*sdk.Block) ([]int64, error) {
	if len(blocks) > 0 {
		p.reached = blocks[len(blocks)-1].End()
	}
	halts, err := Halts(reader, run)
	if err != nil {
		return nil, err
	}
	var due []int64
	for p.halts < len(halts) && halts[p.halts] <= p.reached {
		due = append(due, halts[p.halts])
		p.halts++
	}
	return due, nil
}

// Halts returns the samples before which a run's source halted, in order.
func Halts(reader *store.Reader, run *store.Run) ([]int64, error) {
	events, err := reader.Events(run, EventHalt)
	var halts []int64
	for _, e := range events {
		// An analyzer's finding can have the same type, but never the same id.
		sample := e.Fields["sample"]
		if strings.HasSuffix(e.ID, run.ID+"/"+EventHalt+"/"+sample.String()) {
			halts = append(halts, int64(sample.Float()))
		}
	}
	return halts, err
}

func (in Wiring) baselines(reader *store.Reader, run *store.Run) ([]*sdk.Event, error) {
	if in.Reviewer == nil || len(in.Analyzers) == 0 {
		return nil, nil
	}
	return in.Reviewer.Baselines(reader, run)
}

// finish stores a run's last findings together with their conclusion.
func (in Wiring) finish(s *store.Store, c clock.Clock, reader *store.Reader, run *store.Run, last []*sdk.Event) error {
	if in.Reviewer != nil && len(in.Analyzers) > 0 {
		conclusion, err := in.Reviewer.Conclude(reader, run, last, c.Now())
		if err != nil {
			return err
		}
		last = append(last, conclusion...)
	}
	return s.Streams.FinishAnalysis(run, last)
}

func (in Wiring) consult(ctx context.Context, part host.RunPart, failed map[string]bool, now time.Time) (events []*sdk.Event, err error) {
	for _, a := range in.Analyzers {
		if failed[a.Name] {
			continue
		}
		findings, failure, err := a.Plugin.Analyze(ctx, part)
		if err != nil {
			return nil, err
		}
		if failure != "" {
			failed[a.Name] = true
			findings = append(findings, sdk.Finding{
				Type:   EventFailure,
				Fields: map[string]sdk.Value{"processor": sdk.StringValue(a.Name), "reason": sdk.StringValue(failure)},
			})
		}
		for _, f := range findings {
			events = append(events, store.NewEvent(part.Run, f.Type, strings.TrimSuffix(a.Name+"/"+f.Key, "/"), now, f.Fields))
		}
	}
	return events, nil
}
