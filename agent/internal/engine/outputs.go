package engine

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// replaceTimeout is how long an output that a reload replaces or removes has to finish.
const replaceTimeout = 2 * time.Second

// Outputs runs a delivery for each output of the pipeline.
type Outputs struct {
	store  *store.Store
	alerts *alert.Monitor
	log    *slog.Logger

	// changing is held while the set of cursors changes.
	changing sync.Mutex
	// running has the deliveries by name. A change replaces the map, so that a status need not wait for it.
	running atomic.Pointer[map[string]*runningOutput]
}

// runningOutput is the goroutine that feeds one output.
type runningOutput struct {
	delivery *deliver.Delivery
	cursor   *store.Cursor
	// drain makes the goroutine deliver what is waiting and then end. abort ends it at once.
	drain context.CancelFunc
	abort context.CancelFunc
	done  chan struct{}
	// timeLeft is the part of the timeout that the last stop did not use. finish gets that time.
	timeLeft time.Duration
}

// openOutputs takes the outputs' cursors, and starts nothing.
func openOutputs(outputs []pipeline.Output, st *store.Store, alerts *alert.Monitor, log *slog.Logger) (*Outputs, error) {
	o := &Outputs{store: st, alerts: alerts, log: log}
	opened, err := o.open(outputs, nil)
	if err != nil {
		return nil, err
	}
	o.running.Store(&opened)
	return o, nil
}

// Deliveries returns the delivery of each output, by name.
func (o *Outputs) Deliveries() map[string]*deliver.Delivery {
	deliveries := map[string]*deliver.Delivery{}
	for name, output := range *o.running.Load() {
		deliveries[name] = output.delivery
	}
	return deliveries
}

// Discard gives up the backlog of an output that has left the pipeline.
func (o *Outputs) Discard(name string) error {
	o.changing.Lock()
	defer o.changing.Unlock()
	return o.store.Outputs.Discard(name)
}

func (o *Outputs) health() []alert.Output {
	var health []alert.Output
	for name, d := range o.Deliveries() {
		// Proven is read first, so that a failure between the two calls is seen, and the output is not reported as
		// healthy.
		proven := d.Proven()
		health = append(health, alert.Output{Name: name, Proven: proven, Failure: d.Failure()})
	}
	return health
}

func (o *Outputs) start() {
	for _, output := range *o.running.Load() {
		output.start()
	}
}

func (o *Outputs) stop(timeout time.Duration) {
	outputs := slices.Collect(maps.Values(*o.running.Load()))
	inParallel(outputs, func(output *runningOutput) {
		output.stop(timeout)
		output.finish()
	})
}

// change replaces some outputs by others. If it fails, the same outputs run as before.
func (o *Outputs) change(added, removed []pipeline.Output) error {
	o.changing.Lock()
	defer o.changing.Unlock()

	// A removed output stops first, since an added one may take over its cursor. Its plugin stays open until the
	// cursors have changed, so that the output can be restarted if that change fails.
	next := maps.Clone(*o.running.Load())
	var stopped []*runningOutput
	for _, output := range removed {
		stopped = append(stopped, next[output.Config.Name])
		delete(next, output.Config.Name)
	}
	inParallel(stopped, func(output *runningOutput) { output.stop(replaceTimeout) })

	opened, err := o.open(added, next)
	if err != nil {
		for _, output := range stopped {
			output.start()
		}
		return err
	}

	inParallel(stopped, (*runningOutput).finish)
	for _, output := range removed {
		output.Plugin.Close()
	}
	for _, output := range opened {
		output.start()
	}
	maps.Copy(next, opened)
	o.running.Store(&next)
	return nil
}

// open makes the kept and the added outputs the store's outputs. It returns the added ones, not yet started. After an
// error the store's cursors are unchanged.
func (o *Outputs) open(added []pipeline.Output, kept map[string]*runningOutput) (map[string]*runningOutput, error) {
	var specs []store.OutputSpec
	for _, output := range added {
		specs = append(specs, outputSpec(output))
	}
	for name, output := range kept {
		specs = append(specs, store.OutputSpec{Name: name, Cursor: output.cursor})
	}
	cursors, err := o.store.SetOutputs(specs)
	if err != nil {
		return nil, err
	}

	opened := map[string]*runningOutput{}
	for i, output := range added {
		cursor := cursors[i]
		if cursor.TookOver {
			o.log.Info("took over a backlog", "output", output.Config.Name, "from", output.Config.TakesOver)
		}
		opened[output.Config.Name] = &runningOutput{delivery: o.newDelivery(output, cursor), cursor: cursor}
	}
	return opened, nil
}

func outputSpec(output pipeline.Output) store.OutputSpec {
	settings := output.Config
	spec := store.OutputSpec{Name: settings.Name, TakesOver: settings.TakesOver, Idempotent: output.Plugin.Idempotent}
	for _, kind := range settings.Kinds {
		spec.Series = append(spec.Series, catalog.SeriesOf(kind))
	}
	return spec
}

func (o *Outputs) newDelivery(output pipeline.Output, cursor *store.Cursor) *deliver.Delivery {
	settings := output.Config
	selects := func(record sdk.Record) bool { return takesRecord(settings, record) }
	cursor.Select(selects)
	return deliver.New(deliver.Options{
		Output:      output.Plugin,
		Store:       o.store,
		Cursor:      cursor,
		Selects:     selects,
		BatchSize:   cmp.Or(settings.BatchSize, deliver.DefaultBatchSize),
		GrowBatches: settings.BatchSize == 0,
		Alerts:      o.alerts,
		Log:         o.log.With("output", settings.Name),
	})
}

// takesRecord reports whether an output's settings select a record.
func takesRecord(settings *config.Output, record sdk.Record) bool {
	if !slices.Contains(settings.Kinds, record.Kind()) {
		return false
	}
	input, _ := deliver.Origin(record)
	event, isEvent := record.(*sdk.Event)
	if isEvent && !settings.EventTypes.Match(event.Type) {
		return false
	}
	if isEvent && alert.IsAlert(event) {
		// An alert that is about no input concerns them all.
		return settings.Alerts.Match(event.Fields["name"].String()) && (input == "" || settings.Inputs.Match(input))
	}
	return settings.Inputs.Match(input)
}

func (r *runningOutput) start() {
	ctx, abort := context.WithCancel(context.Background())
	draining, drain := context.WithCancel(ctx)
	r.drain = drain
	r.abort = abort
	r.done = make(chan struct{})
	go func() {
		defer close(r.done)
		r.delivery.Run(ctx, draining)
	}()
}

// stop gives the output some time to take what is waiting. It can then be started again, or finished.
func (r *runningOutput) stop(timeout time.Duration) {
	deadline := time.Now().Add(timeout)
	timer := time.AfterFunc(timeout, r.abort)
	defer timer.Stop()
	r.drain()
	<-r.done
	r.abort()
	r.timeLeft = time.Until(deadline)
}

// finish closes an output that has stopped, in the time that it has left.
func (r *runningOutput) finish() {
	ctx, cancel := context.WithTimeout(context.Background(), r.timeLeft)
	defer cancel()
	r.delivery.Finish(ctx)
}

// inParallel calls f for all outputs at once, so that a slow one holds up no other, and waits for them.
func inParallel(outputs []*runningOutput, f func(*runningOutput)) {
	var calls sync.WaitGroup
	for _, output := range outputs {
		calls.Go(func() { f(output) })
	}
	calls.Wait()
}
