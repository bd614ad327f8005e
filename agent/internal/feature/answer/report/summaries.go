// Package report turns readings into consumption, and into minimum, mean and
// maximum. It works from summaries of quarter hours, which outlive the
// readings. docs/reports.md gives the rules and the format.
package report

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

const (
	// settling lets a quarter hour's last polls arrive, so that it is seldom summed up more than twice.
	settling = 5 * time.Second
	// lastCall is how long a stop waits. The next start does what is left.
	lastCall = 2 * time.Second
)

// Summaries keeps summaries.db up to date with a store.
type Summaries struct {
	store *store.Store
	clock clock.Clock
	log   *slog.Logger
	// crowded receives when the store needs the room that the held readings take.
	crowded <-chan struct{}
	file    *store.File
}

// OpenSummaries opens a store's summaries, making them if need be, and keeps
// retention from what is not summarized. Call it before [store.Store.Begin].
func OpenSummaries(s *store.Store, c clock.Clock, log *slog.Logger) (*Summaries, error) {
	file, err := s.OpenFile(Schema)
	if err != nil {
		return nil, err
	}
	m := &Summaries{store: s, clock: c, log: log, file: file}
	return m, file.Do(func(db *sql.DB) error {
		b, err := m.readBook(db)
		if err != nil {
			return err
		}
		// A store that has lost all memory of its positions numbers its records anew.
		ends, _ := s.Ends()
		if b.position.Compare(ends[store.Readings]) > 0 {
			b.position = ends[store.Readings]
			err = b.save()
		}
		m.crowded = s.Hold(store.SummariesHold, b.position)
		return err
	})
}

func (m *Summaries) readBook(db *sql.DB) (*book, error) {
	b, err := readBook(filepath.Join(m.store.Reader().Dir(), summariesFile), db)
	if err == nil {
		m.store.Hold(store.SummariesHold, b.position)
	}
	return b, err
}

// Run catches up at once, after every quarter hour, and briefly when ctx ends.
func (m *Summaries) Run(ctx context.Context) {
	done := store.Position{Segment: -1}
	for failing := false; ctx.Err() == nil; m.wait(ctx) {
		ends, _ := m.store.Ends()
		if ends[store.Readings] == done {
			continue
		}
		err := m.update(ctx)
		if err == nil {
			done = ends[store.Readings]
		}
		switch {
		case ctx.Err() != nil:
		case err != nil && !failing:
			m.log.Error("the summaries cannot be updated, so the store keeps its readings past retention", "error", err)
		case err == nil && failing:
			m.log.Info("the summaries are up to date again")
		}
		failing = err != nil
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCall)
	defer cancel()
	if err := m.update(last); err != nil && last.Err() == nil {
		m.log.Error("the summaries cannot be updated", "error", err)
	}
}

// wait ends early if the clock steps back, or the store needs the room that the readings take.
func (m *Summaries) wait(ctx context.Context) {
	clock := m.clock
	began := clock.Now().Round(0)
	due := time.Unix(0, floor(began.UnixNano(), quarter)+quarter).Add(settling)
	for now := began; now.Before(due) && !now.Before(began); now = clock.Now() {
		select {
		case <-ctx.Done():
			return
		case <-m.crowded:
			return
		case <-time.After(clock.Nap(due)):
		}
	}
}

// Update catches up now. It is safe beside Run.
func (m *Summaries) Update() error { return m.update(context.Background()) }

func (m *Summaries) update(ctx context.Context) error {
	return m.file.Do(func(db *sql.DB) error {
		b, err := m.readBook(db)
		if err != nil {
			return err
		}
		reader := m.store.Reader()
		defer reader.Close()
		defer b.queries.Close()
		z := summarizer{book: b, reader: reader, wanted: func(Series) bool { return true }}
		z.save = func() error {
			err := b.save()
			if err == nil {
				m.store.Hold(store.SummariesHold, b.position)
			}
			return err
		}
		return z.catchUp(ctx)
	})
}

// Close releases the file. Call it after Run has returned.
func (m *Summaries) Close() { m.file.Close() }
