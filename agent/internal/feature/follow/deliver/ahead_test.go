package deliver

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// heldAlerts are events that the store cannot take.
type heldAlerts []*sdk.Event

func (h *heldAlerts) Unstorable() ([]*sdk.Event, <-chan struct{}) { return *h, nil }

// eventOutput notes the ids that it is sent, and refuses the event "bad".
type eventOutput struct {
	output
	ids []string
}

func (o *eventOutput) Write(_ context.Context, sent *frame.Batch, _ string) (map[int]string, error) {
	records := sent.Records()
	refused := map[int]string{}
	for i, record := range records {
		id := record.(*sdk.Event).ID
		o.ids = append(o.ids, id)
		if id == "bad" {
			refused[i] = "forbidden content"
		}
	}
	return refused, nil
}

func TestAlertsThatCannotBeStoredGoOutOnceAndInOrder(t *testing.T) {
	r := newRig(t)
	o := &eventOutput{}
	d := r.delivery("hook", &o.output)
	d.output = o
	d.size.configured = 1
	event := func(id string) *sdk.Event { return &sdk.Event{Type: "alert", ID: id, Time: time.Unix(1, 0)} }
	record := func(events ...*sdk.Event) {
		t.Helper()
		must(t, r.store.Events.Record(nil, events))
	}
	expect := func(want ...string) {
		t.Helper()
		for range 5 {
			if _, _, err := d.sendNext(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(o.ids, want) {
			t.Fatalf("the output was sent %q, want %q", o.ids, want)
		}
	}

	record(event("first"), event("second"))
	held := heldAlerts{event("full"), event("bad")}
	d.ahead.source = &held
	expect("first", "second", "full", "bad")

	// With room again, only the refused one is sent from the store, and so becomes a dead letter.
	record(held...)
	held = nil
	expect("first", "second", "full", "bad", "bad")
	d.consumer.Close()
	if p := r.progress(); p.Delivered != 3 || p.DeadLetters != 1 || p.Backlog != 0 || len(d.ahead.taken) != 0 {
		t.Errorf("the progress is %+v, and it remembers %v", p, d.ahead.taken)
	}
}
