// Package deliver takes records from the store to one output, at that output's
// own pace. It holds one batch in memory, however long the backlog.
//
// Start with [Delivery.Run], which says how a batch is sent and retried.
// batch.go gathers batches from the store's frames, and replay.go sends old records again on request.
package deliver

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/consumer"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// batchInterval is the least time between two batches that are not full.
const batchInterval = time.Second

// Output is an output plugin.
type Output interface {
	// Open returns the mark of the last batch that the output has, if it knows,
	// and the reasons for the records that it last refused, by [sdk.RecordKey].
	Open(ctx context.Context, stateDir string) (mark string, refused map[string]string, err error)
	// Write returns the reasons for the records that can never be stored, by index. It must not keep the batch.
	Write(ctx context.Context, records *frame.Batch, mark string) (refused map[int]string, err error)
	// IsOpen is false until Open, and again once the plugin has restarted.
	IsOpen() bool
	Finish(ctx context.Context) error
}

// LineageSetter is an [Output] that passes the lineage of each batch on to its plugin.
type LineageSetter interface {
	// SetLineage applies to the writes that follow.
	SetLineage(sdk.Lineage)
}

// Options is what a delivery works with.
type Options struct {
	Output Output
	Store  *store.Store
	Cursor *store.Cursor
	// Selects picks the records that the output takes. It must judge a reading by its Source and Slot alone.
	Selects   func(sdk.Record) bool
	BatchSize int
	// GrowBatches lets batches pass BatchSize while a slow output is behind.
	GrowBatches bool
	// Alerts may be nil.
	Alerts Alerts
	Log    *slog.Logger
}

// Delivery feeds one output.
type Delivery struct {
	store   *store.Store
	selects func(sdk.Record) bool
	log     *slog.Logger
	health  health
	lag     *store.Lag

	// sending guards the rest, since a replay uses the output between the batches of Run.
	sending  sync.Mutex
	output   Output
	cursor   *store.Cursor
	consumer *consumer.Consumer
	batch    batch
	size     batchSize
	order    seriesOrder
	ahead    aheadAlerts
	// interrupted says that Run ended during a batch, which the output may have stored all the same.
	interrupted bool
}

// New returns a delivery that starts at its cursor.
func New(o Options) *Delivery {
	return &Delivery{
		store:    o.Store,
		selects:  o.Selects,
		log:      o.Log,
		health:   health{log: o.Log},
		lag:      store.NewLag(o.Store, o.Cursor.Series...),
		output:   o.Output,
		cursor:   o.Cursor,
		consumer: consumer.ForOutput(o.Store, o.Cursor),
		size:     batchSize{configured: o.BatchSize, grows: o.GrowBatches},
		ahead:    aheadAlerts{source: o.Alerts, taken: map[string]bool{}},
	}
}

// Run delivers records until drain is cancelled. It then continues until the output has everything or fails, or until
// ctx is cancelled. Undelivered records stay in the store. Run can be called again to continue, until
// [Delivery.Finish].
//
// A batch that fails is retried without limit, but is not kept in memory. The cursor stays where it was, and
// [consumer.Consumer.Run] calls step again after a growing pause. step first asks the output whether it stored the
// batch after all, and then gathers a new batch from the cursor. Records that the output refuses for good are not
// retried: they become dead letters.
func (d *Delivery) Run(ctx, drain context.Context) {
	trial := time.AfterFunc(trialPeriod, d.health.endTrial)
	defer trial.Stop()

	d.consumer.Run(ctx, drain, d.step)
}

// step sends one batch, and says when the next is due.
func (d *Delivery) step(ctx context.Context) (consumer.Result, error) {
	// The channel is taken before the batch is sent, so that an alert during the batch wakes the next step.
	_, moreAlerts := d.ahead.unstorable()
	start := time.Now()

	scanned, full, err := d.sendNext(ctx)
	if ctx.Err() == nil {
		d.health.recordStep(err)
	}
	if err != nil || !full {
		d.lag.Reset()
	}

	result := consumer.Result{More: full, Wake: moreAlerts}
	if scanned > 0 {
		result.NotBefore = start.Add(batchInterval)
	}
	return result, err
}

// sendNext sends the next batch. It returns how many records it has passed, and whether more are waiting.
func (d *Delivery) sendNext(ctx context.Context) (scanned int, full bool, err error) {
	d.sending.Lock()
	defer d.sending.Unlock()

	d.lag.Working(d.cursor.At)
	isRetry := d.health.isFailing() || d.interrupted
	defer func() { d.interrupted = ctx.Err() != nil }()
	if isRetry || !d.output.IsOpen() {
		if err := d.resume(ctx); err != nil {
			return 0, false, err
		}
	}

	d.order.rotate()
	b, err := d.nextBatch()
	if err != nil {
		return 0, false, err
	}
	if err := d.send(ctx, b); err != nil {
		if b.full {
			d.order.failedTries++
		}
		return 0, false, err
	}
	d.order.failedTries = 0
	return b.scanned, b.full, d.sendAhead(ctx)
}

// resume opens the output, and moves the cursor past a batch that the output stored though its answer was lost.
func (d *Delivery) resume(ctx context.Context) error {
	mark, reasons, err := d.output.Open(ctx, d.cursor.StateDir())
	if err != nil {
		return err
	}
	stored := d.cursor.Resume(mark)
	if stored == d.cursor.At {
		return nil
	}

	// The batch is read again, so that its records are counted and the refused ones become dead letters.
	// After a restore, the mark can be much more than a batch ahead, and the rest is passed over.
	b, err := d.gather(func(b *batch, series store.Series) bool {
		return b.end[series].Compare(stored[series]) >= 0 || b.scanned >= maxScanned || b.size.bytes >= 2*maxBatchBytes
	})
	if err != nil {
		return err
	}
	b.end = stored
	return d.advance(b, refusalsByIndex(&b.records, reasons))
}

// refusalsByIndex finds the records of a batch that have a reason under their [sdk.RecordKey].
func refusalsByIndex(records *frame.Batch, reasons map[string]string) map[int]string {
	if len(reasons) == 0 {
		return nil
	}
	refused := map[int]string{}
	for i, record := range records.Records() {
		if reason, ok := reasons[sdk.RecordKey(record)]; ok {
			refused[i] = reason
		}
	}
	return refused
}

// send writes a batch, and moves the cursor only once the output has answered.
func (d *Delivery) send(ctx context.Context, b *batch) error {
	if b.end == d.cursor.At {
		return nil
	}
	if b.records.Len() == 0 {
		return d.advance(b, nil)
	}

	start := time.Now()
	refused, err := d.output.Write(ctx, &b.records, d.cursor.Mark(b.end))
	d.size.adjust(b.size, time.Since(start), err)
	if err != nil {
		return err
	}
	if len(refused) == 0 {
		d.health.recordWholeBatch()
	}
	return d.advance(b, refused)
}

// advance moves the cursor past a batch, and keeps the refused records as dead letters.
func (d *Delivery) advance(b *batch, refused map[int]string) error {
	var letters []store.DeadLetter
	if len(refused) > 0 {
		records := b.records.Records()
		for i, reason := range refused {
			letters = append(letters, store.DeadLetter{Position: b.positions[i], Record: records[i], Reason: reason})
		}
		d.health.recordRefusal(letters[0].Reason)
	}

	delivered := b.records.Len() + len(b.sentAhead) - len(letters)
	if err := d.cursor.Advance(b.end, delivered, letters); err != nil {
		return err
	}
	d.ahead.forget(b)
	return nil
}

// GrowingDelay returns for how long records have waited for an output that works but is falling behind, or 0.
func (d *Delivery) GrowingDelay() time.Duration {
	if d.health.isFailing() {
		return 0
	}
	return d.lag.Growing()
}

// setLineage must be called with d.sending held.
func (d *Delivery) setLineage(lineage sdk.Lineage) {
	if output, ok := d.output.(LineageSetter); ok {
		output.SetLineage(lineage)
	}
}

// Finish closes the output, after the last [Delivery.Run].
func (d *Delivery) Finish(ctx context.Context) {
	d.sending.Lock()
	defer d.sending.Unlock()
	d.consumer.Close()
	if !d.output.IsOpen() {
		return
	}
	err := d.output.Finish(ctx)
	if err != nil && ctx.Err() == nil {
		d.log.Warn("output did not close cleanly", "error", err)
	}
}
