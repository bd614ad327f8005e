package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAnEventIsStoredOnceAndHasATimeOfItsOwn(t *testing.T) {
	r := newRig(t)
	r.start(0)
	run := r.beginRun("1", sdk.Int16)
	event := func(key string) *sdk.Event {
		return eventlog.NewEvent(run.Run, "flaw", key, epoch, map[string]sdk.Value{"peak": sdk.FloatValue(3), "grade": sdk.StringValue(key)})
	}
	must(t, r.Events.Record(nil, []*sdk.Event{event("a"), event("b")}))
	r.crash()
	r.start(0)
	must(t, r.Events.Record(nil, []*sdk.Event{event("b"), event("c")}))
	reader := r.Reader()
	defer reader.Close()
	_, records, err := reader.Next(Events, Position{Sequence: 1})
	want := `{"kind":"event","type":"flaw","id":"s/rope/1/flaw/b","site":"s","input":"rope","run":"1","time":"2026-01-05T08:00:00.000000001Z","fields":{"grade":"b","peak":3.0}}`
	must(t, err)
	if len(records) != 2 || string(records[0].AppendJSON(nil)) != want ||
		!records[1].(*sdk.Event).Time.After(records[0].(*sdk.Event).Time) {
		t.Errorf("events %v", records)
	}
}

func TestOneEventInTheFutureMovesNoOther(t *testing.T) {
	r := newRig(t)
	r.start(0)
	run := r.beginRun("1", sdk.Int16)
	for i, when := range []time.Time{epoch, epoch.AddDate(73, 0, 0), epoch} {
		flaw := eventlog.NewEvent(run.Run, "flaw", fmt.Sprint(i), when, nil)
		must(t, r.Events.Record(nil, []*sdk.Event{flaw}))
	}
	if events, err := r.eventsOf("flaw"); err != nil || !events[2].Time.Equal(epoch.Add(1)) {
		t.Errorf("the last is at %v, %v", events[2].Time, err)
	}
}
