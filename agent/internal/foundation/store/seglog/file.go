package seglog

import (
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// A File's write-ahead log is emptied at maxFileWALBytes, or at max_disk divided by fileWALDivisor if that is less.
const (
	maxFileWALBytes = 1 << 20
	fileWALDivisor  = 256
)

// File is one of the folder's databases other than a segment. It repairs itself: its undamaged rows are copied to a new
// file, and the damaged file is set aside. It is safe for concurrent use.
type File struct {
	folder *Folder
	schema *sqlite.Schema
	// onConnect, if set, is called with each new connection.
	onConnect func(*sql.DB) error

	mu     sync.Mutex
	db     *sql.DB // nil until it is needed
	closed bool
}

// NewFile returns a database of the folder, which is opened or made at its first use.
// onConnect may be nil. It is called with each new connection, and so after each repair.
func (f *Folder) NewFile(schema *sqlite.Schema, onConnect func(*sql.DB) error) *File {
	file := &File{folder: f, schema: schema, onConnect: onConnect}
	f.files.Store(schema.File, file)
	return file
}

// File returns the database with this name, or nil if NewFile has not been called for it.
func (f *Folder) File(name string) *File {
	file, ok := f.files.Load(name)
	if !ok {
		return nil
	}
	return file.(*File) // Only NewFile adds to the map.
}

// Path returns the file's path.
func (f *File) Path() string { return f.folder.Dir.Path(f.schema.File) }

// Do calls use, one caller at a time. If that fails because of damage or a full
// disk, and Do can repair the file or make room, it calls use again.
func (f *File) Do(use func(*sql.DB) error) error {
	return f.folder.WithRoom(func() error { return f.doAndRepair(use) })
}

// Transact runs use in one transaction, by way of Do.
func (f *File) Transact(use func(*sql.Tx) error) error {
	return f.Do(func(db *sql.DB) error { return sqlite.Transact(db, use) })
}

// DoIfOpen calls use once, and neither opens nor repairs the file. It writes nothing, so it is safe while making room.
func (f *File) DoIfOpen(use func(*sql.DB) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.db == nil {
		return fmt.Errorf("%s: %w", f.Path(), fs.ErrClosed)
	}
	return use(f.db)
}

func (f *File) doAndRepair(use func(*sql.DB) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return fmt.Errorf("%s: %w", f.Path(), fs.ErrClosed)
	}

	err := f.connect()
	if err == nil {
		err = use(f.db)
		if !f.schema.ConfirmsDamage(f.db, err) {
			return err
		}
	}
	if sqlite.IsDamage(err) {
		err = f.repair(err)
	}
	if err != nil {
		return fmt.Errorf("opening %s: %w", f.Path(), err)
	}
	return use(f.db)
}

// connect opens the file unless it is open. It notices a deleted file too, to which SQLite would go on writing.
func (f *File) connect() error {
	if f.db != nil {
		_, err := os.Stat(f.Path())
		return err
	}
	if err := f.createIfNew(); err != nil {
		return err
	}

	walBytes := min(maxFileWALBytes, f.folder.Quota.Limits().MaxDisk/fileWALDivisor)
	db, err := sqlite.OpenForWriting(f.Path(), walBytes)
	if err != nil {
		return err
	}
	if err := f.initConnection(db); err != nil {
		db.Close()
		return err
	}
	f.db = db
	f.folder.version.Add(1) // Make readers reopen the file. One that opened it on a full disk would not see changes.
	return nil
}

// createIfNew makes the file unless the catalog lists it. A listed file that is missing is damage.
func (f *File) createIfNew() error {
	listed := false
	f.folder.Catalog.With(func(c *catalog.Contents) { listed = slices.Contains(c.Files, f.schema.File) })
	if listed {
		_, err := os.Stat(f.Path())
		return err
	}
	if err := f.schema.Create(f.Path()); err != nil {
		return err
	}
	return f.folder.Catalog.Update(func(c *catalog.Contents) { c.Files = append(c.Files, f.schema.File) })
}

func (f *File) initConnection(db *sql.DB) error {
	if err := f.schema.QuickCheck(db); err != nil {
		return err
	}
	if f.onConnect == nil {
		return nil
	}
	return f.onConnect(db)
}

func (f *File) disconnect() {
	if f.db != nil {
		f.db.Close()
		f.db = nil
	}
}

func (f *File) repair(cause error) error {
	f.disconnect()
	if err := f.folder.Lock(); err != nil { // The whole folder may have been deleted.
		return err
	}

	salvage := func(db *sql.DB) error { return f.schema.Salvage(db, f.Path()) }
	if err := sqlite.Replace(f.Path(), salvage, func() error { return f.saveLoss(cause) }); err != nil {
		return err
	}
	f.folder.version.Add(1)
	return f.connect()
}

func (f *File) saveLoss(cause error) error {
	kept := f.folder.Dir.SetAside(f.schema.File, f.folder.Clock.Now())
	return f.folder.Losses.Save(catalog.NewLossEntry(catalog.Loss{
		File:   f.schema.File,
		Kept:   kept,
		Reason: datadir.DescribeDamage(cause) + "; " + f.schema.Consequence,
	}))
}

// CheckAndRepair reads the whole file, and repairs it if any part is damaged.
func (f *File) CheckAndRepair() error {
	// Only a new connection can see the damage, since the old one has pages in memory.
	f.mu.Lock()
	if f.db != nil {
		_ = sqlite.Checkpoint(f.db) // Its write-ahead log may have been deleted.
	}
	f.disconnect()
	f.mu.Unlock()

	return f.Do(f.schema.Check)
}

// Close closes the file for good.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.disconnect()
	f.closed = true
}

// UsedBytes returns the size of the file's pages that are in use.
func (f *File) UsedBytes() (bytes int64, err error) {
	err = f.Do(func(db *sql.DB) (err error) {
		bytes, err = sqlite.UsedBytes(db)
		return err
	})
	return bytes, err
}
