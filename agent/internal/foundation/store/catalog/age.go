package catalog

import "time"

// age is the time for which the store has existed, measured with a clock that cannot be trusted.
type age struct {
	Age   time.Duration `json:"age"`
	Clock time.Time     `json:"clock"` // at the last tick
	// Back is how far the clock has stepped back. That much of its next jump ahead is a correction, and does not count
	// as age.
	Back time.Duration `json:"back,omitempty"`
}

// tick counts the time since the last tick, but no more than maxStep.
func (a *age) tick(now time.Time, maxStep time.Duration) {
	now = now.Round(0).UTC()
	step := now.Sub(a.Clock)
	switch {
	case a.Clock.IsZero():
		// The first tick has nothing to count from.
	case step < 0:
		a.Back = max(a.Back, a.Clock.Sub(now))
	case step > maxStep:
		a.Age += min(max(0, step-a.Back), maxStep)
		a.Back = 0
	default:
		a.Age += step
	}
	a.Clock = now
}

// PastRetention reports whether a segment was closed longer ago than the retention. Both the store's age and the clock
// must say so. If the clock shows a time before the segment was closed, it is wrong, and the age decides alone.
func (a *age) PastRetention(e Entry, retention time.Duration) bool {
	if a.Age-e.Closed <= retention {
		return false
	}
	return a.Clock.Sub(e.ClosedAt) > retention || a.Clock.Before(e.ClosedAt)
}
