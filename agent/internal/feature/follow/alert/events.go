package alert

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// lossCalm is how long the store must have lost nothing.
const lossCalm = time.Hour

var lossKey = Key{config.DataLost, "store"}

// follower raises alerts for the store's other events.
type follower struct {
	board  *Board
	reader *store.Reader
	next   store.Position
	lost   time.Time // when the last loss was seen
	// losses are the events of this look that have not raised the alert yet.
	losses []*sdk.Event
}

// recall goes over the events since a time, which a crash may have kept from raising their alerts.
func (f *follower) recall(since time.Time) error {
	var events []*sdk.Event // since judging one can take the reader
	err := f.reader.EventsIn(since, endOfTime, append([]string{store.EventLost}, inspection.AlertEventTypes...), func(e *sdk.Event) error {
		if e.Time.After(f.board.resolvedAt(keyOf(e))) {
			events = append(events, e)
		}
		return nil
	})
	arbiter := inspection.NewArbiter(f.reader)
	for _, e := range events {
		err = cmp.Or(err, f.judge(e, arbiter))
	}
	f.raiseLoss()
	return err
}

func (f *follower) follow(end store.Position, now time.Time) error {
	err := f.judgeUpTo(end)
	f.raiseLoss()
	if err != nil {
		return err
	}
	if now.Sub(f.lost).Abs() >= lossCalm {
		f.board.Resolve(lossKey, "the store has lost nothing more for "+span(lossCalm))
	}
	return nil
}

func (f *follower) judgeUpTo(end store.Position) error {
	for f.next.Compare(end) < 0 {
		at, records, err := f.reader.Next(store.Events, f.next)
		if err != nil {
			return err
		}
		f.next = at.Add(len(records))
		if len(records) == 0 {
			break
		}
		arbiter := inspection.NewArbiter(f.reader)
		for _, record := range records {
			err = cmp.Or(err, f.judge(record.(*sdk.Event), arbiter))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keyOf returns the alert that an event raises, or the zero Key.
func keyOf(e *sdk.Event) Key {
	if e.Type == store.EventLost {
		return lossKey
	}
	if _, raises := inspection.AlarmOf(e); raises {
		return runKey(e.Input, e.Run)
	}
	return Key{}
}

// runKey is the key of the alert that a run's findings raise.
func runKey(input, run string) Key { return Key{inspection.SevereFlaw, input + "/" + run} }

func (f *follower) judge(e *sdk.Event, arbiter *inspection.Arbiter) error {
	switch e.Type {
	case store.EventLost:
		f.lost = e.Time
		f.losses = append(f.losses, e)
		return nil
	case inspection.EventVerdict:
		return f.supersede(e.Input, e.Run, arbiter)
	}
	if alarm, raises := inspection.AlarmOf(e); raises {
		alarm.Details["cause"] = sdk.StringValue(e.ID)
		f.board.Raise(Alert{
			Key:      runKey(e.Input, e.Run),
			Severity: Critical,
			Since:    e.Time,
			Input:    e.Input,
			Run:      e.Run,
			Summary:  alarm.Summary,
			Details:  alarm.Details,
		})
	}
	return nil
}

// supersede ends the alerts of the earlier runs that a run has settled.
func (f *follower) supersede(input, id string, arbiter *inspection.Arbiter) error {
	if !slices.ContainsFunc(f.board.Firing(), func(a Alert) bool { return a.Name == inspection.SevereFlaw }) {
		return nil
	}
	succession, err := arbiter.Supersede(input, id, func(run string) bool { return f.board.has(runKey(input, run)) })
	if err != nil {
		return err
	}
	superseded := func(a Alert) bool {
		return a.Name == inspection.SevereFlaw && a.Input == input && slices.Contains(succession.Runs, a.Run)
	}
	if succession.TakenOver {
		f.board.handOver(succession.Reason, runKey(input, id).Subject, superseded)
	} else {
		f.board.withdraw(succession.Reason, superseded)
	}
	return nil
}

// raiseLoss raises one alert for the losses that a look has found.
func (f *follower) raiseLoss() {
	if len(f.losses) == 0 {
		return
	}
	first := f.losses[0]
	f.board.Raise(Alert{
		Key:      lossKey,
		Severity: Critical,
		Since:    first.Time,
		Summary:  lossSummary(f.losses),
		Details:  map[string]sdk.Value{"cause": sdk.StringValue(first.ID)},
	})
	f.losses = nil
}

// lossSummary adds up the events that tell of the same loss as the first, since a run has one for each
// stretch between its holes. The sum is a lower bound: the alert keeps its summary while more is lost.
func lossSummary(losses []*sdk.Event) string {
	first := losses[0]
	unit := "records"
	if !first.Fields["samples"].IsZero() {
		unit = "samples"
	}
	var amount int64
	for _, e := range losses {
		if lostFrom(e) == lostFrom(first) && e.Fields["output"].String() == first.Fields["output"].String() {
			if n := e.Fields[unit].Float(); n > 0 { // it is NaN for an event that lacks the field
				amount += int64(n)
			}
		}
	}
	return fmt.Sprintf("the store has lost at least %d %s of %s: %s; `rollcall events --type data_lost` lists every loss",
		amount, unit, lostFrom(first), first.Fields["reason"])
}

// lostFrom returns the file or the input that has lost records.
func lostFrom(e *sdk.Event) string {
	return cmp.Or(e.Fields["file"].String(), e.Input)
}
