package deliver

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ReplayDeadLetters sends the dead letters again, and removes those that are stored.
func (d *Delivery) ReplayDeadLetters(ctx context.Context, newest Newest) (Replayed, error) {
	reader := d.store.Reader()
	defer reader.Close()
	r := &replay{delivery: d, ofDeadLetters: true, newest: newest}

	gone, err := d.cursor.DeadLetters(reader, func(letter store.DeadLetter) error { return r.add(ctx, letter) })
	r.result.Gone = gone
	if err != nil {
		return r.result, err
	}
	err = r.sendPending(ctx)
	return r.result, err
}

type slotKey struct {
	device ledger.Key
	slot   int64
}

func slotKeyOf(r *sdk.Reading) slotKey {
	return slotKey{device: ledger.KeyOf(r.Source), slot: r.Slot.UnixNano()}
}

// useLatestRevisions replaces each reading that has been revised since it was refused.
// In a database where the last write wins, the refused one would undo the correction.
func useLatestRevisions(s *store.Store, records []sdk.Record) error {
	indexes := map[slotKey][]int{}
	devices := map[ledger.Key]bool{}
	q := store.Query{Source: func(source *sdk.Source) bool { return devices[ledger.KeyOf(source)] }}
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
		key := slotKeyOf(reading)
		indexes[key] = append(indexes[key], i)
		devices[key.device] = true
	}
	if len(indexes) == 0 {
		return nil
	}

	reader := s.Reader()
	defer reader.Close()
	return reader.Readings.Query(q, func(record sdk.Record) error {
		latest, ok := record.(*sdk.Reading)
		if !ok || latest.Revision == 0 {
			return nil
		}
		for _, i := range indexes[slotKeyOf(latest)] {
			records[i] = latest
		}
		return nil
	})
}
