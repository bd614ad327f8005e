package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// File is one of the folder's databases other than a segment. It repairs itself:
// its whole rows go to a new file, and the damaged one is set aside.
type File struct {
	store  *Store
	schema *sqlite.Schema
	// opened, if set, is called with each new connection.
	opened func(*sql.DB) error

	mu     sync.Mutex
	db     *sql.DB // nil until it is needed
	closed bool
}

// OpenFile returns a database of the data folder, which is made if need be.
func (s *Store) OpenFile(schema *sqlite.Schema) (*File, error) {
	f := s.newFile(schema, nil)
	return f, f.Do(func(*sql.DB) error { return nil })
}

func (s *Store) newFile(schema *sqlite.Schema, opened func(*sql.DB) error) *File {
	f := &File{store: s, schema: schema, opened: opened}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[schema.File] = f
	return f
}

func (f *File) path() string { return f.store.folder.path(f.schema.File) }

// Do calls use, one caller at a time. If that fails for damage or a full disk, and
// there is a cure, it calls use again.
func (f *File) Do(use func(*sql.DB) error) error {
	return f.store.withRoom(func() error { return f.do(use) })
}

func (f *File) do(use func(*sql.DB) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return fmt.Errorf("%s: %w", f.path(), fs.ErrClosed)
	}
	err := f.connect()
	if err == nil {
		err = use(f.db)
		if !sqlite.IsDamage(err) || f.schema.Check(f.db, false) == nil {
			return err
		}
	}
	if sqlite.IsDamage(err) {
		err = f.repair(err)
	}
	if err != nil {
		return fmt.Errorf("opening %s: %w", f.path(), err)
	}
	return use(f.db)
}

// connect notices a deleted file too, to which SQLite would go on writing.
func (f *File) connect() error {
	_, err := os.Stat(f.path())
	if f.db != nil {
		return err
	}
	var known bool
	f.store.inCatalog(func(c *catalog) { known = slices.Contains(c.Files, f.schema.File) })
	if !known {
		err = f.schema.Create(f.path())
		if err == nil {
			err = f.store.changeCatalog(func(c *catalog) { c.Files = append(c.Files, f.schema.File) })
		}
	}
	if err != nil {
		return err
	}
	f.db, err = sqlite.OpenForWriting(f.path(), min(1<<20, f.store.limits.Load().MaxDisk/256))
	if err != nil {
		return err
	}
	err = f.schema.Check(f.db, true)
	if err == nil && f.opened != nil {
		err = f.opened(f.db)
	}
	if err != nil {
		f.disconnect()
		return err
	}
	f.store.repairs.Add(1) // a reader that opened it on a full disk would see no change
	return nil
}

func (f *File) disconnect() {
	if f.db != nil {
		f.db.Close()
		f.db = nil
	}
}

func (f *File) repair(cause error) error {
	f.disconnect()
	if err := f.store.take(); err != nil { // the whole folder may have been deleted
		return err
	}
	err := sqlite.Replace(f.path(), func(db *sql.DB) error { return f.schema.Salvage(db, f.path()) }, func() error {
		return f.store.lose(loss{
			Loss: Loss{
				File:   f.schema.File,
				Kept:   f.store.setAside(f.schema.File),
				Reason: describe(cause) + "; " + f.schema.Consequence,
			},
			Slots: noSlots,
		})
	})
	if err != nil {
		return err
	}
	f.store.repairs.Add(1)
	return f.connect()
}

// check repairs the file if any part of it is damaged. A new connection is
// needed to see that, since the old one has pages in memory.
func (f *File) check() error {
	f.mu.Lock()
	if f.db != nil {
		_, _ = f.db.Exec("PRAGMA wal_checkpoint(PASSIVE)") // its log may have been deleted
	}
	f.disconnect()
	f.mu.Unlock()
	return f.Do(func(db *sql.DB) error { return f.schema.Check(db, false) })
}

// Close closes the file for good.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.disconnect()
	f.closed = true
}

// Transact runs use in one transaction, by way of Do.
func (f *File) Transact(use func(*sql.Tx) error) error {
	return f.Do(func(db *sql.DB) error { return sqlite.Transact(db, use) })
}

// ReadFile calls use with one of the folder's databases. If that is damaged, it calls
// use again: with the file repaired or, in a reader with no store, with its whole rows.
// It returns fs.ErrNotExist for a file that was never made.
func (r *Reader) ReadFile(schema *sqlite.Schema, use func(*sql.DB) error) error {
	if r.stale(&r.filesAsOf) {
		r.closeFiles()
	}
	db, err := r.file(schema)
	if err == nil {
		err = use(db)
		if !sqlite.IsDamage(err) || schema.Check(db, false) == nil {
			return err
		}
	}
	var known bool
	r.inCatalog(func(c *catalog) { known = slices.Contains(c.Files, schema.File) })
	if !sqlite.IsDamage(err) || errors.Is(err, fs.ErrNotExist) && !known && !slices.Contains(ownSchemas, schema) {
		return err
	}
	r.closeFiles()
	if r.mends() {
		err = r.store.mend(schema.File)
		if err == nil {
			db, err = r.file(schema)
		}
	} else {
		r.skip(schema.File, err)
		db, err = schema.InMemory(r.folder.path(schema.File))
		if err == nil {
			r.files[schema] = db
		}
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", r.folder.path(schema.File), err)
	}
	return use(db)
}

func (r *Reader) file(schema *sqlite.Schema) (db *sql.DB, err error) {
	if r.files == nil {
		r.files = map[*sqlite.Schema]*sql.DB{}
	}
	db = r.files[schema]
	if db != nil {
		return db, nil
	}
	db, err = sqlite.OpenForReading(r.folder.path(schema.File))
	if err != nil {
		return nil, err
	}
	// A store has checked its files, and the ledger shows a missing row by itself.
	if r.store == nil && schema != ledgerSchema {
		if err := schema.Check(db, true); err != nil {
			db.Close()
			return nil, err
		}
	}
	r.files[schema] = db
	return db, nil
}
