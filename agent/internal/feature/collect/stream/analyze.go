package stream

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/consumer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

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

// analysis feeds the stored runs of one input to its analyzers, oldest first. It reads from the store, so an analyzer
// that is slow or down never holds up recording, and still gets every sample.
type analysis struct {
	wiring Wiring
	store  *store.Store
	clock  clock.Clock
	log    *slog.Logger

	reader   *store.Reader
	progress progress
	// caughtUpAt is the state of the store when there was last nothing to do, or nil while there may be work.
	caughtUpAt *storeState
	failing    bool
}

// run analyzes until ctx ends. Once recording has ended, it goes on only until it has caught up or fails.
//
// It needs no saved cursor and no hold on retention, because the store knows which runs have yet to be analyzed.
func (a *analysis) run(ctx, recording context.Context) {
	c := consumer.New(a.store, consumer.Options{Name: "analysis of " + a.wiring.Name})
	defer c.Close()
	a.reader = c.Reader()

	c.Run(ctx, recording, func(ctx context.Context) (consumer.Result, error) {
		if recording.Err() != nil {
			a.caughtUpAt = nil
		}
		return consumer.Result{}, a.catchUp(ctx)
	})
}

// catchUp analyzes all that is stored. After a failure, the run is analyzed again from its start.
func (a *analysis) catchUp(ctx context.Context) error {
	for ctx.Err() == nil {
		state := a.readStoreState()
		if a.caughtUpAt != nil && !a.progress.mayHaveWork(*a.caughtUpAt, state) {
			return nil
		}
		a.caughtUpAt = nil

		more, err := a.step(ctx)
		if err != nil {
			if !a.failing && ctx.Err() == nil {
				a.log.Error("analysis is held up; the run waits in the store", "error", err)
			}
			a.progress = progress{}
			a.failing = true
			return err
		}
		if !more {
			a.caughtUpAt = &state
			a.failing = false
			return nil
		}
	}
	return ctx.Err()
}

func (a *analysis) readStoreState() storeState {
	ends, _ := a.store.Ends()
	// Polled readings bring no work for an analysis.
	ends[store.Readings] = store.Position{}
	return storeState{ends: ends, saves: a.store.Events.Saves(a.wiring.Name)}
}

// step analyzes the next blocks, and reports whether there may be more.
func (a *analysis) step(ctx context.Context) (more bool, err error) {
	// The run is read before its blocks, so that they are all there if it has ended.
	runs, err := a.reader.Events.UnanalyzedRuns(a.wiring.Name)
	if err != nil {
		return false, err
	}
	if len(runs) == 0 {
		a.progress = progress{}
		return false, nil
	}
	run := runs[0]
	if a.progress.runID != run.ID {
		a.progress = progress{runID: run.ID, next: run.Start}
	}

	part, ok, err := a.nextPart(run)
	if err != nil || !ok {
		return false, err
	}
	events, err := a.callAnalyzers(ctx, part)
	if err != nil {
		return false, err
	}
	if err := a.storeFindings(run, events, part.End != nil); err != nil {
		return false, err
	}
	return true, nil
}

// nextPart reads the next part of a run. There is none if the run is open and all that is stored has been analyzed.
func (a *analysis) nextPart(run *store.Run) (part host.RunPart, ok bool, err error) {
	p := &a.progress
	part = host.RunPart{Run: run.Run, Begin: p.failed == nil}
	if len(p.failed) < len(a.wiring.Analyzers) {
		part.Blocks, p.next, err = a.reader.Blocks.NextOfRun(run, p.next)
		if err != nil {
			return part, false, err
		}
	}
	part.Halts, err = p.dueHalts(a.reader, run, part.Blocks)
	if err != nil {
		return part, false, err
	}

	if len(part.Blocks) == 0 && len(part.Halts) == 0 {
		if run.Ended.IsZero() {
			return part, false, nil
		}
		part.End = &sdk.RunEnd{Extent: run.Extent, Interrupted: run.Interrupted}
	}

	if part.Begin {
		p.failed = map[string]bool{}
	}
	if part.Begin && a.isReviewed() {
		part.Baselines, err = a.wiring.Reviewer.Baselines(a.reader, run)
		if err != nil {
			return part, false, err
		}
	}
	return part, true, nil
}

func (a *analysis) isReviewed() bool { return a.wiring.Reviewer != nil && len(a.wiring.Analyzers) > 0 }

// callAnalyzers gives a part to each analyzer that has not given up on its run, and returns their findings.
func (a *analysis) callAnalyzers(ctx context.Context, part host.RunPart) ([]*sdk.Event, error) {
	now := a.clock.Now()
	var events []*sdk.Event
	for _, analyzer := range a.wiring.Analyzers {
		if a.progress.failed[analyzer.Name] {
			continue
		}
		findings, failure, err := analyzer.Plugin.Analyze(ctx, part)
		if err != nil {
			return nil, err
		}
		if failure != "" {
			a.progress.failed[analyzer.Name] = true
			fields := map[string]sdk.Value{
				"processor": sdk.StringValue(analyzer.Name),
				"reason":    sdk.StringValue(failure),
			}
			findings = append(findings, sdk.Finding{Type: EventFailure, Fields: fields})
		}

		for _, finding := range findings {
			key := strings.TrimSuffix(analyzer.Name+"/"+finding.Key, "/")
			events = append(events, eventlog.NewEvent(part.Run, finding.Type, key, now, finding.Fields))
		}
	}
	return events, nil
}

// storeFindings stores the findings of one part. Those of the last part are stored together with their conclusion.
func (a *analysis) storeFindings(run *store.Run, events []*sdk.Event, last bool) error {
	if !last {
		if len(events) == 0 {
			return nil
		}
		return a.store.Events.Record(nil, events)
	}

	if a.isReviewed() {
		conclusion, err := a.wiring.Reviewer.Conclude(a.reader, run, events, a.clock.Now())
		if err != nil {
			return err
		}
		events = append(events, conclusion...)
	}
	return a.store.Events.FinishAnalysis(run, events)
}
