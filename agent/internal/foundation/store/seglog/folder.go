// Package seglog is a log that is made of SQLite files, called segments. It knows nothing of the records
// in them. It starts and ends segments ([Writer]), reads them ([Reader]), removes them ([Trimmer]) and
// repairs them ([Repairer]), and keeps the catalog in step. A [File] is a database that is not split
// into segments, and that has the same protection from damage and from a full disk.
//
// Start with [Folder], which ties these together. The comment of package store gives the order of the locks.
package seglog

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// maxFreeBytesWhenFull is the free space above which a "disk full" error must have another cause, such as a quota.
const maxFreeBytesWhenFull = 2 * MaxSegmentBytes

// Hooks is the work that needs more than one part of the store. The store sets them all before the folder is used.
type Hooks struct {
	// Backlogs returns what the outputs have yet to take.
	Backlogs func() ([]Backlog, error)
	// MakeRoom frees some space on a full disk, and reports whether it could.
	MakeRoom func() bool
	// KeepDiskFree removes what nobody needs while the disk's free space is low.
	KeepDiskFree func()
	// RestoreBallast takes back the spare space that MakeRoom has given up, if the disk has room for it.
	RestoreBallast func()
	// Repair checks a file in full, and repairs it if it is damaged.
	Repair func(file string) error
	// StartRepairs begins, in the background, to repair the files under suspicion and to report losses.
	StartRepairs func()
	// ReleaseIdle frees the memory that is kept for queries, if there has been none of late.
	ReleaseIdle func()
}

// Folder is a data folder that is open for writing. It holds what the logs and files in it share.
type Folder struct {
	Dir   datadir.Dir
	Clock clock.Clock
	Log   *slog.Logger
	Hooks Hooks

	Catalog  *catalog.Catalog
	Quota    *Quota
	Holds    *Holds
	Losses   *Losses
	Trimmer  *Trimmer
	Repairer *Repairer

	lock    datadir.Lock
	writers [catalog.SeriesCount]*Writer
	files   sync.Map // of *File, by name
	failing sync.Map // the names of the tasks whose failure has been logged
	// version rises whenever a file is replaced or removed, so that readers open theirs again.
	version atomic.Int64
	// copies is nil unless the copies of other members' stores are open.
	copies atomic.Pointer[Copies]
	// swapMu is held while a segment's file is removed, or swapped for a compacted one.
	swapMu      sync.Mutex
	scratchFile atomic.Pointer[string]
}

// Copies is what the store needs of the copies of other members' stores, with which it shares max_disk.
type Copies struct {
	// Trim frees some of their space, and reports whether it could. full says that the disk refuses writes.
	Trim func(full bool) bool
	// Removable returns the bytes that Trim could free.
	Removable func() int64
	// History returns the parts of their history.
	History func(ledgerRules func() (ledger.Rules, error)) []aging.Entry
}

// NewFolder touches nothing on the disk.
func NewFolder(dir datadir.Dir, limits Limits, clock clock.Clock, log *slog.Logger) *Folder {
	f := &Folder{Dir: dir, Clock: clock, Log: log, Quota: newQuota(limits)}
	f.Catalog = catalog.New(dir, clock, f.Quota.maxAgeStep)
	f.Holds = newHolds(f)
	f.Losses = &Losses{folder: f}
	f.Trimmer = &Trimmer{folder: f, RemoveFile: sqlite.Remove}
	f.Repairer = &Repairer{folder: f}
	for series := range catalog.SeriesCount {
		f.writers[series] = &Writer{folder: f, series: series}
	}
	return f
}

// Lock creates the folder and locks it. A later call recreates and relocks whatever has been deleted since.
func (f *Folder) Lock() error { return f.lock.Acquire(f.Dir) }

// Close closes every file and gives up the folder. It saves nothing.
func (f *Folder) Close() {
	for _, w := range f.writers {
		if w.segment != nil {
			w.segment.Close()
		}
	}
	for _, file := range f.files.Range {
		file.(*File).Close()
	}
	f.lock.Release()
}

// Writer returns the one writer of a series' segments.
func (f *Folder) Writer(series catalog.Series) *Writer { return f.writers[series] }

// Version returns a number that rises whenever a file is replaced or removed.
func (f *Folder) Version() int64 { return f.version.Load() }

// SetCopies sets what [Folder.Copies] returns.
func (f *Folder) SetCopies(copies *Copies) { f.copies.Store(copies) }

// Copies returns nil unless the copies of other members' stores are open.
func (f *Folder) Copies() *Copies { return f.copies.Load() }

// TrimCopies calls the Trim of the [Copies], if they are open.
func (f *Folder) TrimCopies(full bool) bool {
	copies := f.Copies()
	return copies != nil && copies.Trim(full)
}

// WithRoom calls write, and again for as long as the disk is full and there is space to free.
func (f *Folder) WithRoom(write func() error) error {
	for {
		err := write()
		if !sqlite.IsFull(err) || datadir.FreeSpace(f.Dir.Path()) > maxFreeBytesWhenFull {
			return err
		}
		if !f.Hooks.MakeRoom() {
			return err
		}
	}
}

// Report takes the result of a task that will be tried again, and logs when it begins to fail.
// The task's name completes the sentence "the store cannot …".
func (f *Folder) Report(task string, err error) {
	if errors.Is(err, context.Canceled) { // The store is closing.
		return
	}
	if err == nil {
		f.failing.Delete(task)
		return
	}
	_, logged := f.failing.LoadOrStore(task, true)
	if !logged {
		f.Log.Error("the store cannot "+task, "error", err)
	}
}

// ReportCatalogSave is Report for a save of the catalog. The next save makes up for one that fails.
func (f *Folder) ReportCatalogSave(err error) { f.Report("save its catalog", err) }
