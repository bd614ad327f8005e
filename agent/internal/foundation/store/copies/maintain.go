package copies

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

const (
	// maintenanceInterval is how often Run looks for work.
	maintenanceInterval = 5 * time.Second
	// measuresPerSegment is how often the folder is measured while the copies grow by the size of a segment.
	measuresPerSegment = 8
)

// Run calls Maintain every few seconds, until ctx ends.
func (s *Set) Run(ctx context.Context) {
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			err := s.Maintain(ctx)
			s.folder.Report("keep its copies of other stores in order", err)
		}
	}
}

// Maintain checks the copies in which a reader has met damage, updates the ledgers and summaries that are due, and
// keeps the readings within the budget.
func (s *Set) Maintain(ctx context.Context) error {
	var errs []error
	for _, e := range s.sorted() {
		err := e.use(func(whole *wholeCopy) error {
			if err := whole.checkSuspects(); err != nil || whole.isUnusable() {
				return err
			}
			if err := updateIfDue(ctx, whole.replica, s.folder.Clock.Now()); err != nil {
				return err
			}
			return s.space.updateAndTrim(ctx, whole.replica, s.replicas(), 1)
		})
		if !errors.Is(err, ErrNoCopy) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// Settle brings a copy's ledger and summaries up to its last record, and its readings within the budget. It is for a
// copy that may never be maintained, whose readers would otherwise sum up the same readings each time.
func (s *Set) Settle(ctx context.Context, id string) error {
	e, err := s.find(id)
	if err != nil {
		return err
	}
	return e.use(func(whole *wholeCopy) error {
		if err := update(ctx, whole.replica, s.folder.Clock.Now()); err != nil {
			return err
		}
		s.space.trim(s.replicas(), 1)
		return nil
	})
}

// freeSpace is the Trim of [seglog.Copies]. The store may hold its write lock, so this waits for no transfer.
func (s *Set) freeSpace(full bool) bool {
	if removed := removeOne(s.replicas()); removed || !full {
		return removed
	}
	for _, e := range s.sorted() {
		if e.seeding.Load() && e.transferMu.TryLock() {
			e.dropDraft()
			e.transferMu.Unlock()
			return true
		}
	}
	return false
}

// makeRoomFor keeps the folder within max_disk while copies grow faster than the member's own store.
func (s *Set) makeRoomFor(piece *Piece) {
	bytes := len(piece.Events.Rows)
	if piece.Table != nil {
		bytes += len(piece.Table.Rows)
	}
	for _, excerpt := range piece.Excerpts {
		bytes += excerpt.Bytes()
	}
	if s.received.Add(int64(bytes)) < s.folder.Quota.SegmentBytes(store.Readings)/measuresPerSegment {
		return
	}
	s.received.Store(0)
	err := s.folder.Trimmer.TrimUnneeded()
	s.folder.Report("make room for its copies of other stores", err)
}
