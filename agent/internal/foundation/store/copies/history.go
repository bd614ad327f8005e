package copies

import (
	"database/sql"
	"errors"
	"path"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// history returns the parts of the whole copies' history, which shares the room of the member's own.
func (s *Set) history(ledgerRules func() (ledger.Rules, error)) []aging.Entry {
	var parts []aging.Entry
	for _, e := range s.sorted() {
		whole := e.whole.Load()
		if whole == nil || whole.isUnusable() {
			continue
		}
		events := historyFile{entry: e, name: eventlog.Schema.File}
		backlogs := func() ([]seglog.Backlog, error) { return backlogsOf(whole.replica) }
		parts = append(parts, events.part(eventlog.History{Do: events.do, Backlogs: backlogs}))

		if r := whole.replica; r.summaries.History != nil {
			summaries := historyFile{entry: e, name: r.summaries.Schema.File}
			parts = append(parts, summaries.part(r.summaries.History(r.dir.Path(), summaries.do)))
		}
		slots := historyFile{entry: e, name: ledger.Schema.File}
		segments := func() []catalog.Entry { return segmentsOf(whole.replica) }
		parts = append(parts, slots.part(readinglog.LedgerHistoryOfCopy(slots.do, segments, ledgerRules)))
	}
	return parts
}

// historyFile is a database with a part of a copy's history.
type historyFile struct {
	entry *entry
	name  string
}

func (f historyFile) part(part aging.Part) aging.Entry {
	return aging.Entry{Part: part, Name: path.Join(datadir.CopiesDir, f.entry.id, f.name), OfCopy: true}
}

// do calls use with the database, between two updates of the copy, and then gives back the pages that are free.
// It does nothing if the copy has been removed meanwhile.
func (f historyFile) do(use func(*sql.DB) error) error {
	err := f.entry.use(func(whole *wholeCopy) error {
		r := whole.replica
		r.updateMu.Lock()
		defer r.updateMu.Unlock()
		db, err := sqlite.OpenForWriting(r.dir.Path(f.name), walBytes)
		if err != nil {
			return r.explainWrite(f.name, err)
		}
		defer db.Close()
		// The events are appended under the replica's lock, on another connection.
		if f.name == eventlog.Schema.File {
			r.mu.Lock()
			defer r.mu.Unlock()
		}
		if err := use(db); err != nil {
			return err
		}
		_, err = sqlite.ReleaseFreePages(db)
		return err
	})
	if errors.Is(err, ErrNoCopy) {
		return nil
	}
	if sqlite.IsDamage(err) {
		datadir.Dir(f.entry.path).Suspect(f.name)
	}
	return err
}

func backlogsOf(r *replica) ([]seglog.Backlog, error) {
	var backlogs []seglog.Backlog
	err := r.with(func() error {
		backlogs = slices.Clone(r.backlogs)
		return nil
	})
	return backlogs, err
}

// segmentsOf returns a replica's segments of readings.
func segmentsOf(r *replica) []catalog.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.contents.Entries(catalog.Readings))
}
