package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// doubts is what the store has noticed in the readings that it was given.
type doubts struct {
	mu        sync.Mutex
	uncertain []ledger.Period
	noted     func() // wakes AwaitUncertain
	// clock is why a reading was last displaced, which holds until clockUntil.
	clock      string
	clockUntil time.Time
}

// ClockDoubt returns why readings are being flagged clock_suspect, or "".
func (s *Store) ClockDoubt() string {
	s.doubts.mu.Lock()
	defer s.doubts.mu.Unlock()
	if time.Now().Before(s.doubts.clockUntil) {
		return s.doubts.clock
	}
	return ""
}

// NoteUncertain adds to what TakeUncertain returns. Periods that are close become one.
func (s *Store) NoteUncertain(periods ...ledger.Period) {
	const near, most = time.Minute, 1000
	d := &s.doubts
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range periods {
		at := slices.IndexFunc(d.uncertain, func(known ledger.Period) bool {
			return len(d.uncertain) == most || p.From.Before(known.To.Add(near)) && known.From.Before(p.To.Add(near))
		})
		if at < 0 {
			at = len(d.uncertain)
			d.uncertain = append(d.uncertain, p)
		}
		if p.From.Before(d.uncertain[at].From) {
			d.uncertain[at].From = p.From
		}
		if p.To.After(d.uncertain[at].To) {
			d.uncertain[at].To = p.To
		}
	}
	if d.noted != nil && len(periods) > 0 {
		d.noted()
	}
}

// AwaitUncertain waits until TakeUncertain has something, and reports false if ctx ends first.
func (s *Store) AwaitUncertain(ctx context.Context) bool {
	waiting, noted := context.WithCancel(ctx)
	defer noted()
	s.doubts.mu.Lock()
	s.doubts.noted = noted
	if len(s.doubts.uncertain) > 0 {
		noted()
	}
	s.doubts.mu.Unlock()
	<-waiting.Done()
	return ctx.Err() == nil
}

// TakeUncertain returns the periods in which Uncertain values have been stored
// since the last call, or for the first call ever. They are synced after an Append.
func (s *Store) TakeUncertain() []ledger.Period {
	s.doubts.mu.Lock()
	defer s.doubts.mu.Unlock()
	periods := s.doubts.uncertain
	s.doubts.uncertain = nil
	return periods
}
