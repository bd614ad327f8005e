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

// anchorSize is how much of the text before a batch must be as it was.
const anchorSize = 64

// intent is a batch that is about to be appended. It holds the text itself,
// because a checksum cannot show that a part of it is ours to cut off.
type intent struct {
	Mark   string `json:"mark"`
	Start  int64  `json:"start"`
	Before []byte `json:"before"`
	Packed []byte `json:"packed"`
}

func newIntent(mark string, start int64, before, text []byte) *intent {
	return &intent{Mark: mark, Start: start, Before: before, Packed: s2.Encode(nil, text)}
}

// finding is what a file holds of a batch.
type finding struct {
	whole bool // all of it
	last  bool // some or all of it, and nothing after that
}

// judge looks at a file from the start of p.Before to one byte past the batch.
func (p *intent) judge(found, text []byte) finding {
	found, anchored := bytes.CutPrefix(found, p.Before)
	if !anchored || len(found) == 0 {
		return finding{}
	}
	f := finding{whole: bytes.HasPrefix(found, text), last: len(found) <= len(text)}
	for i := 0; f.last && i < len(found); i++ {
		f.last = found[i] == text[i] || found[i] == 0 // a power cut leaves zeros for what it did not write
	}
	return f
}

// settle decides the fate of a pending batch. After a restart, one that is
// whole stands. After an error it is cut off even so: a failed sync means that
// what reads back may not be on the disk, and the agent has been told the
// previous mark.
func (o *output) settle(restarted bool) error {
	if o.state.Pending == nil {
		return nil
	}
	stored, err := o.mend(o.state, restarted)
	if err != nil {
		return fmt.Errorf("mending the unfinished batch in %s: %w", o.state.Path, err)
	}
	o.conclude(stored)
	return nil
}

// mend leaves all or nothing of the pending batch in its file, and says which.
func (o *output) mend(s state, restarted bool) (stored bool, err error) {
	p := s.Pending
	text, err := s2.Decode(nil, p.Packed)
	if err != nil {
		return false, err
	}
	// The path may have changed since, and the old one may have a new owner.
	mayCut := true
	if !o.lock.holds(s.Path) {
		old, err := takeLock(s.Path)
		defer old.release()
		mayCut = err == nil
		if !mayCut && !errors.Is(err, errTaken) && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	for _, path := range s.candidates() {
		f, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return false, err
		}
		defer f.Close()
		found, err := readAt(f, p.Start-int64(len(p.Before)), int64(len(p.Before)+len(text)+1))
		if err != nil {
			return false, err
		}
		switch held := p.judge(found, text); {
		case held.whole && restarted:
			return true, errors.Join(o.disk.sync(f), o.disk.syncFolder(filepath.Dir(path)))
		case held.last && mayCut:
			if restarted {
				log.Printf("cutting an unfinished batch off %s; it will be written again", path)
			}
			if err := o.disk.truncate(f, p.Start); err != nil {
				return false, err
			}
			return false, o.disk.sync(f)
		}
	}
	return false, nil
}

// candidates lists where the file may be now: under another name in its
// folder, or under its own. Inodes are reused, and on some file systems change
// with every mount, so the content has the last word.
func (s state) candidates() []string {
	var paths []string
	folder := filepath.Dir(s.Path)
	entries, _ := os.ReadDir(folder) // what cannot be listed is not found
	for _, e := range entries {
		path := filepath.Join(folder, e.Name())
		if info, err := e.Info(); err == nil && info.Mode().IsRegular() && s.Inode != 0 && inode(info) == s.Inode && path != s.Path {
			paths = append(paths, path)
		}
	}
	// A file that cannot be looked at stays in the list, so that opening it fails.
	if info, err := os.Stat(s.Path); err == nil && info.Mode().IsRegular() || err != nil && !errors.Is(err, fs.ErrNotExist) {
		paths = append(paths, s.Path)
	}
	return paths
}
