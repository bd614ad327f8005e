package seglog

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// Reader reads the segments and files of a data folder, whether or not an agent is writing to it. It has
// connections of its own and takes no writer's lock. It sees only what is synced, and never yields what is
// damaged. It is not safe for concurrent use.
//
// When a reader from [Folder.NewReader] meets damage, it has the file repaired and continues. Any other reader skips
// damage, so its caller must check Damage before it treats a result as complete.
type Reader struct {
	Dir    datadir.Dir
	Damage DamageList

	folder    *Folder // nil outside the agent
	canRepair bool
	contents  *catalog.Contents // the catalog as last read from the disk, if there is no folder

	segments [catalog.SeriesCount]*Segment // of each series, the one that was read last
	files    map[*sqlite.Schema]*sql.DB
	// These are the folder's versions when the segments and the files were opened.
	segmentsVersion, filesVersion int64
}

// OpenReader opens a data folder from outside the agent.
func OpenReader(dir datadir.Dir) (*Reader, error) {
	r := &Reader{Dir: dir, Damage: DamageList{dir: dir}}
	r.Damage.watchFolder()
	_, err := dir.ReadID()
	if errors.Is(err, datadir.ErrNoID) {
		r.Damage.Add(datadir.IdentityFile, err)
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// NewReader returns a reader that has damage repaired when it meets any.
func (f *Folder) NewReader() *Reader {
	r := f.NewPassiveReader()
	r.canRepair = true
	return r
}

// NewPassiveReader returns a reader that repairs nothing. It is for
// the store's own work, which holds locks that a repair needs.
func (f *Folder) NewPassiveReader() *Reader {
	return &Reader{Dir: f.Dir, Damage: DamageList{dir: f.Dir}, folder: f}
}

// Folder returns the folder that the reader came from, or nil outside the agent.
func (r *Reader) Folder() *Folder { return r.folder }

// CanRepair reports whether the reader has damage repaired.
func (r *Reader) CanRepair() bool { return r.canRepair }

// Close releases the files that are open. The reader opens them again if it is used again.
func (r *Reader) Close() {
	r.closeSegments()
	r.closeFiles()
}

func (r *Reader) closeSegments() {
	for series := range catalog.SeriesCount {
		r.closeSegment(series)
	}
}

func (r *Reader) closeSegment(series catalog.Series) {
	if r.segments[series] != nil {
		r.segments[series].Close()
		r.segments[series] = nil
	}
}

// version returns the folder's version. Outside the agent it never changes.
func (r *Reader) version() int64 {
	if r.folder == nil {
		return 0
	}
	return r.folder.Version()
}

// WithCatalog calls use with the catalog, which it must not change.
// Outside the agent, that is as it was read after the last Refresh.
func (r *Reader) WithCatalog(use func(*catalog.Contents)) {
	if r.folder != nil {
		r.folder.Catalog.With(use)
		return
	}
	if r.contents == nil {
		r.contents = r.readCatalog()
	}
	use(r.contents)
}

func (r *Reader) readCatalog() *catalog.Contents {
	contents, err := catalog.Read(r.Dir)
	if err != nil {
		r.Damage.Add(datadir.CatalogFile, err)
	}
	if err := contents.AddUnlisted(r.Dir); err != nil {
		r.Damage.Add("", err)
	}
	return &contents
}

// Refresh makes a reader outside the agent read the catalog again.
func (r *Reader) Refresh() { r.contents = nil }

// Entries lists a series' segments as of now.
func (r *Reader) Entries(series catalog.Series) []catalog.Entry {
	r.Refresh()
	var entries []catalog.Entry
	r.WithCatalog(func(c *catalog.Contents) { entries = c.Entries(series) })
	return entries
}

func (r *Reader) entry(name catalog.Name) (entry catalog.Entry, ok bool) {
	r.WithCatalog(func(c *catalog.Contents) {
		if listed := c.Find(name); listed != nil {
			entry = *listed
			ok = true
		}
	})
	return entry, ok
}

// IsListed reports whether the catalog has a segment as of now.
func (r *Reader) IsListed(name catalog.Name) bool {
	r.Refresh()
	_, ok := r.entry(name)
	return ok
}

// ReadSegment calls read with a segment and what it should hold, unless the segment has been removed. If read
// meets damage, it is called again after the repair. A reader that cannot repair notes the damage and returns nil.
func (r *Reader) ReadSegment(name catalog.Name, read func(s *Segment, want catalog.Entry) error) error {
	err := r.tryReadSegment(name, read)
	if sqlite.IsDamage(err) {
		if !r.canRepair {
			r.Damage.Add(name.File(), err)
			return nil
		}
		err = r.folder.Hooks.Repair(name.File())
		if err == nil {
			err = r.tryReadSegment(name, read)
		}
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", r.Dir.Path(name.File()), err)
	}
	return nil
}

func (r *Reader) tryReadSegment(name catalog.Name, read func(*Segment, catalog.Entry) error) error {
	if version := r.version(); version != r.segmentsVersion {
		r.segmentsVersion = version
		r.closeSegments()
	}
	want, ok := r.entry(name)
	if !ok {
		return nil
	}

	segment, err := r.openSegment(name)
	if err == nil {
		err = read(segment, want)
	}
	if err == nil {
		return nil
	}
	r.closeSegment(name.Series)
	if errors.Is(err, fs.ErrNotExist) && !r.IsListed(name) { // Retention has just removed it.
		return nil
	}
	return err
}

func (r *Reader) openSegment(name catalog.Name) (*Segment, error) {
	if open := r.segments[name.Series]; open != nil && open.Name == name {
		return open, nil
	}
	r.closeSegment(name.Series)
	segment, err := OpenSegment(r.Dir, name)
	r.segments[name.Series] = segment
	return segment, err
}

// ReadFile calls use with one of the folder's databases. If the file is damaged, use is called again with the repaired
// file or, if the reader cannot repair, with an in-memory copy of the undamaged rows. ReadFile returns fs.ErrNotExist
// for a file that was never created.
func (r *Reader) ReadFile(schema *sqlite.Schema, use func(*sql.DB) error) error {
	if version := r.version(); version != r.filesVersion {
		r.filesVersion = version
		r.closeFiles()
	}
	db, err := r.openFile(schema)
	if err == nil {
		err = use(db)
		if !schema.ConfirmsDamage(db, err) {
			return err
		}
	}
	if !sqlite.IsDamage(err) || errors.Is(err, fs.ErrNotExist) && !r.shouldExist(schema) {
		return err
	}

	db, err = r.openDamagedFile(schema, err)
	if err != nil {
		return fmt.Errorf("reading %s: %w", r.Dir.Path(schema.File), err)
	}
	return use(db)
}

func (r *Reader) shouldExist(schema *sqlite.Schema) bool {
	listed := false
	r.WithCatalog(func(c *catalog.Contents) { listed = slices.Contains(c.Files, schema.File) })
	return listed || schema.Required
}

func (r *Reader) openFile(schema *sqlite.Schema) (*sql.DB, error) {
	if r.files == nil {
		r.files = map[*sqlite.Schema]*sql.DB{}
	}
	if db := r.files[schema]; db != nil {
		return db, nil
	}
	db, err := sqlite.OpenForReading(r.Dir.Path(schema.File))
	if err != nil {
		return nil, err
	}
	// The agent has checked its files already.
	if r.folder == nil && !schema.SelfChecking {
		if err := schema.QuickCheck(db); err != nil {
			db.Close()
			return nil, err
		}
	}
	r.files[schema] = db
	return db, nil
}

func (r *Reader) openDamagedFile(schema *sqlite.Schema, cause error) (*sql.DB, error) {
	r.closeFiles()
	if r.canRepair {
		if err := r.folder.Hooks.Repair(schema.File); err != nil {
			return nil, err
		}
		return r.openFile(schema)
	}

	r.Damage.Add(schema.File, cause)
	db, err := schema.SalvageInMemory(r.Dir.Path(schema.File))
	if err != nil {
		return nil, err
	}
	r.files[schema] = db
	return db, nil
}

func (r *Reader) closeFiles() {
	for _, db := range r.files {
		db.Close()
	}
	clear(r.files)
}
