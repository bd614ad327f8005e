package copies

import (
	"database/sql"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// walBytes is the size at which the write-ahead log of a database other than a segment is emptied.
const walBytes = 1 << 20

// replica is the folder of a copy or of a draft, open for writing. It is safe for concurrent use.
//
// Rows are appended to the open segment without a sync. Whatever relies on them being durable (the catalog, the ledger
// and the summaries) syncs them first, so a power cut only makes the copy shorter.
type replica struct {
	files
	id        string
	summaries Summaries

	// updateMu guards what follows, up to mu.
	updateMu sync.Mutex
	updated  time.Time // when the summaries were last brought up to date
	devices  int       // in the ledger

	mu sync.Mutex
	// loaded is false while memory may disagree with the disk, as after a write has failed.
	loaded, closed bool
	contents       catalog.Contents
	segment        *readinglog.SegmentCopy // nil if the last one is closed
	eventsDB       *sql.DB
	outputsDB      *sql.DB

	lastBatch            batchSum
	events, eventSum     int64
	notesSum, cursorsSum int64
	// inLedger and summarized are the positions up to which those files are saved.
	inLedger, summarized catalog.Position
	revised              revisions
	// backlogs is what the store's outputs lack, by the copy's cursors.
	backlogs []seglog.Backlog
}

func newReplica(dir datadir.Dir, id string, summaries Summaries) *replica {
	r := &replica{files: files{dir: dir}, id: id, summaries: summaries}
	r.contents.Copy = &catalog.Copy{Store: id}
	return r
}

// with calls use under the lock. If that fails, the next call starts from what is on disk.
func (r *replica) with(use func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return errClosed
	}
	var err error
	if !r.loaded {
		err = r.load()
	}
	if err == nil {
		err = use()
	}
	r.loaded = err == nil
	return err
}

// ensureLoaded loads the folder unless it is loaded.
func (r *replica) ensureLoaded() error { return r.with(func() error { return nil }) }

// load reads the folder as a crash or a power cut may have left it.
func (r *replica) load() error {
	r.closeFiles()
	if err := r.dir.RaiseFormat(); err != nil {
		return r.explainWrite(datadir.IdentityFile, err)
	}
	var contents catalog.Contents
	if err := datadir.ReadJSON(r.dir.Path(datadir.CatalogFile), &contents); err != nil {
		return r.explain(datadir.CatalogFile, err)
	}
	if contents.Copy == nil {
		return r.explain(datadir.CatalogFile, errors.New("it is not that of a copy"))
	}
	r.contents = contents
	renamed := contents.Copy.Store != r.id
	r.contents.Copy.Store = r.id
	r.lastBatch = batchSum{}
	r.notesSum = notesOf(&r.contents, r.contents.Copy.Member).sum()
	r.revised = revisions{}
	_ = r.read(outputdb.Schema.File, func(db *sql.DB) error { // Damage leaves a note, and need not stop the copy.
		cursors, err := outputdb.PackCursors(db)
		r.cursorsSum = codec.Checksum(cursors)
		if err != nil {
			return err
		}
		r.backlogs, err = outputdb.BacklogsOfCopy(db)
		return err
	})
	noteLackingBacklog(r)

	if err := r.loadPositions(); err != nil {
		return err
	}
	expired, err := r.removeLeftovers()
	if err != nil {
		return err
	}
	if err := r.loadEnds(); err != nil {
		return err
	}
	for _, e := range r.contents.Segments {
		if e.Revision > 1 {
			r.revised.add(e.Span, e.End(), r.summarized)
		}
	}
	if renamed || expired {
		return r.saveCatalog()
	}
	r.writeHighWater()
	return nil
}

func (r *replica) loadPositions() error {
	err := r.read(ledger.Schema.File, func(db *sql.DB) (err error) {
		r.inLedger, err = readinglog.LedgerPosition(db)
		return err
	})
	if err != nil {
		return err
	}
	return r.read(r.summaries.Schema.File, func(db *sql.DB) (err error) {
		r.summarized, err = r.summaries.Position(db)
		return err
	})
}

// removeLeftovers completes or undoes a change of the segments that was interrupted. It reports whether it has taken
// any off the catalog.
func (r *replica) removeLeftovers() (expired bool, err error) {
	r.dir.RemoveDrafts()
	ids, err := r.dir.SegmentIDs(datadir.ReadingsDir)
	if err != nil {
		return false, err
	}
	for _, id := range ids {
		if r.contents.Find(readingsName(id)) != nil {
			continue
		}
		if err := sqlite.Remove(r.dir.Path(readingsName(id).File())); err != nil {
			return false, err
		}
	}
	for _, e := range r.contents.Entries(catalog.Readings) {
		if !slices.Contains(ids, e.ID) && r.canRemove(e) {
			expire(r, e)
			expired = true
		}
	}
	return expired, nil
}

// loadEnds finds where the readings and the events end.
func (r *replica) loadEnds() (err error) {
	if last := r.contents.Find(readingsName(r.contents.Highest[catalog.Readings])); last != nil && last.Open {
		r.segment, err = readinglog.OpenSegmentCopy(r.dir, *last)
		if err != nil {
			return r.explain(last.File(), err)
		}
		*last = r.segment.Entry
	}
	// After a power cut, mark.json can tell of rows that are gone. Its time then does not hold either.
	highWater, _ := catalog.ReadHighWater(r.dir)
	isGone := func(e catalog.Entry) bool { return endOf(&r.contents).Before(e.End()) }
	if !slices.ContainsFunc(highWater.Open, isGone) {
		r.contents.Copy.Through = later(r.contents.Copy.Through, highWater.Through)
	}

	err = r.read(eventlog.Schema.File, func(db *sql.DB) (err error) {
		r.events, err = eventlog.End(db)
		if err != nil || r.events >= highWater.Events {
			return err
		}
		return eventlog.CheckMissing(db, highWater.Events, r.contents.LostEvents)
	})
	if err != nil {
		return err
	}
	v := view{files: r.files, contents: r.contents, events: r.events}
	t, err := v.tip()
	r.lastBatch = t.LastBatch
	r.eventSum = t.EventSum
	return err
}

// saveCatalog makes the records durable, and then the catalog that lists them.
func (r *replica) saveCatalog() error {
	if err := r.syncSegment(); err != nil {
		return err
	}
	// The old mark could have a later time than the catalog, if the source's clock has been set back.
	r.writeHighWater()
	return datadir.WriteAtomically(r.dir.Path(datadir.CatalogFile), datadir.EncodeJSON(r.contents))
}

func (r *replica) syncSegment() error {
	if r.segment == nil {
		return nil
	}
	return r.segment.Sync()
}

// writeHighWater tells readers how far the copy reaches. If a power cut makes that untrue, they report damage.
func (r *replica) writeHighWater() {
	highWater := catalog.HighWater{Events: r.events, Through: r.contents.Copy.Through}
	if r.segment != nil {
		highWater.Open = []catalog.Entry{r.segment.Entry}
	}
	highWater.Overwrite(r.dir)
}

// view returns the copy as it is now.
func (r *replica) view() view {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.contents.Clone()
	return view{files: r.files, contents: c, member: c.Copy.Member, events: r.events, through: c.Copy.Through}
}

func (r *replica) info() Info {
	r.mu.Lock()
	defer r.mu.Unlock()
	return infoOf(&r.contents, r.events)
}

// request returns the request for what follows the copy's end.
func (r *replica) request() Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := listedTip(&r.contents)
	t.LastBatch = r.lastBatch
	t.Events = r.events
	t.EventSum = r.eventSum
	if r.segment != nil {
		t.Devices = r.segment.Devices
	}
	return Request{
		Store:           r.id,
		Tip:             t,
		NotesSum:        r.notesSum,
		CursorsSum:      r.cursorsSum,
		Through:         r.contents.Copy.Through.UnixNano(),
		WantsSummarized: r.contents.Copy.RevisedAt != catalog.Position{},
	}
}

// close makes all that the copy has durable, and closes it for good.
func (r *replica) close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var err error
	if r.loaded && !r.closed {
		err = r.saveCatalog()
	}
	r.closed = true
	r.closeFiles()
	return err
}

func (r *replica) closeFiles() {
	if r.segment != nil {
		r.segment.Close()
	}
	for _, db := range []*sql.DB{r.eventsDB, r.outputsDB} {
		if db != nil {
			db.Close()
		}
	}
	r.segment = nil
	r.eventsDB = nil
	r.outputsDB = nil
}

// createFolder makes the folder of an empty copy, but for its ledger and summaries.
func createFolder(dir datadir.Dir, contents *catalog.Contents) error {
	for _, subfolder := range []string{datadir.ReadingsDir, datadir.SuspectsDir} {
		if err := os.MkdirAll(dir.Path(subfolder), datadir.DirMode); err != nil {
			return err
		}
	}
	for _, schema := range []*sqlite.Schema{eventlog.Schema, outputdb.Schema} {
		if err := schema.Create(dir.Path(schema.File)); err != nil {
			return err
		}
	}
	if err := datadir.WriteAtomically(dir.Path(datadir.CatalogFile), datadir.EncodeJSON(contents)); err != nil {
		return err
	}
	return dir.WriteID(contents.ID)
}
