package deliver

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// funcOutput leaves each write to a function.
type funcOutput struct {
	output
	write func([]sdk.Record) error
}

func (o *funcOutput) Write(_ context.Context, sent *frame.Batch, _ string) (map[int]string, error) {
	records := sent.Records()
	return nil, o.write(records)
}

func (r *rig) addEvents(n int) {
	var events []*sdk.Event
	for i := range n {
		id := fmt.Sprint("event-", i)
		events = append(events, &sdk.Event{ID: id, Type: "flaw", Input: "rope", Time: time.Unix(int64(i+1), 0)})
	}
	must(r.t, r.store.Events.Record(nil, events))
}

// drain sends batches until nothing is left, or until it has made the given number of tries.
func drain(t *testing.T, d *Delivery, tries int) {
	t.Cleanup(func() { d.consumer.Close() })
	for range tries {
		n, _, err := d.sendNext(t.Context())
		d.health.recordStep(err)
		if err == nil && n == 0 {
			return
		}
	}
}

// The InfluxDB output works like this one: it remembers how far it came with its last batch only.
func TestABatchThatTakesSeveralTriesIsFinishedBesideAnotherBacklog(t *testing.T) {
	const recordsPerTry = 15
	for _, events := range []int{30, 250} {
		r := newRig(t)
		var done map[string]bool
		d := r.delivery("db", nil)
		d.output = &funcOutput{write: func(records []sdk.Record) error {
			earlier := done
			done = map[string]bool{}
			budget := recordsPerTry
			for _, record := range records {
				key := sdk.RecordKey(record)
				if earlier[key] {
					done[key] = true
				} else if budget > 0 {
					budget--
					done[key] = true
				}
			}
			if len(done) < len(records) {
				return errors.New("the next try goes on with it")
			}
			return nil
		}}
		r.add(250)
		r.addEvents(events)
		drain(t, d, 200)
		if p := r.progress(); p.Backlog != 0 || int(p.Delivered) != 250+events {
			t.Errorf("with %d events, %d records are delivered and %d wait", events, p.Delivered, p.Backlog)
		}
	}
}

func TestReadingsPassEventsThatAlwaysFail(t *testing.T) {
	r := newRig(t)
	d := r.delivery("db", nil)
	d.output = &funcOutput{write: func(records []sdk.Record) error {
		for _, record := range records {
			if record.Kind() == sdk.KindEvent {
				return errors.New("the table of events is full")
			}
		}
		return nil
	}}
	r.addEvents(1)
	r.add(50)
	drain(t, d, 41)
	r.add(250)
	drain(t, d, 6)
	if p := r.progress(); p.Delivered != 300 {
		t.Errorf("%d readings are delivered, want 300", p.Delivered)
	}
}

func TestALongOutageDoesNotKeepReadingsBehindEventsThatAlwaysFail(t *testing.T) {
	// One of the two outages ends while the events are the first series.
	for _, failedTries := range []int{150, 300} {
		r := newRig(t)
		down := true
		d := r.delivery("db", nil)
		d.output = &funcOutput{write: func(records []sdk.Record) error {
			if down || records[0].Kind() == sdk.KindEvent {
				return errors.New("it cannot store them")
			}
			return nil
		}}
		r.addEvents(250)
		r.add(250)
		drain(t, d, failedTries)
		down = false
		drain(t, d, maxTriesPerOrder+1)
		if r.progress().Delivered == 0 {
			t.Errorf("after %d failed tries, no reading is delivered", failedTries)
		}
	}
}
