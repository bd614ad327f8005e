// Package deliver takes records from the store to one output, at that output's
// own pace. It holds one batch in memory, however long the backlog.
package deliver

import (
	"cmp"
	"context"
	"log/slog"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/backoff"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// period is the time between two batches that are not full.
	period = time.Second
	// batchBytes is well under the largest message that a plugin takes.
	batchBytes = 8 << 20
	// scanLimit ends a batch for an output that selects little, so that its cursor moves.
	scanLimit    = 200_000
	longestRetry = 10 * time.Second
	provenAfter  = time.Minute
)

// Output is an output plugin.
type Output interface {
	// Open returns the mark of the last batch that the output has, if it knows,
	// and the reasons for the records that it last refused, by [sdk.RecordKey].
	Open(ctx context.Context, stateDir string) (mark string, refused map[string]string, err error)
	// Write returns the reasons for the records that can never be stored, by index.
	Write(ctx context.Context, records []sdk.Record, mark string) (refused map[int]string, err error)
	// IsOpen is false until Open, and again once the plugin has restarted.
	IsOpen() bool
	Finish(ctx context.Context) error
}

// Delivery feeds one output.
type Delivery struct {
	Output    Output
	Store     *store.Store
	Cursor    *store.Cursor
	Selects   func(sdk.Record) bool
	BatchSize int
	// GrowBatches lets batches pass BatchSize while a slow output is behind.
	GrowBatches bool
	Alerts      Alerts // can be nil
	Log         *slog.Logger

	sending   sync.Mutex // guards the output, the cursor and the reader against a replay
	reader    *store.Reader
	grownSize int // of batches, or 0
	// sentAhead has the ids of the events that went out before they were stored, and whether the output took each.
	sentAhead map[string]bool
	refusal   atomic.Pointer[string]
	turn      int // of the series that goes first, so that no backlog starves another
	// failedTries counts the full batches that have failed in a row.
	failedTries int
	failure     atomic.Pointer[string]
	// proven is set by a batch, stepped by any step that has ended, and settled by provenAfter.
	proven, stepped, settled atomic.Bool
}

// Failure returns why the output is failing or refused part of its last batch, or "".
func (d *Delivery) Failure() string {
	if text := cmp.Or(d.failure.Load(), d.refusal.Load()); text != nil {
		return *text
	}
	return ""
}

// Proven reports whether the output has stored a batch whole since it was started, or
// has had nothing to store for a while.
func (d *Delivery) Proven() bool { return d.proven.Load() || d.stepped.Load() && d.settled.Load() }

// Run delivers until flush ends. It then goes on until the output has
// everything or fails, or ctx ends. What is left waits in the store.
func (d *Delivery) Run(ctx, flush context.Context) {
	retry := backoff.Backoff{Max: longestRetry}
	defer time.AfterFunc(provenAfter, func() { d.settled.Store(true) }).Stop()
	for ctx.Err() == nil {
		// These are read first, so that the step sees all that came before them.
		last := flush.Err() != nil
		_, more := d.Store.Ends()
		moreAlerts := d.moreAlerts()
		next := time.Now().Add(period)
		n, full, err := d.step(ctx)
		if ctx.Err() == nil {
			d.report(err)
			d.stepped.Store(true)
		}
		if err != nil && !last {
			retry.Wait(flush)
			continue
		}
		retry.Reset()
		if full {
			continue
		}
		if last {
			break
		}
		select {
		case <-more:
		case <-moreAlerts:
		case <-flush.Done():
		}
		if n > 0 {
			select {
			case <-time.After(time.Until(next)):
			case <-flush.Done():
			}
		}
	}
	d.sending.Lock()
	defer d.sending.Unlock()
	if d.reader != nil {
		d.reader.Close()
	}
	if d.Output.IsOpen() {
		if err := d.Output.Finish(ctx); err != nil && ctx.Err() == nil {
			d.Log.Warn("output did not close cleanly", "error", err)
		}
	}
}

func (d *Delivery) report(err error) {
	if err == nil {
		if d.failure.Swap(nil) != nil {
			d.Log.Info("output works again")
		}
		return
	}
	if d.failure.Swap(new(err.Error())) == nil {
		d.Log.Error("output is failing; its records wait in the store", "error", err)
	}
}

// step sends one batch of n records. It is full if more are waiting.
func (d *Delivery) step(ctx context.Context) (n int, full bool, err error) {
	d.sending.Lock()
	defer d.sending.Unlock()
	// After a failure the output may have the batch all the same, and Open tells.
	if !d.Output.IsOpen() || d.failure.Load() != nil {
		if err := d.resume(ctx); err != nil {
			return 0, false, err
		}
	}
	d.passTurn()
	b, err := d.nextBatch()
	if err != nil {
		return 0, false, err
	}
	if b.end != d.Cursor.At {
		if err := d.send(ctx, b); err != nil {
			if b.full {
				d.failedTries++
			}
			return 0, false, err
		}
	}
	d.failedTries = 0
	return b.scanned, b.full, d.sendAhead(ctx)
}

// maxTriesPerTurn bounds how long a series waits behind one that fails, however long the output was down.
const maxTriesPerTurn = 64

// passTurn lets the next series go first, which puts other records into a full batch.
// An output may need several tries in a row to finish one batch, and yet one series
// may always fail. So while batches fail, the turn passes after 1, 2, 4, 8... tries.
func (d *Delivery) passTurn() {
	if bits.OnesCount(uint(d.failedTries)) == 1 || d.failedTries%maxTriesPerTurn == 0 {
		d.turn++
	}
}

// nextBatch gathers what the output is to get next.
func (d *Delivery) nextBatch() (*batch, error) {
	// A batch has one lineage, so it ends where the next begins.
	lineage, until := d.Store.LineageAt(d.Cursor.At[store.Readings])
	d.setLineage(lineage)
	enough := func(b *batch, series store.Series) bool {
		if series == store.Readings && b.end[series].Compare(until) >= 0 {
			return true
		}
		return len(b.records) >= d.batchLimit() || b.bytes >= batchBytes || b.scanned >= scanLimit
	}
	for {
		// It is gathered again if the disk limit may have taken some of it meanwhile.
		b, err := d.gather(enough)
		if err != nil || d.Cursor.Sending(b.end) {
			return b, err
		}
	}
}

func (d *Delivery) send(ctx context.Context, b *batch) error {
	if len(b.records) == 0 {
		return d.advance(b, nil)
	}
	start := time.Now()
	refused, err := d.Output.Write(ctx, b.records, d.Cursor.Mark(b.end))
	d.resizeBatches(len(b.records), time.Since(start), err)
	if err != nil {
		return err
	}
	if len(refused) == 0 {
		d.refusal.Store(nil)
		d.proven.Store(true)
	}
	return d.advance(b, refused)
}

// advance moves the cursor past a batch, and keeps the refused records as dead letters.
func (d *Delivery) advance(b *batch, refused map[int]string) error {
	var dead []store.DeadLetter
	for i, reason := range refused {
		dead = append(dead, store.DeadLetter{Position: b.positions[i], Record: b.records[i], Reason: reason})
	}
	if len(dead) > 0 && d.refusal.Swap(new("it refuses records: "+dead[0].Reason)) == nil {
		d.Log.Error("output refuses records; they go to the dead letters", "reason", dead[0].Reason)
	}
	err := d.Cursor.Advance(b.end, len(b.records)+len(b.sentAhead)-len(dead), dead)
	if err != nil {
		return err
	}
	for _, id := range b.sentAhead {
		delete(d.sentAhead, id)
	}
	for _, record := range b.records { // those that it refused when they went ahead
		if e, isEvent := record.(*sdk.Event); isEvent {
			delete(d.sentAhead, e.ID)
		}
	}
	return nil
}

// resume opens the output, and moves the cursor past a batch that the output
// stored though its answer was lost.
func (d *Delivery) resume(ctx context.Context) error {
	mark, reasons, err := d.Output.Open(ctx, d.Cursor.StateDir())
	if err != nil {
		return err
	}
	stored := d.Cursor.Resume(mark)
	if stored == d.Cursor.At {
		return nil
	}
	b, err := d.gather(func(b *batch, s store.Series) bool { return b.end[s].Compare(stored[s]) >= 0 || b.scanned >= scanLimit })
	if err != nil {
		return err
	}
	b.end = stored
	refused := map[int]string{}
	for i, record := range b.records {
		if reason, found := reasons[sdk.RecordKey(record)]; found {
			refused[i] = reason
		}
	}
	return d.advance(b, refused)
}

type batch struct {
	records        []sdk.Record
	positions      []store.Position
	sentAhead      []string // the ids of the events that it leaves out, since the output has them
	end            store.Positions
	bytes, scanned int
	full           bool
}

// gather reads each series from the cursor until the batch has enough or the series ends.
func (d *Delivery) gather(enough func(*batch, store.Series) bool) (*batch, error) {
	if d.reader == nil {
		d.reader = d.Cursor.Reader()
	}
	b := &batch{end: d.Cursor.At}
	ends, _ := d.Store.Ends()
	for i := range d.Cursor.Series {
		series := d.Cursor.Series[(d.turn+i)%len(d.Cursor.Series)]
		for end, full := &b.end[series], false; !full && end.Compare(ends[series]) < 0; b.full = b.full || full {
			at, records, err := d.reader.Next(series, *end)
			if err != nil {
				return nil, err
			}
			*end = at
			if len(records) == 0 {
				break
			}
			for _, record := range records {
				full = enough(b, series)
				if full {
					break
				}
				if d.hasAlready(record) {
					b.sentAhead = append(b.sentAhead, record.(*sdk.Event).ID)
				} else if d.Selects(record) {
					b.records = append(b.records, record)
					b.positions = append(b.positions, *end)
					b.bytes += size(record)
				}
				*end = end.Add(1)
				b.scanned = b.scanned + 1
			}
		}
	}
	return b, nil
}

// size is about the bytes that a record takes on its way.
func size(record sdk.Record) int {
	bytes := 64
	switch r := record.(type) {
	case *sdk.Block:
		bytes += 4 * len(r.Data) // an output may spell the samples out
	case *sdk.Event:
		for name, v := range r.Fields {
			bytes += len(name) + len(v.String())
		}
	case *sdk.Reading:
		for _, v := range r.Values {
			bytes += 10
			if v.Type() == sdk.String {
				bytes += len(v.String())
			}
		}
		for _, p := range r.Problems {
			bytes += 32 + len(p.Reason) + len(p.Suspect.String())
		}
	}
	return bytes
}
