package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var (
	ledgerSchema = ledger.Schema
	ownSchemas   = []*sqlite.Schema{cursorSchema, ledgerSchema, eventsSchema}
)

// Open takes a data folder, making it if need be, and repairs what it finds damaged. It reads
// in full only the segments that a crash left open, and those whose size has changed.
func Open(dir string, o Options) (*Store, error) {
	s := &Store{
		clock:     o.Clock,
		log:       o.Log,
		guard:     o.Guard,
		onReading: o.OnReading,
		site:      o.Site,
		folder:    folder(dir),
		changed:   make(chan struct{}),
		holds:     map[string]*retentionHold{},
		files:     map[string]*File{},
	}
	if s.guard == nil {
		s.guard = &clock.Guard{}
	}
	s.sending = map[string]Position{}
	s.reached = map[string]Position{}
	s.audiences = map[*sdk.Outage]audience{}
	s.limits.Store(&o.Limits)
	s.cursors, s.ledgerFile = s.newFile(cursorSchema, s.restoreCursors), s.newFile(ledgerSchema, nil)
	s.Streams = &Streams{store: s, saves: map[string]int64{}}
	s.Streams.events = s.newFile(eventsSchema, s.Streams.countLost)
	if err := s.open(); err != nil {
		s.release()
		if sqlite.IsFull(err) {
			err = fmt.Errorf("the disk of %s is full, and the store has nothing that it may remove; free some space: %w", dir, err)
		}
		return nil, err
	}
	return s, nil
}

func (s *Store) open() error {
	if _, err := s.folder.identity(); err != nil && !errors.Is(err, ErrNoStore) && !errors.Is(err, errIdentity) {
		return err
	}
	if err := s.take(); err != nil {
		return err
	}
	s.removeDrafts()
	if err := s.loadCatalog(); err != nil {
		return err
	}
	for _, e := range slices.Concat(s.entries(Readings), s.entries(Blocks)) {
		if path := s.folder.segment(e.name); e.Open || fileSize(path) != e.Bytes {
			s.mendOrLog(e.file())
		}
	}
	if err := s.withLedger(func() error { return nil }); err != nil {
		return err
	}
	if err := s.findEnds(); err != nil {
		return err
	}
	if err := s.beginGeneration(); err != nil {
		return err
	}
	s.mendSuspects()
	// The outages must be in the ledger before Begin takes their slots for downtime.
	if err := s.enterLosses(true); err != nil {
		s.log.Error("the store cannot yet work out what it has lost", "error", err)
	}
	s.report("store the alerts that were postponed", s.Streams.recordPostponed())
	s.restoreBallast()
	return nil
}

// removeDrafts removes what a crash left half made.
func (s *Store) removeDrafts() {
	for _, dir := range []string{"", readingsDir, streamsDir} {
		files, _ := os.ReadDir(s.folder.path(dir))
		for _, file := range files {
			if filepath.Ext(file.Name()) == ".draft" {
				_ = sqlite.Remove(s.folder.path(dir, file.Name())) // it only takes space
			}
		}
	}
}

// loadCatalog reads the catalog, the mark and store.json, and makes each anew from the others if need be.
func (s *Store) loadCatalog() error {
	id, badID := s.folder.identity()
	m, badMark := s.folder.mark()
	c, badCatalog := s.folder.catalog()
	if badCatalog != nil && !sqlite.IsDamage(badCatalog) {
		return fmt.Errorf("reading %s: %w", s.folder.path(catalogFile), badCatalog)
	}
	if err := c.adopt(s.folder); err != nil {
		return err
	}
	fresh := errors.Is(badID, ErrNoStore)
	if badCatalog != nil {
		// Without the catalog a position could come twice, and the marks that outputs keep must not fit it.
		c.ID = newID()
		c.Outputs = s.folder.formerOutputs()
	}
	s.catalog = c
	s.id = c.ID
	s.ends[Events].Sequence = m.Events
	for file, err := range map[string]error{identityFile: badID, catalogFile: badCatalog, markFile: badMark} {
		if err != nil && !fresh {
			s.addLoss(loss{Loss: Loss{File: file, Reason: describe(err) + "; it is made anew"}, Slots: noSlots})
		}
	}
	// store.json comes last: until then, a folder counts as new.
	return s.withRoom(func() (err error) {
		if badMark != nil {
			err = writeWhole(s.folder.path(markFile), mark{}.encode())
		}
		if err == nil {
			err = s.changeCatalog(func(*catalog) {})
		}
		if err == nil && id.ID != s.id {
			err = s.folder.writeIdentity(s.id)
		}
		return err
	})
}

// formerOutputs guesses the outputs from their folders.
func (f folder) formerOutputs() map[string][]Series {
	outputs := map[string][]Series{}
	dirs, _ := os.ReadDir(f.path("outputs"))
	for _, dir := range dirs {
		outputs[dir.Name()] = nil
	}
	return outputs
}

// findEnds puts each series' end beyond every position that any file remembers.
func (s *Store) findEnds() error {
	cursors, err := s.positions()
	if err != nil {
		return err
	}
	var ends Positions
	s.inCatalog(func(c *catalog) {
		ends = Positions{
			Readings: {Segment: c.Highest[Readings]},
			Events:   s.ends[Events],
			Blocks:   {Segment: c.Highest[Blocks] + 1},
		}
		if e := c.find(name{Readings, c.Highest[Readings]}); e != nil {
			ends[Readings].Sequence = e.Count
		}
	})
	for _, c := range append(cursors, cursorRow{series: Readings, at: s.saved}) {
		if c.series == Blocks && c.at.Sequence > 0 {
			c.at = Position{Segment: c.at.Segment + 1}
		}
		ends[c.series] = latest(ends[c.series], c.at)
	}
	s.end = ends[Readings]
	s.advance(Readings, s.end)
	return s.Streams.open(ends)
}

func latest(a, b Position) Position {
	if a.Compare(b) < 0 {
		return b
	}
	return a
}

func exists(path string) error {
	_, err := os.Stat(path)
	return err
}

// describe words an error that shows damage.
func describe(err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return "it is missing"
	}
	return "it is damaged (" + err.Error() + ")"
}
