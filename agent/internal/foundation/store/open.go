package store

import (
	"errors"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// Open locks a data folder, creating it if need be, and repairs what it finds damaged. It reads in full only the
// segments that a crash left open, and those whose size has changed.
func Open(dir string, o Options) (*Store, error) {
	s := newStore(datadir.Dir(dir), o)
	err := s.open()
	if err == nil {
		return s, nil
	}
	s.release()
	if sqlite.IsFull(err) {
		return nil, fmt.Errorf("the disk of %s is full, and the store has nothing that it may remove; free some space: %w", dir, err)
	}
	return nil, err
}

func (s *Store) open() error {
	folder := s.folder
	// A store of a later format is refused before anything in it is touched.
	_, err := folder.Dir.ReadID()
	if err != nil && !errors.Is(err, datadir.ErrNoStore) && !errors.Is(err, datadir.ErrNoID) {
		return err
	}
	if err := folder.Lock(); err != nil {
		return err
	}
	folder.Dir.RemoveDrafts()
	if err := loadCatalog(folder); err != nil {
		return err
	}
	s.repairs.checkChangedSegments()

	ledgerEnd, err := s.Readings.LoadLedger()
	if err != nil {
		return err
	}
	if err := s.resume(ledgerEnd); err != nil {
		return err
	}
	if err := beginGeneration(folder); err != nil {
		return err
	}

	s.repairs.repairSuspects()
	// The outages for lost records must be in the ledger before Begin, which would otherwise record their slots as
	// downtime.
	if err := s.losses.applyAtStart(); err != nil {
		folder.Log.Error("the store cannot yet work out what it has lost", "error", err)
	}
	err = s.Events.RecordPostponed()
	folder.Report("store the alerts that were postponed", err)
	folder.Hooks.RestoreBallast()
	return nil
}

// loadCatalog reads catalog.json, mark.json and store.json, and rebuilds any that is damaged from the others.
func loadCatalog(folder *seglog.Folder) error {
	dir := folder.Dir
	id, idErr := dir.ReadID()
	highWater, highWaterErr := catalog.ReadHighWater(dir)
	contents, catalogErr := catalog.Read(dir)
	if catalogErr != nil && !sqlite.IsDamage(catalogErr) {
		return fmt.Errorf("reading %s: %w", dir.Path(datadir.CatalogFile), catalogErr)
	}
	if err := contents.AddUnlisted(dir); err != nil {
		return err
	}
	if catalogErr != nil {
		// Without the catalog, a position could be used a second time. A new id makes the store ignore the marks (saved
		// positions) that outputs keep.
		contents.ID = datadir.NewID()
		contents.Outputs = outputdb.GuessFromFolders(dir)
	}
	contents.Copy = nil // A copy that an agent runs on becomes a store in its own right.
	folder.Catalog.Load(contents, highWater)

	if !errors.Is(idErr, datadir.ErrNoStore) {
		noteRemade(folder, datadir.IdentityFile, idErr)
		noteRemade(folder, datadir.CatalogFile, catalogErr)
		noteRemade(folder, datadir.HighWaterFile, highWaterErr)
	}
	return folder.WithRoom(func() error {
		if err := dir.RaiseFormat(); err != nil {
			return err
		}
		if highWaterErr != nil {
			if err := datadir.WriteAtomically(dir.Path(datadir.HighWaterFile), catalog.HighWater{}.Encode()); err != nil {
				return err
			}
		}
		if err := folder.Catalog.Save(); err != nil {
			return err
		}
		if id == contents.ID {
			return nil
		}
		// store.json comes last: until then, a folder counts as new.
		return dir.WriteID(contents.ID)
	})
}

// noteRemade lists the repair of a small file, if reading it has failed.
func noteRemade(folder *seglog.Folder, file string, readErr error) {
	if readErr == nil {
		return
	}
	loss := Loss{File: file, Reason: datadir.DescribeDamage(readErr) + "; it is made anew"}
	folder.Losses.Add(catalog.NewLossEntry(loss))
}

// resume puts each series' end beyond every position that any file remembers, so that no position is used twice.
func (s *Store) resume(ledgerEnd Position) error {
	backlogs, err := s.Outputs.Backlogs()
	if err != nil {
		return err
	}

	ends, _ := s.Ends() // Only the end of the events is set so far, from mark.json.
	s.folder.Catalog.With(func(c *catalog.Contents) {
		ends[Readings] = Position{Segment: c.Highest[Readings]}
		if last := c.Find(catalog.Name{Series: Readings, ID: c.Highest[Readings]}); last != nil {
			ends[Readings] = last.End()
		}
		ends[Blocks] = Position{Segment: c.Highest[Blocks] + 1}
	})
	ends[Readings] = catalog.Later(ends[Readings], ledgerEnd)
	for _, backlog := range backlogs {
		cursor := backlog.From
		if backlog.Series == Blocks && cursor.Sequence > 0 { // The next block begins a segment.
			cursor = Position{Segment: cursor.Segment + 1}
		}
		ends[backlog.Series] = catalog.Later(ends[backlog.Series], cursor)
	}
	s.folder.Writer(Readings).Resume(ends[Readings])

	lastOfRuns, err := s.Events.LastBlockSegment()
	if err != nil {
		return err
	}
	s.folder.Writer(Blocks).Resume(Position{Segment: max(ends[Blocks].Segment, lastOfRuns+1)})
	return s.Events.Resume(ends[Events])
}

func beginGeneration(folder *seglog.Folder) error {
	ends, _ := folder.Catalog.Ends()
	folder.Catalog.With(func(c *catalog.Contents) { c.Ancestry.Begin(ends[Readings], folder.Clock.Now().UnixMilli()) })
	return folder.WithRoom(folder.Catalog.Save)
}
