package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// Verdict is what Verify has found.
type Verdict struct {
	Segments int      `json:"segments"`
	Records  int64    `json:"records"` // in the segments that are whole
	Damage   []Damage `json:"damage"`
}

// Verify reads every row of the segments and of the databases, of which others names those
// that are not the store's own. It repairs nothing, and leaves word of damage for the agent.
func Verify(dir string, others ...*sqlite.Schema) (v Verdict, err error) {
	r, err := OpenReader(dir)
	if err != nil {
		return v, err
	}
	defer r.Close()
	m, err := r.folder.mark()
	if err != nil {
		r.skip(markFile, err)
	}
	for _, schema := range slices.Concat(ownSchemas, others) {
		err := r.ReadFile(schema, func(db *sql.DB) error { return schema.Check(db, false) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return v, err
		}
	}
	if err := r.ReadFile(eventsSchema, func(db *sql.DB) error {
		var lost int64
		r.inCatalog(func(c *catalog) { lost = c.LostEvents })
		missing, err := missingEvents(db, m.Events)
		if missing > lost {
			r.skip(eventsSchema.File, errMissing)
		}
		return err
	}); err != nil {
		return v, err
	}
	for _, e := range slices.Concat(r.entries(Readings), r.entries(Blocks)) {
		if err := r.inSegment(e.name, func(s *segment, want entry) error {
			found, err := s.check(want)
			if err == nil {
				v.Records += found.Count
			}
			return err
		}); err != nil {
			return v, err
		}
		v.Segments++
	}
	v.Damage = append([]Damage{}, r.skipped...)
	return v, nil
}

// Backup copies a store to a new folder, as a crash would have left it, though an agent
// is writing. It copies a damaged file as it is.
func Backup(dir, to string, others ...*sqlite.Schema) error {
	r, err := OpenReader(dir)
	if err != nil {
		return err
	}
	defer r.Close()
	to = filepath.Clean(to)
	if files, err := os.ReadDir(to); len(files) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", to, fs.ErrExist)
	}
	// The copy gets its name when it is whole.
	draft, err := os.MkdirTemp(filepath.Dir(to), filepath.Base(to)+".partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := r.copyTo(folder(draft), slices.Concat(others, ownSchemas)); err != nil {
		return err
	}
	if err := os.Remove(to); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(draft, to); err != nil {
		return err
	}
	return sqlite.SyncFolder(filepath.Dir(to))
}

// copyTo copies what holds positions before what they point into, so that none is ahead of its records.
func (r *Reader) copyTo(to folder, schemas []*sqlite.Schema) error {
	for _, dir := range []string{readingsDir, streamsDir} {
		if err := os.Mkdir(to.path(dir), 0o700); err != nil {
			return err
		}
	}
	m, _ := r.folder.mark() // without it, the copy's is merely behind
	corrections := r.listedCorrections()
	for _, schema := range schemas {
		if err := r.copyFile(to, schema.File); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// The catalog is read once, or the copy's could list a segment that was begun meanwhile and is not copied.
	var c catalog
	r.catalog = nil
	r.inCatalog(func(listed *catalog) { c = *listed })
	c.Corrections = corrections // one that was made meanwhile is not in the copy, and is not lost
	segments := c.Segments
	c.Segments = slices.Clone(segments)
	for _, e := range segments {
		err := r.copyFile(to, e.file())
		if errors.Is(err, fs.ErrNotExist) {
			r.catalog = nil
			if _, listed := r.entry(e.name); !listed { // retention is at work
				c.expire(e)
			}
		} else if err != nil {
			return err
		} else if copied := c.find(e.name); copied != nil && !slices.ContainsFunc(r.skipped, func(d Damage) bool { return d.File == e.file() }) {
			copied.Bytes = fileSize(to.segment(e.name))
		}
	}
	// The copy goes on with other records at the same positions, so the marks that outputs keep must not fit it.
	c.ID = newID()
	return errors.Join(writeWhole(to.path(catalogFile), encodeState(c)), writeWhole(to.path(markFile), mark{Events: m.Events}.encode()), to.writeIdentity(c.ID))
}

func (r *Reader) copyFile(to folder, file string) error {
	err := sqlite.Copy(r.folder.path(file), to.path(file))
	if !sqlite.IsDamage(err) || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	r.skip(file, err)
	for _, name := range []string{file, file + "-wal"} {
		bytes, err := os.ReadFile(r.folder.path(name))
		if err == nil {
			err = writeWhole(to.path(name), bytes)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
