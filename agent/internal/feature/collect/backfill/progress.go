package backfill

import (
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// The outlooks of a gap.
const (
	BeingFetched = "being fetched"
	NoSource     = "no source"
	TooOld       = "too old"
	GaveUp       = "gave up"
	// WrongLog is for a log that was refused because its clock seems to be off.
	WrongLog = "check history.clock"
)

// Progress knows which points each log holds and how often each slot has been tried.
// From that it says which slots are due, and what backfill can still do for a gap.
type Progress struct {
	Window      time.Duration
	MaxAttempts int

	loggedPoints map[ledger.Key][]string
	tried        map[ledger.Key][]triedPeriod
}

// Outlook says what will become of the selected points of a run that is not Good.
func (p *Progress) Outlook(key ledger.Key, run ledger.Run, selects func(point string) bool, now time.Time) string {
	if !p.logCanFill(key, run, selects) {
		return NoSource
	}

	parts := p.splitByAttempts(key, run, now)
	switch {
	case len(parts) == 0:
		return TooOld
	case slices.ContainsFunc(parts, func(part gapPart) bool { return part.lastRefused }):
		return WrongLog
	case slices.ContainsFunc(parts, func(part gapPart) bool { return part.attempts < p.MaxAttempts }):
		return BeingFetched
	}
	return GaveUp
}

// dueRuns returns the oldest slots of a device that are due for an attempt, as many as one walk takes.
func (p *Progress) dueRuns(key ledger.Key, history revise.History, now time.Time) []ledger.Run {
	if len(history.Runs) == 0 {
		return nil
	}
	// While the device does not answer, an attempt would be wasted. If this agent does not poll the device, its last
	// run here is old, and does not show whether the device answers now.
	if history.OnRoll && IsUnanswered(history.Runs[len(history.Runs)-1]) {
		return nil
	}

	var due []ledger.Run
	var walkEnd time.Time
	for _, run := range history.Runs {
		if !p.logCanFill(key, run, anyPoint) {
			continue
		}
		for _, part := range p.splitByAttempts(key, run, now) {
			if part.attempts >= p.MaxAttempts || now.Before(part.nextTry) {
				continue
			}
			if walkEnd.IsZero() {
				walkEnd = part.From.Add(slotsPerWalk * part.Interval)
			}
			if part.From.Before(walkEnd) {
				due = append(due, part.Within(part.From, walkEnd))
			}
		}
	}

	// A gap that is still growing, as a broken sensor's is, waits for firstRetryDelay, so that the log is not read for
	// each slot.
	if len(due) == 1 && history.IsStillToPoll(due[0].To) && now.Sub(due[0].From) < firstRetryDelay {
		return nil
	}
	return due
}

func anyPoint(string) bool { return true }

// logCanFill reports whether the device's log holds a selected point for which the run has no checked value.
func (p *Progress) logCanFill(key ledger.Key, run ledger.Run, selects func(point string) bool) bool {
	if run.IsCounted() {
		return false
	}
	qualities := run.Qualities()
	return slices.ContainsFunc(p.loggedPoints[key], func(point string) bool {
		return revise.TakesAnyValue(qualities.Point(point)) && slices.Contains(run.Layout.Names, point) && selects(point)
	})
}

// gapPart is slots of one run that have all been tried equally often.
type gapPart struct {
	ledger.Run
	attempts    int
	nextTry     time.Time
	lastRefused bool
}

// splitByAttempts divides the part of a run that is within the window.
func (p *Progress) splitByAttempts(key ledger.Key, run ledger.Run, now time.Time) []gapPart {
	var parts []gapPart
	rest := run.Within(now.Add(-p.Window), run.To)
	for rest.Slots() > 0 {
		part, end := firstPart(rest, p.tried[key])
		parts = append(parts, part)
		rest = rest.Within(end, rest.To)
	}
	return parts
}

// firstPart returns the start of a run as far as its slots have been tried equally often, and where that ends.
func firstPart(run ledger.Run, tried []triedPeriod) (part gapPart, end time.Time) {
	i := sort.Search(len(tried), func(i int) bool { return tried[i].to.After(run.From) })
	if i == len(tried) {
		return gapPart{Run: run}, run.To
	}

	period := tried[i]
	if period.from.After(run.From) {
		return gapPart{Run: run.Within(run.From, period.from)}, period.from
	}
	part = gapPart{
		Run:         run.Within(run.From, period.to),
		attempts:    period.attempts,
		nextTry:     period.nextTry(),
		lastRefused: period.last.refused,
	}
	return part, period.to
}
