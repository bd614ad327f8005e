package deliver

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ReplayDeadLetters sends the dead letters again, and removes those that are stored.
func (d *Delivery) ReplayDeadLetters(ctx context.Context) (_ Replayed, err error) {
	reader := d.Store.Reader()
	defer reader.Close()
	r := &replay{Delivery: d, ctx: ctx, prepare: d.useLatestRevisions, sent: d.Cursor.Revive}
	r.Gone, err = d.Cursor.DeadLetters(reader, r.add)
	if err == nil {
		err = r.flush()
	}
	return r.Replayed, err
}

// useLatestRevisions replaces each reading that has been revised since it was refused.
// In a database where the last write wins, the refused one would undo the correction.
func (d *Delivery) useLatestRevisions(records []sdk.Record) error {
	type slotKey struct {
		device ledger.Key
		slot   int64
	}
	indexes := map[slotKey][]int{}
	devices := map[ledger.Key]bool{}
	q := store.Query{Source: func(s *sdk.Source) bool { return devices[ledger.KeyOf(s)] }}
	for i, record := range records {
		reading, ok := record.(*sdk.Reading)
		if !ok || reading.Revision == 0 {
			continue
		}
		if len(indexes) == 0 || reading.Slot.Before(q.From) {
			q.From = reading.Slot
		}
		if len(indexes) == 0 || !reading.Slot.Before(q.To) {
			q.To = reading.Slot.Add(time.Nanosecond)
		}
		key := slotKey{ledger.KeyOf(reading.Source), reading.Slot.UnixNano()}
		indexes[key] = append(indexes[key], i)
		devices[key.device] = true
	}
	if len(indexes) == 0 {
		return nil
	}

	reader := d.Store.Reader()
	defer reader.Close()
	return reader.Query(q, func(record sdk.Record) error {
		latest, ok := record.(*sdk.Reading)
		if !ok || latest.Revision == 0 {
			return nil
		}
		for _, i := range indexes[slotKey{ledger.KeyOf(latest.Source), latest.Slot.UnixNano()}] {
			records[i] = latest
		}
		return nil
	})
}
