package copies

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
)

var (
	errWrongPiece  = errors.New("the piece does not answer the request")
	errBadSnapshot = errors.New("the rows that the source has sent do not fit together")
)

// draft is a copy that is being seeded. It gets a copy's name only when it is whole. A crash loses it.
type draft struct {
	replica *replica
	seed    seedRequest
	schemas []*sqlite.Schema
	// listed is the source's segments of readings at the time of the snapshot, and highest is the highest id among them
	// or among those that it had removed.
	listed  []catalog.Entry
	highest int64
}

// newDraft makes a folder for the rows of a snapshot.
func newDraft(dir datadir.Dir, id string, head *snapshotHead, summaries Summaries) (*draft, error) {
	if _, ok := head.Files[ledger.Schema.File]; !ok || head.Catalog.Copy == nil {
		return nil, errWrongPiece
	}
	d := &draft{
		replica: newReplica(dir, id, summaries),
		seed:    seedRequest{Stage: stageTables, Snapshot: head.ID, Needs: head.Needs},
		schemas: []*sqlite.Schema{ledger.Schema, summaries.Schema},
		listed:  head.Catalog.Entries(catalog.Readings),
		highest: head.Catalog.Highest[catalog.Readings],
	}
	if err := os.RemoveAll(dir.Path()); err != nil {
		return nil, err
	}
	if err := createFolder(dir, draftCatalog(id, &head.Catalog, summaries)); err != nil {
		return nil, err
	}

	for _, schema := range d.schemas {
		var err error
		if file, ok := head.Files[schema.File]; ok {
			err = schema.CreateEmpty(dir.Path(schema.File), file.Version, file.Tables)
		} else {
			err = schema.Create(dir.Path(schema.File))
		}
		if err != nil {
			return nil, err
		}
	}
	return d, nil
}

// draftCatalog returns the catalog of a copy that has no records yet.
func draftCatalog(id string, source *catalog.Contents, summaries Summaries) *catalog.Contents {
	c := &catalog.Contents{
		// If an agent is ever started on the copy, it must not trust the marks that outputs keep of the store.
		ID:           datadir.NewID(),
		Files:        []string{ledger.Schema.File, eventlog.Schema.File, outputdb.Schema.File, summaries.Schema.File},
		Expired:      source.Expired,
		Unsummarized: source.Unsummarized,
		Copy:         &catalog.Copy{Store: id, RevisedAt: source.Copy.RevisedAt, TrimmedTo: source.Copy.TrimmedTo},
	}
	notesOf(source, source.Copy.Member).applyTo(c)
	return c
}

func (d *draft) request() Request {
	request := Request{Store: d.replica.id}
	if d.seed.Stage == stageRecords {
		request = d.replica.request()
	}
	request.Seed = d.seed
	return request
}

// addRows adds a part of the snapshot. After the last one, it checks that no row is missing.
func (d *draft) addRows(part *tablePart) error {
	if part == nil {
		return errWrongPiece
	}
	i := slices.IndexFunc(d.schemas, func(s *sqlite.Schema) bool { return s.File == part.File })
	if i < 0 {
		return errWrongPiece
	}
	schema := d.schemas[i]
	err := d.write(schema, func(db *sql.DB) error {
		return sqlite.Transact(db, func(tx *sql.Tx) error { return schema.InsertRows(tx, part.Table, part.Rows) })
	})
	if err != nil {
		return err
	}
	d.seed.Part++
	if !part.Last {
		return nil
	}

	for _, schema := range d.schemas {
		err := d.write(schema, schema.Check)
		if sqlite.IsDamage(err) {
			return fmt.Errorf("%w: %w", errBadSnapshot, err)
		}
		if err != nil {
			return err
		}
	}
	d.seed.Stage = stageRecords
	return d.replica.with(func() error {
		if d.replica.summarized == (catalog.Position{}) { // The source has yet to make its summaries, or to renew them.
			d.replica.contents.NoteUnsummarized(d.replica.summarized)
		}
		return d.replica.saveCatalog()
	})
}

// write calls use with one of the draft's databases. Closing the database syncs it.
func (d *draft) write(schema *sqlite.Schema, use func(*sql.DB) error) error {
	path := d.replica.dir.Path(schema.File)
	db, err := sqlite.OpenForWriting(path, walBytes)
	if err == nil {
		defer db.Close()
		err = use(db)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// bridgeGap is the [gapRule] of a draft. It can do without the segments that the snapshot has no need of, and without
// those that were gone before the snapshot.
func (d *draft) bridgeGap(r *replica, next int64) error {
	first := r.contents.Highest[catalog.Readings] + 1
	if r.segment != nil { // The source has removed it while it was being copied.
		first--
	}
	if next-1 > d.highest {
		return errGap
	}
	skipped := slices.DeleteFunc(slices.Clone(d.listed), func(e catalog.Entry) bool { return e.ID < first || e.ID >= next })
	if slices.ContainsFunc(skipped, func(e catalog.Entry) bool { return e.ID >= d.seed.Needs }) {
		return errGap
	}

	if r.segment != nil {
		partial := r.segment.Entry
		r.segment.Close()
		r.segment = nil
		r.contents.Remove(partial.Name)
		if err := sqlite.Remove(r.dir.Path(partial.File())); err != nil {
			return err
		}
	}
	for _, e := range skipped {
		expire(r, e)
	}
	return nil
}

// checkComplete returns errGap if the draft ends before the snapshot does.
func (d *draft) checkComplete() error {
	if len(d.listed) > 0 && d.replica.info().End.Before(d.listed[len(d.listed)-1].End()) {
		return errGap
	}
	return nil
}

// discard deletes the draft.
func (d *draft) discard() {
	d.replica.mu.Lock()
	d.replica.closed = true
	d.replica.closeFiles()
	d.replica.mu.Unlock()
	_ = os.RemoveAll(d.replica.dir.Path()) // The next seed or the next start tries again.
}
