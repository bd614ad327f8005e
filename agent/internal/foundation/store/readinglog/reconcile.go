package readinglog

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Reconcile corrects the ledger for the slots of a damaged segment, so that it agrees with the records that are left.
// It queues an outage for each slot that has lost its record, and the next commit stores those outages. atStart says
// that the store is being opened, so that no poll is in flight. Reconcile gives up when ctx is cancelled.
func (w *Writer) Reconcile(ctx context.Context, loss catalog.LossEntry, atStart bool) error {
	var spans []catalog.Span
	w.folder.Catalog.With(func(c *catalog.Contents) { spans = c.Unexpired(loss.Slots) })
	for _, span := range spans {
		if err := w.reconcileSpan(ctx, loss, span, atStart); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) reconcileSpan(ctx context.Context, loss catalog.LossEntry, span catalog.Span, atStart bool) error {
	files := w.folder.NewPassiveReader()
	defer files.Close()
	reader := NewReader(files)
	s := newSurvey(span, atStart)
	if err := s.findRoll(reader, loss.Segment.ID); err != nil {
		return err
	}

	// The slow read happens without the write lock. Records that are committed meanwhile are added below, under the
	// lock.
	ends, _ := w.folder.Catalog.Ends()
	err := reader.query(Query{From: s.from, To: s.to, Source: anySource}, nil, func(record sdk.Record) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return s.add(record)
	})
	if err != nil {
		return err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	queue := &w.committer.queue
	if _, err := reader.each(ends[catalog.Readings], nil, eachRecord(s.add)); err != nil {
		return err
	}
	if err := eachRecord(s.add)(queue.frame()); err != nil {
		return err
	}
	return w.committer.withLedger(func(l *ledger.Ledger) error {
		return s.enqueueOutages(l, queue, takenOfLoss(loss, files), loss.Due, w.folder.Clock.Now())
	})
}

// takenOfLoss returns how much each output had received of the records that are missing from a loss's slots. Some of
// those records may belong to another damaged segment, of which an output may have received less, so overlapping losses
// are combined. If the reader has met new damage, no output is assumed to have any.
func takenOfLoss(loss catalog.LossEntry, files *seglog.Reader) catalog.TakenBefore {
	if files.Damage.Err() != nil {
		return nil
	}
	taken := loss.Taken
	for _, other := range files.Folder().Losses.Unreported() {
		if !other.InLedger && other.TookReadings() && other.Slots.Overlaps(loss.Slots) {
			taken = taken.Intersect(other.Taken)
		}
	}
	return taken
}
