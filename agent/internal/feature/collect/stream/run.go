package stream

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/commit"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

const (
	// So many blocks wait for the disk. Beyond that the plugins are held up,
	// their own buffers overflow, and they report the holes.
	capacity = 1000
	// lastWords is time enough for the end of a removed input's run to be stored.
	lastWords = 2 * time.Second
)

var errReloaded = errors.New("a reload changed or removed the input")

// Wiring is an input with its analyzers.
type Wiring struct {
	*Input
	Analyzers []Analyzer
	// Reviewer can be nil.
	Reviewer Reviewer
}

// task is a goroutine that can be ended and waited for.
type task struct {
	stop context.CancelCauseFunc
	done chan struct{}
}

func start(ctx context.Context, f func(context.Context)) task {
	ctx, stop := context.WithCancelCause(ctx)
	t := task{stop, make(chan struct{})}
	go func() {
		defer close(t.done)
		defer stop(nil)
		f(ctx)
	}()
	return t
}

// analyst is the analysis of one input's runs.
type analyst struct {
	task
	analyzers []Analyzer
	recorded  context.CancelFunc // tells it that no more is coming
}

// Run records and analyzes runs until ctx ends, and then stores what the inputs
// still hold. Each list of inputs that it receives replaces the last, and those
// that are in both go on undisturbed. A store that fails is tried again until patience ends.
func Run(ctx, patience context.Context, lists <-chan []Wiring, s *store.Store, c clock.Clock, log *slog.Logger) error {
	r := &recorder{store: s, log: log, open: map[*Input]*store.Run{}, changed: map[*store.Run]bool{}}
	if err := r.recover(c.Now()); err != nil {
		log.Error("cannot end the runs that were left open; the next start tries again", "error", err)
	}
	pipe := commit.NewQueue(capacity, r.commit, log)
	received := make(chan struct{})
	var failure error
	var storing sync.WaitGroup
	storing.Go(func() { failure = pipe.Run(patience, received) })
	receivers := map[*Input]task{}
	analysts := map[string]*analyst{}
	hourly := time.NewTicker(time.Hour)
	defer hourly.Stop()
	for ctx.Err() == nil {
		pipe.Add([]receivedItem{{}}) // so that retention applies between runs too
		select {
		case <-hourly.C:
		case <-ctx.Done():
		case list := <-lists:
			for in, t := range receivers {
				if !slices.ContainsFunc(list, func(w Wiring) bool { return w.Input == in }) {
					t.stop(errReloaded)
					<-t.done // its successor may need its port
					time.AfterFunc(lastWords, analysts[in.Name].recorded)
					analysts[in.Name].analyzers = nil
					delete(receivers, in)
				}
			}
			for _, w := range list {
				log := log.With("input", w.Name)
				if _, running := receivers[w.Input]; !running {
					receivers[w.Input] = start(ctx, func(ctx context.Context) { w.receive(ctx, s, c, pipe.Add, log) })
				}
				analysts[w.Name] = analysts[w.Name].renew(patience, w, s, c, log)
			}
		}
	}
	for _, t := range receivers {
		<-t.done
	}
	close(received)
	storing.Wait()
	for _, a := range analysts {
		a.recorded()
	}
	for _, a := range analysts {
		<-a.done
	}
	return failure
}

// renew returns the analyst for an input: this one, which can be nil, if it still serves.
func (a *analyst) renew(ctx context.Context, w Wiring, s *store.Store, c clock.Clock, log *slog.Logger) *analyst {
	if a != nil {
		if a.analyzers != nil && slices.Equal(a.analyzers, w.Analyzers) {
			return a
		}
		a.stop(errReloaded)
		a.recorded()
		<-a.done
	}
	recorded, mark := context.WithCancel(context.Background())
	return &analyst{start(ctx, func(ctx context.Context) { w.analyze(ctx, recorded, s, c, log) }), append([]Analyzer{}, w.Analyzers...), mark}
}
