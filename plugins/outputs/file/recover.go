package file

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/s2"
)

// anchorBytes is how many bytes before a pending batch are saved. They must be unchanged for the file to be recognized.
const anchorBytes = 64

// pendingBatch is a batch that is about to be appended. It holds the text itself, because a checksum could not show
// that a partial write at the end of the file is this batch's, and so safe to cut off.
type pendingBatch struct {
	Mark   string `json:"mark"`
	Start  int64  `json:"start"`  // the offset at which it begins
	Before []byte `json:"before"` // the last bytes of the file before it
	Packed []byte `json:"packed"` // its text, compressed
}

func newPendingBatch(mark string, start int64, before, text []byte) *pendingBatch {
	return &pendingBatch{Mark: mark, Start: start, Before: before, Packed: s2.Encode(nil, text)}
}

// batchMatch says what a file holds of a pending batch.
type batchMatch struct {
	whole bool // all of it
	atEnd bool // some or all of it, and nothing after that
}

// match compares the batch's text with a file.
func (p *pendingBatch) match(f *os.File, text []byte) (batchMatch, error) {
	// One byte past the batch shows whether anything follows it.
	found, err := readAt(f, p.Start-int64(len(p.Before)), int64(len(p.Before)+len(text)+1))
	if err != nil {
		return batchMatch{}, err
	}
	found, anchored := bytes.CutPrefix(found, p.Before)
	if !anchored || len(found) == 0 {
		return batchMatch{}, nil
	}
	return batchMatch{whole: bytes.HasPrefix(found, text), atEnd: isPartialWrite(found, text)}, nil
}

// isPartialWrite reports whether found could be the result of an interrupted write of text. A power cut leaves zeros in
// place of the bytes that were not written.
func isPartialWrite(found, text []byte) bool {
	if len(found) > len(text) {
		return false
	}
	for i, b := range found {
		if b != text[i] && b != 0 {
			return false
		}
	}
	return true
}

// repairMode says why a batch is still pending, which decides whether a whole one is kept.
type repairMode int

const (
	// afterRestart keeps a batch that is whole.
	afterRestart repairMode = iota
	// afterError cuts off even a whole batch. After a failed sync, what reads back may not be on
	// the disk, and the agent has been told the previous mark.
	afterError
)

// resolvePending keeps or cuts off the pending batch, if there is one.
func (o *output) resolvePending(mode repairMode) error {
	if o.state.Pending == nil {
		return nil
	}
	stored, err := o.repair(o.state, mode)
	if err != nil {
		return fmt.Errorf("mending the unfinished batch in %s: %w", o.state.Path, err)
	}
	o.finishPending(stored)
	return nil
}

// repair leaves either all or nothing of the pending batch in its file, and reports whether the batch is stored.
func (o *output) repair(s state, mode repairMode) (stored bool, err error) {
	text, err := s2.Decode(nil, s.Pending.Packed)
	if err != nil {
		return false, err
	}

	// The configured path may have changed since the batch was written, and another output may now own the old file.
	mayCut := true
	if !o.lock.holds(s.Path) {
		oldLock, err := acquireLock(s.Path)
		if err != nil && !errors.Is(err, errLocked) && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		defer oldLock.release()
		mayCut = err == nil
	}

	for _, path := range s.candidatePaths() {
		f, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return false, err
		}
		defer f.Close()
		match, err := s.Pending.match(f, text)
		if err != nil {
			return false, err
		}
		if match.whole && mode == afterRestart {
			return true, o.syncWithFolder(f)
		}
		if match.atEnd && mayCut {
			if mode == afterRestart {
				log.Printf("cutting an unfinished batch off %s; it will be written again", path)
			}
			return false, o.cutAt(f, s.Pending.Start)
		}
	}
	return false, nil
}

func (o *output) syncWithFolder(f *os.File) error {
	fileErr := o.disk.sync(f)
	folderErr := o.disk.syncFolder(filepath.Dir(f.Name()))
	return errors.Join(fileErr, folderErr)
}

func (o *output) cutAt(f *os.File, size int64) error {
	if err := o.disk.truncate(f, size); err != nil {
		return err
	}
	return o.disk.sync(f)
}

// candidatePaths lists where the file may be now: under another name in its folder, or under its own.
// Inodes are reused, and on some file systems change with every mount, so the content decides.
func (s state) candidatePaths() []string {
	var paths []string
	folder := filepath.Dir(s.Path)
	entries, _ := os.ReadDir(folder) // A file that cannot be listed is not found.
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() || path == s.Path {
			continue
		}
		if s.Inode != 0 && inode(info) == s.Inode {
			paths = append(paths, path)
		}
	}

	info, err := os.Stat(s.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return paths
	}
	// A file that cannot be examined stays in the list, so that opening it reports the error.
	if err != nil || info.Mode().IsRegular() {
		paths = append(paths, s.Path)
	}
	return paths
}
