package alert

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/config"
	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/agent/internal/stream"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// severe is the grade of flaw that raises an alert.
const severe = "severe"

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
	err := f.reader.EventsIn(since, endOfTime, []string{stream.EventFlaw, stream.EventSummary, store.EventLost}, func(e *sdk.Event) error {
		if key, _ := keyOf(e); e.Time.After(f.board.resolvedAt(key)) {
			events = append(events, e)
		}
		return nil
	})
	for _, e := range events {
		err = cmp.Or(err, f.judge(e))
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
		if f.next = at.Add(len(records)); len(records) == 0 {
			break
		}
		for _, record := range records {
			err = cmp.Or(err, f.judge(record.(*sdk.Event)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keyOf returns the alert that an event raises, if it does.
func keyOf(e *sdk.Event) (key Key, raises bool) {
	switch {
	case e.Type == store.EventLost:
		return lossKey, true
	case e.Type == stream.EventFlaw && e.Fields["grade"].String() == severe:
		return Key{config.SevereFlaw, e.Input + "/" + e.Run}, true
	}
	return Key{}, false
}

func (f *follower) judge(e *sdk.Event) error {
	key, raises := keyOf(e)
	a := Alert{Key: key, Severity: Critical, Since: e.Time, Details: map[string]sdk.Value{"cause": sdk.StringValue(e.ID)}}
	switch {
	case key == lossKey:
		f.lost = e.Time
		f.losses = append(f.losses, e)
	case raises:
		a.Input, a.Run = e.Input, e.Run
		a.Summary = fmt.Sprintf("%s has a severe flaw at %.0f mm on channel %s, in run %s", e.Input, e.Fields["position_mm"].Float(), e.Fields["channel"], e.Run)
		a.Details["position_mm"] = sdk.FloatValue(e.Fields["position_mm"].Float())
		f.board.Raise(a)
	case e.Type == stream.EventSummary:
		return f.supersede(e.Input, e.Run)
	}
	return nil
}

// supersede resolves the alerts of earlier runs whose severe flaws a run has looked at again. A flaw
// does not heal, so a run that stopped short of one, or has a hole there, says nothing of it.
func (f *follower) supersede(input, id string) error {
	standing := func(run string) bool { return f.board.has(Key{config.SevereFlaw, input + "/" + run}) }
	if !slices.ContainsFunc(f.board.Firing(), func(a Alert) bool { return a.Name == config.SevereFlaw }) {
		return nil
	}
	runs, err := f.reader.Runs()
	runs = slices.DeleteFunc(runs, func(r *store.Run) bool { return r.Input != input })
	at := slices.IndexFunc(runs, func(r *store.Run) bool { return r.ID == id })
	if at < 0 || runs[at].Counters["restarts"] > 0 && !standing(id) { // such a run's distances are not the rope's
		return err
	}
	later, err := f.inspect(runs[at])
	if err != nil {
		return err
	}
	seenAgain := map[string]bool{}
	for _, run := range runs[:at] {
		if !standing(run.ID) {
			continue
		}
		before, err := f.inspect(run)
		if err != nil {
			return err
		}
		seenAgain[run.ID] = !slices.ContainsFunc(stream.Compare(before, later, stream.UsualTolerance, stream.UsualGrowth), leftOpen)
	}
	seen := func(a Alert) bool { return a.Name == config.SevereFlaw && a.Input == input && seenAgain[a.Run] }
	if standing(id) {
		f.board.handOver(fmt.Sprintf("%s still has a severe flaw, and the alert of run %s takes over", input, id), input+"/"+id, seen)
	} else {
		f.board.withdraw(fmt.Sprintf("is superseded by run %s, which searched that rope again and has no severe flaw", id), seen)
	}
	return nil
}

// leftOpen reports whether a severe flaw may be severe still, though the later run does not say so.
func leftOpen(c stream.Change) bool {
	if c.Before == nil || c.Before.Grade != severe {
		return false
	}
	return c.Change == stream.NotAgain || c.After != nil && c.After.Grade != severe && (c.After.Partial || c.After.Clipped)
}

func (f *follower) inspect(run *store.Run) (stream.Inspection, error) {
	findings, err := stream.FindingsOf(f.reader, run)
	return findings.Along(run, 0), err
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
