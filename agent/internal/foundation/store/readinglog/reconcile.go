package readinglog

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Reconcile makes the ledger say of a damaged segment's slots what a query now gives, and queues an outage for each
// slot that has lost its record. The next commit stores those. atStart says that no poll can be under way.
// Reconcile gives up when ctx ends.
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

	// The long read holds up no commit. What is committed meanwhile is added under the lock.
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
	if err := reader.each(ends[catalog.Readings], nil, s.add); err != nil {
		return err
	}
	for _, record := range queue.records {
		if err := s.add(record); err != nil {
			return err
		}
	}
	return w.committer.withLedger(func(l *ledger.Ledger) error {
		return s.enqueueOutages(l, queue, takenOfLoss(loss, files), loss.Due, w.folder.Clock.Now())
	})
}

// takenOfLoss returns what the outputs have of the records that a reader has found missing among the slots
// of a loss. Some of them can be another damaged segment's, of which an output may lack more.
func takenOfLoss(loss catalog.LossEntry, files *seglog.Reader) catalog.TakenBefore {
	if files.Damage.Err() != nil {
		return nil
	}
	taken := loss.Taken
	for _, other := range files.Folder().Losses.Unreported() {
		if !other.Entered && other.TookReadings() && other.Slots.Overlaps(loss.Slots) {
			taken = taken.Intersect(other.Taken)
		}
	}
	return taken
}
