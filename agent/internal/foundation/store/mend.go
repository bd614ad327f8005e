package store

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// Damage is a file that is damaged and not yet repaired.
type Damage struct {
	File   string `json:"file"` // in the data folder
	Reason string `json:"reason"`
}

// skip notes damage that a reader passes over, and leaves word for the agent.
func (r *Reader) skip(file string, err error) {
	if !slices.ContainsFunc(r.skipped, func(d Damage) bool { return d.File == file }) {
		r.skipped = append(r.skipped, Damage{file, describe(err)})
		r.folder.suspect(file)
	}
}

// Damage returns an error if the reader has passed over damage, so that what it gave is not whole.
func (r *Reader) Damage() error {
	if len(r.skipped) == 0 {
		return nil
	}
	var files []string
	for _, d := range r.skipped {
		files = append(files, d.File+": "+d.Reason)
	}
	return fmt.Errorf("the store in %s is damaged, so records may be left out. %s. The agent repairs it while it runs; `rollcall verify` checks the rest",
		r.folder, strings.Join(files, "; "))
}

// suspect asks the agent to check a file. If that fails, the agent finds the damage when it meets it.
func (f folder) suspect(file string) {
	_ = os.WriteFile(f.path(suspectsDir, url.PathEscape(file)), nil, 0o600)
}

// Suspects returns the files in which damage has been met, and which the agent has yet to check.
func (r *Reader) Suspects() (files []string) {
	notes, _ := os.ReadDir(r.folder.path(suspectsDir))
	for _, note := range notes {
		if file, err := url.PathUnescape(note.Name()); err == nil {
			files = append(files, file)
		}
	}
	return files
}

func (s *Store) mendSuspects() {
	for _, file := range s.Reader().Suspects() {
		if !s.closing.Load() {
			s.mendOrLog(file)
		}
	}
}

func (s *Store) mendOrLog(file string) {
	err := s.mend(file)
	if err != nil {
		s.folder.suspect(file)
	}
	s.report("repair "+file, err)
}

// mend checks a file in full, and repairs it if it is damaged.
func (s *Store) mend(file string) (err error) {
	var f *File
	var segment *name
	s.inCatalog(func(c *catalog) {
		f = s.files[file]
		if i := slices.IndexFunc(c.Segments, func(e entry) bool { return e.file() == file }); i >= 0 {
			segment = new(c.Segments[i].name)
		}
	})
	switch {
	case segment != nil:
		err = s.mendSegment(*segment)
	case f == s.ledgerFile:
		s.writing.Lock()
		err = cmp.Or(f.check(), s.withLedger(func() error { return nil }))
		s.writing.Unlock()
	case f != nil:
		err = f.check()
	case file == catalogFile || file == identityFile || file == markFile:
		s.inCatalog(func(*catalog) { s.writeMark() })
		err = errors.Join(s.changeCatalog(func(*catalog) {}), s.folder.writeIdentity(s.id))
	case !s.begun.Load(): // its owner has yet to open it
		return nil
	}
	if err != nil {
		return err
	}
	_ = os.Remove(s.folder.path(suspectsDir, url.PathEscape(file))) // if there is one
	if s.begun.Load() {
		s.report("record what it has lost", s.settleLosses())
	}
	return nil
}

func (s *Store) mendSegment(n name) error {
	s.mending.Lock()
	defer s.mending.Unlock()
	want, listed := s.Reader().entry(n)
	if !listed {
		return nil
	}
	path := s.folder.segment(n)
	log := sqlite.ReadLog(path)
	found, cause := s.folder.checkSegment(want)
	if live := want.Open && s.begun.Load(); live && cause == nil {
		return nil
	} else if live {
		if err := s.abandon(n); err != nil {
			return err
		}
		want, _ = s.Reader().entry(n)
		found, cause = s.folder.checkSegment(want)
	}
	_, listed = s.Reader().entry(n)
	if !listed { // retention was quicker
		return nil
	} else if cause == nil {
		s.closeEntry(found)
		return s.withRoom(func() error { return s.changeCatalog(func(*catalog) {}) })
	} else if !sqlite.IsDamage(cause) {
		return cause
	}
	return s.withRoom(func() error { return s.salvage(want, log, cause) })
}

// abandon makes the writer of a segment go on in another.
func (s *Store) abandon(n name) error {
	if n.Series == Blocks {
		s.Streams.abandon(n)
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.segment.name != n {
		return nil
	}
	return s.turn()
}

// setAside keeps a damaged database for whoever wants to look into it, if the
// file system allows. It returns the copy's name.
func (s *Store) setAside(file string) string {
	kept := filepath.Join(damagedDir, s.clock.Now().UTC().Format("20060102T150405.000Z-")+strings.ReplaceAll(file, "/", "-"))
	if exists(s.folder.path(file)) != nil || os.MkdirAll(s.folder.path(damagedDir), 0o700) != nil || os.Link(s.folder.path(file), s.folder.path(kept)) != nil {
		return ""
	}
	_ = os.Link(s.folder.path(file)+"-wal", s.folder.path(kept)+"-wal") // if there is one
	return filepath.ToSlash(kept)
}

// look starts, unless it is running, the task that repairs what others have found
// damaged and records losses. Close waits for it.
func (s *Store) look() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.looking || s.closing.Load() || !s.begun.Load() {
		return
	}
	if len(s.Reader().Suspects()) == 0 && !slices.ContainsFunc(s.catalog.Losses, func(l loss) bool { return !l.Settled }) {
		return
	}
	s.looking = true
	s.tasks.Go(func() {
		s.mendSuspects()
		s.report("record what it has lost", s.settleLosses())
		s.mu.Lock()
		defer s.mu.Unlock()
		s.looking = false
	})
}

// report logs when work that is tried again begins to fail.
func (s *Store) report(work string, err error) {
	if errors.Is(err, errClosing) {
		return
	}
	if err == nil {
		s.failing.Delete(work)
	} else if _, known := s.failing.LoadOrStore(work, true); !known {
		s.log.Error("the store cannot "+work, "error", err)
	}
}
