package store

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/blocklog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// repairs hands each damaged file to the part that can repair it, and owns the goroutine that does so in the background.
type repairs struct {
	folder   *seglog.Folder
	readings *readinglog.Writer
	blocks   *blocklog.Writer
	losses   *lossReporter

	// ctx ends when the store begins to close.
	ctx    context.Context
	cancel context.CancelFunc
	task   sync.WaitGroup

	mu      sync.Mutex // keeps a task from starting while stop waits for it
	running bool
}

func newRepairs(folder *seglog.Folder, readings *readinglog.Writer, blocks *blocklog.Writer, losses *lossReporter) *repairs {
	ctx, cancel := context.WithCancel(context.Background())
	return &repairs{folder: folder, readings: readings, blocks: blocks, losses: losses, ctx: ctx, cancel: cancel}
}

// start begins to repair what others have found damaged and to report losses, if there is such work and it is not under way.
func (r *repairs) start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running || r.ctx.Err() != nil || !r.folder.Catalog.Started() {
		return
	}
	if len(r.folder.Dir.Suspects()) == 0 && len(r.folder.Losses.Unreported()) == 0 {
		return
	}
	r.running = true
	r.task.Go(r.run)
}

func (r *repairs) run() {
	r.repairSuspects()
	r.reportLosses()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = false
}

// stop ends the background task, and waits for it.
func (r *repairs) stop() {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.task.Wait()
}

func (r *repairs) reportLosses() {
	err := r.losses.report(r.ctx)
	r.folder.Report("record what it has lost", err)
}

// checkChangedSegments reads the segments that a crash left open, and those whose size has changed.
func (r *repairs) checkChangedSegments() {
	for _, e := range slices.Concat(r.folder.Catalog.Entries(Readings), r.folder.Catalog.Entries(Blocks)) {
		if e.Open || datadir.FileSize(r.folder.Dir.Path(e.File())) != e.Bytes {
			r.repairOrRetryLater(e.File())
		}
	}
}

func (r *repairs) repairSuspects() {
	for _, file := range r.folder.Dir.Suspects() {
		if r.ctx.Err() != nil {
			return
		}
		r.repairOrRetryLater(file)
	}
}

func (r *repairs) repairOrRetryLater(file string) {
	err := r.repair(file)
	if err != nil {
		r.folder.Dir.Suspect(file)
	}
	r.folder.Report("repair "+file, err)
}

// repair checks a file in full, repairs it if it is damaged, and reports what is lost.
func (r *repairs) repair(file string) error {
	started := r.folder.Catalog.Started()
	known, err := r.repairFile(file)
	if err != nil {
		return err
	}
	if !known && !started { // It stays under suspicion, since its owner has yet to open it.
		return nil
	}
	r.folder.Dir.ClearSuspect(file)
	if started {
		r.reportLosses()
	}
	return nil
}

// repairFile reports false for a file that no part of the store has.
func (r *repairs) repairFile(file string) (known bool, err error) {
	segment, isSegment := r.segmentOf(file)
	database := r.folder.File(file)
	switch {
	case isSegment && segment.Series == Blocks:
		return true, r.blocks.RepairSegment(segment)
	case isSegment:
		return true, r.readings.RepairSegment(segment)
	case file == ledger.Schema.File:
		return true, r.readings.RepairLedger()
	case database != nil:
		return true, database.CheckAndRepair()
	case file == datadir.CatalogFile || file == datadir.IdentityFile || file == datadir.HighWaterFile:
		return true, r.rewriteSmallFiles()
	default:
		return false, nil
	}
}

func (r *repairs) segmentOf(file string) (name catalog.Name, ok bool) {
	r.folder.Catalog.With(func(c *catalog.Contents) {
		for _, e := range c.Segments {
			if e.File() == file {
				name = e.Name
				ok = true
				return
			}
		}
	})
	return name, ok
}

// rewriteSmallFiles writes the mark, the catalog and store.json from memory.
func (r *repairs) rewriteSmallFiles() error {
	r.folder.Catalog.WriteHighWater()
	catalogErr := r.folder.Catalog.Save()
	idErr := r.folder.Dir.WriteID(r.folder.Catalog.StoreID())
	return errors.Join(catalogErr, idErr)
}
