package deliver

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Replayed is what became of the records of a replay.
type Replayed struct {
	Stored  int    `json:"stored"`
	Refused int    `json:"refused"`
	Reason  string `json:"reason,omitempty"` // of the last refusal
	// Gone counts dead letters whose records the store has removed.
	Gone int `json:"gone,omitempty"`
	// WholeFrom is set if the store has removed or lost records of the period. It has them all from this time on.
	WholeFrom time.Time `json:"whole_from,omitzero"`
}

// replay sends records in batches, between those of the live delivery.
type replay struct {
	*Delivery
	Replayed
	ctx     context.Context
	letters []store.DeadLetter
	bytes   int
	// prepare, if set, can change the records of a batch before they are sent.
	prepare func(records []sdk.Record) error
	sent    func(stored []store.DeadLetter) error
}

// Replay sends the stored records of a period again: readings at their latest
// revision, outages and, if streams is set, events and blocks.
func (d *Delivery) Replay(ctx context.Context, q store.Query, streams func(input string) bool, reached func(time.Time)) (Replayed, error) {
	reader := d.Cursor.Reader()
	defer reader.Close()
	r := &replay{Delivery: d, ctx: ctx, sent: func([]store.DeadLetter) error { return nil }}
	add := func(record sdk.Record) error { return r.add(store.DeadLetter{Record: record}) }
	var err error
	if slices.Contains(d.Cursor.Series, store.Readings) {
		err = reader.Query(q, func(record sdk.Record) error {
			if reading, ok := record.(*sdk.Reading); ok {
				reached(reading.Slot)
			}
			return add(record)
		})
	}
	ends, _ := d.Store.Ends()
	for _, series := range d.Cursor.Series {
		for at := (store.Position{}); series != store.Readings && streams != nil && err == nil && at.Compare(ends[series]) < 0; {
			var records []sdk.Record
			at, records, err = reader.Next(series, at)
			if len(records) == 0 {
				break
			}
			for _, record := range records {
				if input, when := Origin(record); err == nil && streams(input) && !when.Before(q.From) && when.Before(q.To) {
					err = add(record)
				}
			}
			at = at.Add(len(records))
		}
	}
	if err == nil {
		err = r.flush()
	}
	if err == nil { // last, since records can be removed during a replay
		r.WholeFrom, err = d.wholeFrom(q, streams)
	}
	return r.Replayed, err
}

// wholeFrom returns the zero time if the store has removed or lost none of the records that a replay would send.
func (d *Delivery) wholeFrom(q store.Query, streams func(input string) bool) (from time.Time, err error) {
	reader := d.Store.Reader()
	defer reader.Close()
	if slices.Contains(d.Cursor.Series, store.Readings) {
		taken := q
		taken.Source = func(s *sdk.Source) bool {
			return q.Source(s) && (d.Selects(&sdk.Reading{Source: s}) || d.Selects(&sdk.Outage{Source: s}))
		}
		from, err = reader.WholeFrom(taken)
	}
	if err != nil || streams == nil || !slices.Contains(d.Cursor.Series, store.Blocks) {
		return from, err
	}
	blocksFrom, err := reader.BlocksWholeFrom(q.From, q.To, func(run *sdk.Run) bool {
		return streams(run.Input) && d.Selects(&sdk.Block{Run: run})
	})
	if blocksFrom.After(from) {
		from = blocksFrom
	}
	return from, err
}

// Origin returns the input that a record comes from, and its time.
func Origin(record sdk.Record) (input string, at time.Time) {
	switch r := record.(type) {
	case *sdk.Reading:
		return r.Source.Input, r.Slot
	case *sdk.Outage:
		return r.Source.Input, r.From
	case *sdk.Event:
		return r.Input, r.Time
	}
	b := record.(*sdk.Block)
	return b.Run.Input, b.Time
}

func (r *replay) add(letter store.DeadLetter) error {
	if !r.Selects(letter.Record) {
		return nil
	}
	r.letters, r.bytes = append(r.letters, letter), r.bytes+size(letter.Record)
	if len(r.letters) < r.BatchSize && r.bytes < batchBytes {
		return nil
	}
	return r.flush()
}

func (r *replay) flush() error {
	letters := r.letters
	r.letters = nil
	r.bytes = 0
	if len(letters) == 0 {
		return nil
	}
	records := make([]sdk.Record, len(letters))
	for i, l := range letters {
		records[i] = l.Record
	}
	if r.prepare != nil {
		if err := r.prepare(records); err != nil {
			return err
		}
	}
	r.sending.Lock()
	defer r.sending.Unlock()
	if err := r.resume(r.ctx); err != nil {
		return err
	}
	// The latest revisions are what the store says today, whenever they were stored.
	r.setLineage(r.Store.Lineage())
	// The mark is the cursor's own, since a replay does not move it.
	refused, err := r.Output.Write(r.ctx, records, r.Cursor.Mark(r.Cursor.At))
	if err != nil {
		return err
	}
	var stored []store.DeadLetter
	for i, l := range letters {
		if reason, ok := refused[i]; ok {
			r.Reason = reason
		} else {
			stored = append(stored, l)
		}
	}
	r.Stored = r.Stored + len(stored)
	r.Refused = r.Refused + len(refused)
	return r.sent(stored)
}
