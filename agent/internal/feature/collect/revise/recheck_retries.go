package revise

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

const (
	// A value on which a processor has failed waits between minRetryDelay and maxRetryDelay for its next try.
	minRetryDelay = 2 * time.Second
	maxRetryDelay = time.Minute
	// It also waits idleFactor times as long as the pass took, so that a processor
	// which keeps failing on many values costs little.
	idleFactor = 20
)

// retryList is the periods with values on which a processor failed while it was up.
// They wait apart from the queue of new ones, since the failure may last.
type retryList struct {
	periods []ledger.Period
	delay   time.Duration
	due     time.Time
}

// add takes the periods that a pass has left unchecked, and the time that the pass took.
func (l *retryList) add(periods []ledger.Period, elapsed time.Duration) {
	if len(l.periods) > 0 {
		l.periods = append(l.periods, periods...)
		return
	}
	if len(periods) == 0 {
		l.delay = 0
		return
	}

	l.periods = periods
	l.delay = min(max(2*l.delay, minRetryDelay), maxRetryDelay)
	l.due = time.Now().Add(max(l.delay, idleFactor*elapsed))
}

// deadline returns when the periods are due, or the zero time if there are none.
func (l *retryList) deadline() time.Time {
	if len(l.periods) == 0 {
		return time.Time{}
	}
	return l.due
}

// takeDue empties the list if its periods are due, and returns them.
func (l *retryList) takeDue() []ledger.Period {
	if time.Now().Before(l.due) {
		return nil
	}
	periods := l.periods
	l.periods = nil
	return periods
}
