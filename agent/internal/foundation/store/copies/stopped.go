package copies

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
)

// Folder is a stopped data folder as a source. It is safe for concurrent use.
type Folder struct {
	lock   datadir.Lock
	info   Info
	source *source
}

// OpenFolder opens a stopped data folder, or a copy in one, and changes nothing in it. No agent can start on the folder
// until it is closed.
func OpenFolder(path string, summaries Summaries) (*Folder, error) {
	f := &Folder{}
	if err := f.open(datadir.Dir(path), summaries); err != nil {
		f.lock.Release()
		return nil, err
	}
	return f, nil
}

func (f *Folder) open(dir datadir.Dir, summaries Summaries) error {
	if err := f.lock.AcquireUntouched(dir); err != nil {
		return err
	}
	own, err := Own(dir.Path())
	if err != nil {
		return err
	}
	v := view{files: files{dir: dir, untouched: true}, member: own.Member}
	if err := v.loadStopped(); err != nil {
		return err
	}

	f.info = infoOf(&v.contents, v.events)
	f.info.Store = own.Store
	f.info.Member = own.Member
	v.through = f.info.Through
	f.source = &source{summaries: summaries}
	f.source.view = func() view {
		clone := v
		clone.contents = v.contents.Clone()
		return clone
	}
	return nil
}

// loadStopped reads the catalog, and adds what a crash has kept out of it.
func (v *view) loadStopped() error {
	var err error
	v.contents, err = catalog.Read(v.dir)
	if err != nil {
		return v.explain(datadir.CatalogFile, err)
	}
	if err := v.contents.AddUnlisted(v.dir); err != nil {
		return err
	}
	for _, e := range v.contents.Entries(catalog.Readings) {
		if !e.Open {
			continue
		}
		err := v.read(e.File(), func(db *sql.DB) (err error) {
			e, err = readinglog.Extend(db, e)
			return err
		})
		if err != nil {
			return err
		}
		e.Open = e.ID == v.contents.Highest[catalog.Readings]
		*v.contents.Find(e.Name) = e
	}

	highWater, _ := catalog.ReadHighWater(v.dir) // Without mark.json, a lost tail goes unnoticed, as it does at a start.
	return v.read(eventlog.Schema.File, func(db *sql.DB) (err error) {
		v.events, err = eventlog.End(db)
		if err != nil {
			return err
		}
		return eventlog.CheckMissing(db, max(v.events, highWater.Events), v.contents.LostEvents)
	})
}

// Info describes the folder's store.
func (f *Folder) Info() Info { return f.info }

// Site returns the site of the devices that the folder's store had last, or "" if it has never had one.
func (f *Folder) Site() (site string, err error) {
	v := f.source.view()
	for _, e := range slices.Backward(v.contents.Entries(catalog.Readings)) {
		err := v.read(e.File(), func(db *sql.DB) (err error) {
			site, err = readinglog.SiteOf(db, e.Name)
			return err
		})
		if site != "" || err != nil {
			return site, err
		}
	}
	err = v.read(ledger.Schema.File, func(db *sql.DB) error {
		return db.QueryRow("SELECT coalesce((SELECT site FROM checked_devices ORDER BY id DESC LIMIT 1), '')").Scan(&site)
	})
	return site, err
}

// Answer answers a request for the folder's store.
func (f *Folder) Answer(ctx context.Context, request Request) (Piece, error) {
	if request.Store != f.info.Store {
		return Piece{}, fmt.Errorf("%w: %.80q", ErrNoCopy, request.Store)
	}
	if err := ctx.Err(); err != nil {
		return Piece{}, err
	}
	return f.source.answer(request)
}

// Close releases the folder.
func (f *Folder) Close() {
	f.source.snapshots.close()
	f.lock.Release()
}
