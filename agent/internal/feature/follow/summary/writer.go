// Package summary sums up the store's readings by quarter hour, and keeps the sums in summaries.db,
// where they outlive the readings. Reports are made from them. docs/summaries.md has the format.
//
// A [Cell] stands for one point's values in a quarter hour, and a [Book] holds the cells of every
// [Series]. The agent runs a [Writer], which keeps the file up to date. Everyone else calls [Read].
package summary

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/consumer"
)

const (
	// updateDelay lets a quarter hour's last polls arrive, so that it is seldom summed up more than twice.
	updateDelay = 5 * time.Second
	// stopTimeout is how long a stop waits for the last update. The next start does what is left.
	stopTimeout = 2 * time.Second
)

// Writer keeps summaries.db up to date with a store.
type Writer struct {
	store    *store.Store
	clock    clock.Clock
	log      *slog.Logger
	file     *store.File
	consumer *consumer.Consumer
	// turn is held for an update, which uses the consumer's reader. waiting counts those who wait for it.
	turn       chan struct{}
	waiting    atomic.Int32
	hasUpdated bool

	newCoarsener atomic.Pointer[func() (*Coarsener, error)]
}

// Open opens a store's summaries, creating them if need be. It places a hold, so that retention does not remove
// readings that are not summarized yet. Call it before [store.Store.Begin].
func Open(s *store.Store, c clock.Clock, log *slog.Logger) (*Writer, error) {
	file, err := s.OpenFile(Schema)
	if err != nil {
		return nil, err
	}
	w := &Writer{store: s, clock: c, log: log, file: file, turn: make(chan struct{}, 1)}
	err = file.Do(func(db *sql.DB) error { return w.follow(s, db) })
	if err != nil {
		return nil, err
	}
	s.AddHistory(Schema.File, newHistory(file.Do, w.coarsener))
	return w, nil
}

// SetCoarsener lets old days get coarser when history outgrows its share. The function is called for each step.
func (w *Writer) SetCoarsener(newCoarsener func() (*Coarsener, error)) {
	w.newCoarsener.Store(&newCoarsener)
}

func (w *Writer) coarsener() (*Coarsener, error) {
	if newCoarsener := w.newCoarsener.Load(); newCoarsener != nil {
		return (*newCoarsener)()
	}
	return nil, nil //nolint:nilnil // newHistory takes nil for none.
}

// follow starts the consumer at the position that was saved.
func (w *Writer) follow(s *store.Store, db *sql.DB) error {
	saved, err := savedPosition(db)
	if err != nil {
		return err
	}
	w.consumer = consumer.New(s, consumer.Options{
		Name:         store.SummariesHold,
		From:         store.Positions{store.Readings: saved},
		HoldReadings: true,
	})

	// A store that was rebuilt from nothing numbers its records from the start again, so the saved position can be
	// beyond its end.
	end := w.consumer.End(store.Readings)
	if saved.Compare(end) <= 0 {
		return nil
	}
	w.consumer.MoveTo(store.Readings, end)
	return transact(db, func(t *tables) error { return savePosition(t, end) })
}

// Run updates the summaries at once, after every quarter hour, and one last time, within stopTimeout, when ctx is
// cancelled. Its first update migrates the file of an earlier release.
func (w *Writer) Run(ctx context.Context) {
	failing := false
	needsRoom := false
	for isFirst := true; ctx.Err() == nil; isFirst = false {
		if isFirst || failing || w.consumer.Behind(store.Readings) {
			err := w.update(ctx, &pacer{waiting: &w.waiting, needsRoom: w.consumer.HoldTooLarge(), isUrgent: needsRoom})
			if ctx.Err() == nil {
				w.logChange(failing, err)
			}
			failing = err != nil
		}
		needsRoom = w.waitForQuarter(ctx)
	}

	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	err := w.update(stopping, nil)
	if err != nil && stopping.Err() == nil {
		w.log.Error("the summaries cannot be updated", "error", err)
	}
}

func (w *Writer) logChange(wasFailing bool, err error) {
	switch {
	case err != nil && !wasFailing:
		w.log.Error("the summaries cannot be updated, so the store keeps its readings past retention", "error", err)
	case err == nil && wasFailing:
		w.log.Info("the summaries are up to date again")
	}
}

// waitForQuarter returns just after the present quarter hour. It returns early
// if the clock steps back, or if the store needs the room that the readings take.
func (w *Writer) waitForQuarter(ctx context.Context) (needsRoom bool) {
	start := w.clock.Now().Round(0) // Round(0) drops the monotonic reading, which would hide a step of the wall clock.
	due := time.Unix(0, Floor(start.UnixNano(), Quarter)+Quarter).Add(updateDelay)
	for now := start; now.Before(due) && !now.Before(start); now = w.clock.Now() {
		select {
		case <-ctx.Done():
			return false
		case <-w.consumer.HoldTooLarge():
			return true
		case <-time.After(w.clock.Nap(due)):
		}
	}
	return false
}

// Update catches up now. It is safe to call while Run runs.
func (w *Writer) Update() error { return w.update(context.Background(), nil) }

// UpdateIfBehind catches up now, if at least so many records wait for it. It is safe to call while Run runs.
func (w *Writer) UpdateIfBehind(ctx context.Context, records int64) error {
	if w.store.RecordsSince(w.consumer.Position(store.Readings)) < records {
		return nil
	}
	return w.update(ctx, nil)
}

// update keeps nothing in memory for the next one. With no pacer it is urgent, and so is any update that it waits for.
func (w *Writer) update(ctx context.Context, pace *pacer) error {
	if pace == nil {
		w.waiting.Add(1)
		defer w.waiting.Add(-1)
	}
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-w.turn }()
	defer w.consumer.Close()

	if pace != nil {
		pace.workingSince = time.Now()
	}
	// The readings are released only once their summaries are on disk.
	release := func(at store.Position) { w.consumer.MoveTo(store.Readings, at) }
	s := saver{do: w.file.Do, afterRound: release, pace: pace, isFirst: !w.hasUpdated}
	w.hasUpdated = true
	if err := s.update(ctx, w.consumer.Reader()); err != nil {
		return fmt.Errorf("updating %s: %w", w.file.Path(), err)
	}
	return nil
}

// Close releases the file. Call it after Run has returned.
func (w *Writer) Close() { w.file.Close() }
