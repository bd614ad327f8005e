package seglog

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// SwapCompacted calls install, which puts a compacted file in a closed segment's place, and notes that in the catalog.
// Neither a repair nor a removal of the segment can overlap the call. If a crash comes before the catalog is saved,
// the next start finds that the size has changed, checks the file, and finds it whole.
func (f *Folder) SwapCompacted(name catalog.Name, install func() error) error {
	f.Repairer.mu.Lock()
	defer f.Repairer.mu.Unlock()
	if err := f.installIfListed(name, install); err != nil {
		return err
	}
	f.version.Add(1) // A reader that kept the old file open would keep its space.

	if err := sqlite.SyncFolder(f.Dir.Path(name.Series.Dir())); err != nil {
		return err
	}
	size := datadir.FileSize(f.Dir.Path(name.File()))
	return f.Catalog.Update(func(c *catalog.Contents) { c.NoteCompacted(name, size) })
}

// installIfListed keeps a segment that has been removed from coming back.
func (f *Folder) installIfListed(name catalog.Name, install func() error) error {
	f.swapMu.Lock()
	defer f.swapMu.Unlock()
	if _, listed := f.Catalog.Entry(name); !listed {
		return sqlite.ErrChanged
	}
	return install()
}

// SetScratchFile names the file that a compaction is writing, or with "" none. The room that a share keeps for the open
// segment covers that file too, so no segment is removed for it.
func (f *Folder) SetScratchFile(path string) { f.scratchFile.Store(&path) }

// ScratchBytes returns the size of that file.
func (f *Folder) ScratchBytes() int64 {
	path := f.scratchFile.Load()
	if path == nil || *path == "" {
		return 0
	}
	return max(0, datadir.FileSize(*path))
}
