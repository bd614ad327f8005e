package deliver

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Alerts holds the alerts that the store cannot take, as on a full disk. That is
// just when they are needed, so they go to the outputs ahead of the store.
type Alerts interface {
	// Unstorable returns their events in order, and a channel that is closed when there may be more.
	Unstorable() ([]*sdk.Event, <-chan struct{})
}

// moreAlerts returns a channel that is closed when there may be something for sendAhead.
func (d *Delivery) moreAlerts() <-chan struct{} {
	if d.Alerts == nil {
		return nil
	}
	_, more := d.Alerts.Unstorable()
	return more
}

// sendAhead sends the alerts that the store cannot take, once the output has all the
// events before them. It needs d.sending, and an output that is open.
func (d *Delivery) sendAhead(ctx context.Context) error {
	if d.Alerts == nil {
		return nil
	}
	events, _ := d.Alerts.Unstorable()
	ends, _ := d.Store.Ends()
	if d.Cursor.At[store.Events].Compare(ends[store.Events]) < 0 {
		return nil
	}
	var records []sdk.Record
	var ids []string
	for _, e := range events {
		_, sent := d.sentAhead[e.ID]
		if !sent && d.Selects(e) && len(records) < d.BatchSize {
			records = append(records, e)
			ids = append(ids, e.ID)
		}
	}
	if len(records) == 0 {
		return nil
	}
	// The mark is the cursor's own, since these records have no position yet.
	refused, err := d.Output.Write(ctx, records, d.Cursor.Mark(d.Cursor.At))
	if err != nil {
		return err
	}
	if d.sentAhead == nil {
		d.sentAhead = map[string]bool{}
	}
	for i, id := range ids {
		_, wasRefused := refused[i]
		d.sentAhead[id] = !wasRefused
	}
	return nil
}

// hasAlready reports whether the output took a record ahead of the store. One that
// it refused then is sent again from the store, and so becomes a dead letter.
func (d *Delivery) hasAlready(record sdk.Record) bool {
	e, isEvent := record.(*sdk.Event)
	return isEvent && d.sentAhead[e.ID]
}
