package revise

import (
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
)

const (
	// Periods that are closer than mergeDistance are queued as one.
	mergeDistance = time.Minute
	// Beyond maxQueuedPeriods, the first period in the queue grows to cover each new one.
	maxQueuedPeriods = 1000
)

// RecheckQueue holds the periods in which unchecked values have been stored, and that
// have not been rechecked since. The zero value is ready, and is safe for concurrent use.
type RecheckQueue struct {
	mu      sync.Mutex
	periods []ledger.Period
	added   chan struct{} // nil unless the rechecks wait for it
}

// Load queues the periods that were left from before this start. Call it after [store.Store.Begin], which saves the
// ledger. The ledger has only qualities and no flags, so a period may turn out to hold nothing unchecked.
func (q *RecheckQueue) Load(s *store.Store) error {
	return readinglog.UncertainPeriods(s.Readings, func(p ledger.Period) { q.add(p) })
}

// Observe queues the slot of a reading that has an unchecked value. It is meant for [store.Options.OnProblem].
// It need not wake the rechecks, because the commit of the reading does.
func (q *RecheckQueue) Observe(r *frame.Row) {
	if r.Revision == 0 || !slices.ContainsFunc(r.Problems, check.IsUnchecked) {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	slot := time.Unix(0, r.Slot).UTC()
	q.merge(ledger.Period{From: slot, To: slot.Add(r.Source.Interval)})
}

func (q *RecheckQueue) add(periods ...ledger.Period) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range periods {
		q.merge(p)
	}
	if q.added != nil && len(periods) > 0 {
		close(q.added)
		q.added = nil
	}
}

func (q *RecheckQueue) merge(p ledger.Period) {
	full := len(q.periods) == maxQueuedPeriods
	for i := range q.periods {
		queued := &q.periods[i]
		near := p.From.Before(queued.To.Add(mergeDistance)) && queued.From.Before(p.To.Add(mergeDistance))
		if !near && !full {
			continue
		}
		if p.From.Before(queued.From) {
			queued.From = p.From
		}
		if p.To.After(queued.To) {
			queued.To = p.To
		}
		return
	}
	q.periods = append(q.periods, p)
}

// watch reports whether the queue is empty, and returns a channel that the next add closes.
func (q *RecheckQueue) watch() (empty bool, added <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.added == nil {
		q.added = make(chan struct{})
	}
	return len(q.periods) == 0, q.added
}

// take empties the queue. The readings of the periods are on disk after the next Append.
func (q *RecheckQueue) take() []ledger.Period {
	q.mu.Lock()
	defer q.mu.Unlock()
	periods := q.periods
	q.periods = nil
	return periods
}
