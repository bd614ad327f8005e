package store

import (
	"errors"
	"os"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

const (
	// The ballast is a file that reserves space, and is deleted when the disk is full. Its size is maxBallastBytes, or
	// max_disk divided by ballastDivisor if that is less.
	maxBallastBytes = 8 << 20
	ballastDivisor  = 32
	// The ballast is made only if the free space is at least ballastHeadroom times its size.
	ballastHeadroom = 4
)

// fullDisk makes room when a write fails on a full disk. The writer may hold any of the store's locks at that time, so
// fullDisk holds its own lock only briefly.
type fullDisk struct {
	folder  *seglog.Folder
	outputs *outputdb.DB

	mu sync.Mutex
	// peak is the store's largest size since the disk has been full.
	peak int64
}

// makeRoom deletes one file: the ballast, a damaged file that was set aside, a segment of another member's store, or a
// segment that no output or hold needs. It never deletes a backlog. It keeps at least half of the store's peak size,
// since the program that filled the disk may also use up all the space that is freed.
func (f *fullDisk) makeRoom() bool {
	dir := f.folder.Dir
	if err := os.Remove(dir.Path(datadir.BallastFile)); err == nil {
		f.folder.Log.Error("the disk is full; the store gives up its ballast, and then its oldest records that every output has",
			"data_dir", dir)
		return true
	}
	if removed := dir.RemoveOldestDamaged(); removed {
		return true
	}
	if trimmed := f.folder.TrimCopies(true); trimmed {
		return true
	}

	size := dir.Size()
	minSize := f.notePeak(size) / 2
	backlogs, err := f.outputs.BacklogsOnFullDisk()
	if err != nil {
		return false
	}
	for _, series := range []Series{Blocks, Readings} {
		candidates := f.folder.Trimmer.Candidates(series, backlogs)
		if len(candidates) == 0 {
			continue
		}
		first := candidates[0]
		if first.Cost != seglog.CostNothing || size-first.Bytes < minSize {
			continue
		}
		f.folder.Log.Warn("the disk is full, so a segment is removed before its retention", "file", dir.Path(first.File()))
		err := f.folder.Trimmer.Remove(first.Entry)
		return err == nil || sqlite.IsFull(err)
	}
	return false
}

// notePeak returns the peak, after raising it to size.
func (f *fullDisk) notePeak(size int64) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.peak = max(f.peak, size)
	return f.peak
}

// restoreBallast makes the ballast once the disk has room to spare.
func (f *fullDisk) restoreBallast() {
	path := f.folder.Dir.Path(datadir.BallastFile)
	size := min(maxBallastBytes, f.folder.Quota.Limits().MaxDisk/ballastDivisor)
	if datadir.FileSize(path) == size || measureFree(f.folder.Dir.Path()) < ballastHeadroom*size {
		return
	}
	err := writeBallast(path, size)
	f.folder.Report("keep its ballast", err)
	if err != nil {
		return
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	f.peak = 0
}

func writeBallast(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, datadir.FileMode)
	if err != nil {
		return err
	}
	allocateErr := datadir.Allocate(file, size)
	closeErr := file.Close()
	return errors.Join(allocateErr, closeErr)
}
