package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// historyInterval is how often a running agent measures its history.
const historyInterval = time.Minute

// history keeps the ledger, the summaries and the events within their share of max_disk.
type history struct {
	folder *seglog.Folder
	events *eventlog.Writer
	losses *lossReporter
	// ledgerRules is nil until SetLedgerRules is called.
	ledgerRules atomic.Pointer[func() (ledger.Rules, error)]

	// mu is held for a whole round.
	mu     sync.Mutex
	driver aging.Driver
	parts  []aging.Entry
}

func newHistory(folder *seglog.Folder, readings *readinglog.Writer, events *eventlog.Writer, losses *lossReporter) *history {
	h := &history{folder: folder, events: events, losses: losses}
	h.driver.Host = aging.Host{Save: h.save, Announce: h.announce}
	h.parts = []aging.Entry{
		{Name: eventlog.Schema.File, Part: events.History()},
		{Name: ledger.Schema.File, Part: readinglog.LedgerHistory(readings, h.rulesForLedger)},
	}
	return h
}

// SetLedgerRules says how the ledger and those of the copies get coarser. rules is called for each step, with no lock
// held but that of the round. Without it, counts are divided only at midnight in UTC.
func (s *Store) SetLedgerRules(rules func() (ledger.Rules, error)) {
	s.history.ledgerRules.Store(&rules)
}

func (h *history) rulesForLedger() (ledger.Rules, error) {
	rules := h.ledgerRules.Load()
	if rules == nil {
		return ledger.Rules{}, nil
	}
	return (*rules)()
}

// AddHistory makes the database with this name a part of the store's history, which gets coarser when it outgrows its
// share of max_disk.
func (s *Store) AddHistory(file string, part aging.Part) {
	h := s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	h.parts = slices.DeleteFunc(h.parts, func(e aging.Entry) bool { return e.Name == file })
	h.parts = append(h.parts, aging.Entry{Name: file, Part: part})
}

// RunHistory calls TendHistory at once and then every minute while records come, until ctx ends. It also makes room for
// what history has gained, and makes the check of the events that a start leaves out.
func (s *Store) RunHistory(ctx context.Context) {
	for {
		_, changed := s.Ends()
		err := s.TendHistory(ctx)
		s.folder.Report("keep its history within its share of max_disk", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(historyInterval):
		}
		err = s.folder.Trimmer.TrimUnneeded()
		s.folder.Report("make room for its history", err)
		err = s.Events.FinishCheck(ctx)
		s.folder.Report("check its events", err)
		if !catalog.AwaitChange(ctx, changed) {
			return
		}
	}
}

// TendHistory measures history, and coarsens it if that is due. It holds the write lock for no more than a step.
func (s *Store) TendHistory(ctx context.Context) error {
	h := s.history
	h.mu.Lock()
	defer h.mu.Unlock()

	parts := h.parts
	if copies := h.folder.Copies(); copies != nil {
		parts = slices.Concat(parts, copies.History(h.rulesForLedger))
	}
	var state aging.State
	h.folder.Catalog.With(func(c *catalog.Contents) { state = c.History })
	roundErr := h.driver.Round(ctx, state, parts, h.folder.Quota.HistoryShare(), h.folder.Clock.Now())
	releaseErr := h.releaseFreePages(ctx)
	return errors.Join(roundErr, releaseErr, h.events.NoteUnresolved(ctx))
}

// releaseFreePages shrinks the files a little at a time, so that no writer waits for long.
func (h *history) releaseFreePages(ctx context.Context) error {
	for _, part := range h.parts {
		file := h.folder.File(part.Name)
		for more := file != nil; more && ctx.Err() == nil; {
			err := file.DoIfOpen(func(db *sql.DB) (err error) {
				more, err = sqlite.ReleaseFreePages(db)
				return err
			})
			if err != nil {
				return fmt.Errorf("shrinking %s: %w", file.Path(), err)
			}
		}
	}
	return nil
}

func (h *history) save(state aging.State, durably bool) error {
	h.folder.Catalog.With(func(c *catalog.Contents) { c.History = state })
	if !durably {
		return nil
	}
	return h.folder.WithRoom(h.folder.Catalog.Save)
}

// announce stores its event once, since the id has only the store and the level.
func (h *history) announce(level aging.Level, state aging.State) error {
	site := *h.losses.site.Load()
	h.folder.Log.Warn("history has nearly filled its share of max_disk, so its oldest days get coarser", "gives_up", level.Loses())
	return h.events.Record(nil, []*sdk.Event{{
		Type: eventlog.TypeCoarsened,
		ID:   fmt.Sprintf("%s/%s/%s/%d", url.PathEscape(site), eventlog.TypeCoarsened, h.folder.Catalog.StoreID(), level),
		Site: site,
		Time: h.folder.Clock.Now(),
		Fields: map[string]sdk.Value{
			"level":       sdk.IntValue(int64(level)),
			"gives_up":    sdk.StringValue(level.Loses()),
			"bytes":       sdk.IntValue(state.Bytes),
			"share_bytes": sdk.IntValue(state.Share),
		},
	}})
}

// History returns the state of history, as the agent last measured it.
func (r *Reader) History() HistoryState {
	var state HistoryState
	r.files.WithCatalog(func(c *catalog.Contents) { state = c.History })
	return state
}
