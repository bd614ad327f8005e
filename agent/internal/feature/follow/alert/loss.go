package alert

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// lossResolveAfter is how long the store must have lost nothing.
const lossResolveAfter = time.Hour

var lossKey = Key{Name: config.DataLost, Subject: "store"}

// lossTracker makes one alert of the store's data_lost events.
type lossTracker struct {
	board    *Board
	lastLoss time.Time
	// unraised has the events of this check, which have not raised the alert yet.
	unraised []*sdk.Event
}

func (l *lossTracker) add(event *sdk.Event) {
	l.lastLoss = event.Time
	l.unraised = append(l.unraised, event)
}

// raise raises one alert for the losses that have been added.
func (l *lossTracker) raise() {
	if len(l.unraised) == 0 {
		return
	}
	first := l.unraised[0]
	l.board.Raise(Alert{
		Key:      lossKey,
		Severity: Critical,
		Since:    first.Time,
		Summary:  lossSummary(l.unraised),
		Details:  map[string]sdk.Value{"cause": sdk.StringValue(first.ID)},
	})
	l.unraised = nil
}

func (l *lossTracker) resolveIfOver(now time.Time) {
	if now.Sub(l.lastLoss).Abs() >= lossResolveAfter {
		l.board.Resolve(lossKey, "the store has lost nothing more for "+formatDuration(lossResolveAfter))
	}
}

// lossSummary adds up the events that tell of the same loss as the first, since a run has one for each
// stretch between its holes. The sum is a lower bound: the alert keeps its summary while more is lost.
func lossSummary(losses []*sdk.Event) string {
	first := losses[0]
	unit := "records"
	if !first.Fields["samples"].IsZero() {
		unit = "samples"
	}

	var total int64
	for _, event := range losses {
		if lostFrom(event) != lostFrom(first) || event.Fields["output"].String() != first.Fields["output"].String() {
			continue
		}
		amount := event.Fields[unit].Float() // It is NaN for an event that lacks the field.
		if amount > 0 {
			total += int64(amount)
		}
	}
	return fmt.Sprintf("the store has lost at least %d %s of %s: %s; `rollcall events --type data_lost` lists every loss",
		total, unit, lostFrom(first), first.Fields["reason"])
}

// lostFrom returns the file or the input that has lost records.
func lostFrom(event *sdk.Event) string {
	return cmp.Or(event.Fields["file"].String(), event.Input)
}
