package deliver

import (
	"cmp"
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/consumer"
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
	// FormerStores has the member of each former store that was replayed too.
	FormerStores []string `json:"former_stores,omitempty"`
}

// Add adds the result for another store.
func (r *Replayed) Add(other Replayed) {
	r.Stored += other.Stored
	r.Refused += other.Refused
	r.Reason = cmp.Or(other.Reason, r.Reason)
	r.Gone += other.Gone
	if other.WholeFrom.After(r.WholeFrom) {
		r.WholeFrom = other.WholeFrom
	}
	r.FormerStores = append(r.FormerStores, other.FormerStores...)
}

// Newest gives some records the values that another store has since revised, and sets those to nil of which nothing is
// left to send. In a database where the last write wins, the old values would undo the revision. It is nil if there is
// no other store.
type Newest func(records []sdk.Record) error

// Replay sends the stored records of a period again: readings at their latest revision, and outages. It also sends the
// events and blocks of each input for which streams returns true. streams may be nil. reached is called with each
// reading's slot, to report progress.
func (d *Delivery) Replay(
	ctx context.Context, q store.Query, streams func(input string) bool, reached func(time.Time), newest Newest,
) (Replayed, error) {
	reader := d.store.ReaderFor(d.cursor)
	defer reader.Close()
	r := &replay{delivery: d, newest: newest}

	if d.Takes(store.Readings) {
		if err := r.addReadings(ctx, reader, q, reached); err != nil {
			return r.result, err
		}
	}
	if streams != nil {
		ends, _ := d.store.Ends()
		if err := r.addStreams(ctx, reader, ends, q, streams); err != nil {
			return r.result, err
		}
	}
	if err := r.sendPending(ctx); err != nil {
		return r.result, err
	}

	// This comes last, since records can be removed during a replay.
	wholeFrom, err := d.wholeFrom(q, streams)
	r.result.WholeFrom = wholeFrom
	return r.result, err
}

// wholeFrom returns the zero time if the store has removed or lost none of the records that a replay would send.
func (d *Delivery) wholeFrom(q store.Query, streams func(input string) bool) (time.Time, error) {
	reader := d.store.Reader()
	defer reader.Close()

	readingsFrom, err := d.readingsWholeFrom(reader, q)
	if err != nil || streams == nil || !d.Takes(store.Blocks) {
		return readingsFrom, err
	}

	blocksFrom, err := reader.Blocks.WholeFrom(q.From, q.To, func(run *sdk.Run) bool {
		return streams(run.Input) && d.selects(&sdk.Block{Run: run})
	})
	if err != nil {
		return time.Time{}, err
	}
	if blocksFrom.After(readingsFrom) {
		return blocksFrom, nil
	}
	return readingsFrom, nil
}

func (d *Delivery) readingsWholeFrom(reader *store.Reader, q store.Query) (time.Time, error) {
	if !d.Takes(store.Readings) {
		return time.Time{}, nil
	}
	selected := q
	selected.Source = func(s *sdk.Source) bool {
		return q.Source(s) && (d.selects(&sdk.Reading{Source: s}) || d.selects(&sdk.Outage{Source: s}))
	}
	return reader.Readings.WholeFrom(selected)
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
	// A block is the only other kind of record.
	block := record.(*sdk.Block)
	return block.Run.Input, block.Time
}

// replay sends records in batches, between those of the live delivery.
type replay struct {
	delivery *Delivery
	// ofDeadLetters is set if the records are dead letters, which are deleted once the output has stored them.
	ofDeadLetters bool
	// ofFormer and lineage are set if the records are not of the agent's own store.
	ofFormer bool
	lineage  sdk.Lineage
	newest   Newest
	result   Replayed

	// pending is the next batch. In a replay of a period, each item has only its record.
	pending []store.DeadLetter
	size    recordsSize
}

func (r *replay) addReadings(ctx context.Context, reader *store.Reader, q store.Query, reached func(time.Time)) error {
	return reader.Readings.Query(q, func(record sdk.Record) error {
		if reading, ok := record.(*sdk.Reading); ok {
			reached(reading.Slot)
		}
		return r.add(ctx, store.DeadLetter{Record: record})
	})
}

// addStreams goes through the events and blocks before ends that the output takes, and adds those of the period.
func (r *replay) addStreams(
	ctx context.Context, reader *store.Reader, ends store.Positions, q store.Query, streams func(string) bool,
) error {
	visit := func(_ store.Position, records []sdk.Record) (int, error) {
		for i, record := range records {
			input, at := Origin(record)
			if !streams(input) || at.Before(q.From) || !at.Before(q.To) {
				continue
			}
			if err := r.add(ctx, store.DeadLetter{Record: record}); err != nil {
				return i, err
			}
		}
		return len(records), nil
	}

	for _, series := range r.delivery.cursor.Series {
		if series == store.Readings {
			continue
		}
		if _, err := consumer.Scan(reader, series, store.Position{}, ends[series], visit); err != nil {
			return err
		}
	}
	return nil
}

// add sends the batch if the item fills it.
func (r *replay) add(ctx context.Context, item store.DeadLetter) error {
	r.hold(item)
	if !r.isFull() {
		return nil
	}
	return r.sendPending(ctx)
}

// hold puts an item in the next batch, if the output takes it.
func (r *replay) hold(item store.DeadLetter) {
	if r.delivery.selects(item.Record) {
		r.pending = append(r.pending, item)
		r.size.add(item.Record.Kind(), estimateBytes(item.Record))
	}
}

func (r *replay) isFull() bool {
	start := batchSize{configured: r.delivery.size.configured}
	return start.isReachedBy(r.size)
}

func (r *replay) sendPending(ctx context.Context) error {
	items := r.pending
	r.pending = nil
	r.size = recordsSize{}
	if len(items) == 0 {
		return nil
	}

	records := make([]sdk.Record, len(items))
	for i, item := range items {
		records[i] = item.Record
	}
	if r.ofDeadLetters {
		if err := useLatestRevisions(r.delivery.store, records); err != nil {
			return err
		}
	}
	if r.newest != nil {
		if err := r.newest(records); err != nil {
			return err
		}
	}
	return r.send(ctx, items, records)
}

// send writes the record of each item, unless that is nil, and counts the answers.
func (r *replay) send(ctx context.Context, items []store.DeadLetter, records []sdk.Record) error {
	d := r.delivery
	d.sending.Lock()
	defer d.sending.Unlock()
	if err := d.resume(ctx); err != nil {
		return err
	}

	// A replay sends each slot's latest revision, so it uses the current lineage, whenever that revision was stored.
	lineage := d.store.Lineage()
	if r.ofFormer {
		lineage = r.lineage
	}
	d.setLineage(lineage)
	refused, err := r.write(ctx, records)
	if err != nil {
		return err
	}

	var stored []store.DeadLetter
	for i, item := range items {
		if reason, ok := refused[i]; ok {
			r.result.Reason = reason
			continue
		}
		stored = append(stored, item)
		if records[i] != nil {
			r.result.Stored++
		}
	}
	r.result.Refused += len(refused)
	if !r.ofDeadLetters {
		return nil
	}
	return d.cursor.DeleteDeadLetters(stored)
}

// write sends the records that are not nil, and returns the reasons of the refused ones by their index among all.
func (r *replay) write(ctx context.Context, records []sdk.Record) (map[int]string, error) {
	var sent frame.Batch
	var indexes []int
	for i, record := range records {
		if record != nil {
			sent.Add(record)
			indexes = append(indexes, i)
		}
	}
	if sent.Len() == 0 {
		return nil, nil
	}

	// Send the cursor's present mark, since a replay does not move the cursor.
	cursor := r.delivery.cursor
	reasons, err := r.delivery.output.Write(ctx, &sent, cursor.Mark(cursor.At))
	refused := map[int]string{}
	for i, reason := range reasons {
		refused[indexes[i]] = reason
	}
	return refused, err
}
