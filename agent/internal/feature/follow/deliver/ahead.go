package deliver

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Alerts holds the alerts that the store cannot take, as on a full disk. That is
// just when they are needed, so they go to the outputs ahead of the store.
type Alerts interface {
	// Unstorable returns their events in order, and a channel that is closed when there may be more.
	Unstorable() ([]*sdk.Event, <-chan struct{})
}

// aheadAlerts remembers which alerts went out before they were stored, so that none goes out twice.
type aheadAlerts struct {
	source Alerts // may be nil
	// taken has the id of each event that was sent, and whether the output accepted it. A refused event is sent again
	// once it is in the store, and only then can become a dead letter.
	taken map[string]bool
}

func (a *aheadAlerts) unstorable() ([]*sdk.Event, <-chan struct{}) {
	if a.source == nil {
		return nil, nil
	}
	return a.source.Unstorable()
}

// forget drops the events that the cursor has passed with a batch.
func (a *aheadAlerts) forget(b *batch) {
	for _, id := range b.sentAhead {
		delete(a.taken, id)
	}
	for _, record := range b.records.Others {
		if event, ok := record.(*sdk.Event); ok {
			delete(a.taken, event.ID)
		}
	}
}

// sendAhead sends the alerts that the store cannot take, once the output has all the events before them. The caller
// holds d.sending, and the output must be open.
func (d *Delivery) sendAhead(ctx context.Context) error {
	events, _ := d.ahead.unstorable()
	if len(events) == 0 || d.consumer.Behind(store.Events) {
		return nil
	}
	var records []sdk.Record
	var ids []string
	for _, event := range events {
		_, sent := d.ahead.taken[event.ID]
		if !sent && d.selects(event) && len(records) < d.size.configured {
			records = append(records, event)
			ids = append(ids, event.ID)
		}
	}
	if len(records) == 0 {
		return nil
	}

	// Send the cursor's present mark, since these records have no position in the store yet.
	refused, err := d.output.Write(ctx, frame.BatchOf(records...), d.cursor.Mark(d.cursor.At))
	if err != nil {
		return err
	}
	for i, id := range ids {
		_, wasRefused := refused[i]
		d.ahead.taken[id] = !wasRefused
	}
	return nil
}
