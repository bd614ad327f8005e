package alert

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/consumer"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// eventChecker follows the store's events, and raises alerts for losses and for the findings of runs.
// Its cursor is not saved: after a start, recover looks for what the last agent has missed.
type eventChecker struct {
	board    *Board
	consumer *consumer.Consumer
	losses   lossTracker
	streams  []string // the names of the stream inputs in the pipeline
}

func newEventChecker(board *Board, s *store.Store, from store.Positions) eventChecker {
	return eventChecker{
		board:    board,
		consumer: consumer.New(s, consumer.Options{Name: "alerts", From: from}),
		losses:   lossTracker{board: board},
	}
}

// recover goes over the events since a time, which a crash may have kept from raising their alerts.
func (c *eventChecker) recover(since time.Time) error {
	// The events are collected before any is handled, because handling an event can need the same reader.
	var events []sdk.Record
	types := append([]string{store.EventLost}, inspection.AlertEventTypes...)
	readErr := c.consumer.Reader().Events.Between(since, endOfTime, types, func(event *sdk.Event) error {
		if event.Time.After(c.board.resolvedAt(keyRaisedBy(event))) {
			events = append(events, event)
		}
		return nil
	})

	err := c.handleAll(events)
	c.losses.raise()
	if readErr != nil {
		return readErr
	}
	return err
}

// check handles the events that have been stored since the last call.
func (c *eventChecker) check(now time.Time) error {
	err := c.consumer.CatchUp(store.Events, func(_ store.Position, events []sdk.Record) (int, error) {
		return len(events), c.handleAll(events)
	})
	c.losses.raise()
	if err != nil {
		return err
	}
	c.losses.resolveIfOver(now)
	return nil
}

// handleAll goes on after an event that fails, so that it hides no other, and returns the first error.
func (c *eventChecker) handleAll(events []sdk.Record) error {
	arbiter := inspection.NewArbiter(c.consumer.Reader())
	var firstErr error
	for _, record := range events {
		// The series of events holds no other kind of record.
		err := c.handle(record.(*sdk.Event), arbiter)
		if firstErr == nil {
			firstErr = err
		}
	}
	return firstErr
}

func (c *eventChecker) handle(event *sdk.Event, arbiter *inspection.Arbiter) error {
	switch event.Type {
	case store.EventLost:
		c.losses.add(event)
		return nil
	case inspection.EventVerdict:
		return c.endEarlierRuns(event.Input, event.Run, arbiter)
	}

	alarm, ok := inspection.AlarmOf(event)
	if !ok {
		return nil
	}
	alarm.Details["cause"] = sdk.StringValue(event.ID)
	c.board.Raise(Alert{
		Key:      runKey(event.Input, event.Run),
		Severity: Critical,
		Since:    event.Time,
		Input:    event.Input,
		Run:      event.Run,
		Summary:  alarm.Summary,
		Details:  alarm.Details,
	})
	return nil
}

// endEarlierRuns ends the alerts of the earlier runs that a run with a verdict supersedes.
func (c *eventChecker) endEarlierRuns(input, run string, arbiter *inspection.Arbiter) error {
	isOfRun := func(a Alert) bool { return a.Name == inspection.SevereFlaw }
	if !slices.ContainsFunc(c.board.Firing(), isOfRun) {
		return nil
	}
	isFiring := func(id string) bool { return c.board.isFiring(runKey(input, id)) }
	succession, err := arbiter.Supersede(input, run, isFiring)
	if err != nil {
		return err
	}

	isSuperseded := func(a Alert) bool {
		return isOfRun(a) && a.Input == input && slices.Contains(succession.Runs, a.Run)
	}
	if succession.TakenOver {
		c.board.supersede(succession.Reason, runKey(input, run).Subject, isSuperseded)
		return nil
	}
	c.board.withdraw(succession.Reason, isSuperseded)
	return nil
}

// isOfRemovedStream reports whether an alert is about a run of an input that has left the pipeline.
func (c *eventChecker) isOfRemovedStream(a Alert) bool {
	return a.Name == inspection.SevereFlaw && !slices.Contains(c.streams, a.Input)
}

// keyRaisedBy returns the alert that an event raises, or the zero Key.
func keyRaisedBy(event *sdk.Event) Key {
	if event.Type == store.EventLost {
		return lossKey
	}
	if _, ok := inspection.AlarmOf(event); ok {
		return runKey(event.Input, event.Run)
	}
	return Key{}
}

// runKey is the key of the alert that a run's findings raise.
func runKey(input, run string) Key {
	return Key{Name: inspection.SevereFlaw, Subject: input + "/" + run}
}
