package readinglog

import (
	"database/sql"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

const (
	// The ledger is saved after so many records, or after so many for each device if
	// that is more. That bounds both the work of opening it and the wear of saving it.
	recordsPerLedgerSave = 50_000
	slotsPerLedgerSave   = 30
	// batchRowOverhead is about the bytes that a batch takes besides its data.
	batchRowOverhead = 48
)

// committer brings the queue to the open segment, and keeps the ledger in step with both.
// It is not safe for concurrent use: the Writer's lock guards it.
type committer struct {
	folder  *seglog.Folder
	outputs *outputdb.DB

	roll     []ledger.Enrollment // that the next segment begins with
	queue    queue
	segments *seglog.Writer
	devices  *deviceTable // of the open segment

	ledgerFile *seglog.File
	ledger     *ledger.Ledger
	ledgerDB   *sql.DB          // the connection that the ledger was loaded from
	saved      catalog.Position // how far the saved ledger reaches
	unsaved    int              // the number of records since then
}

// withLedger calls use with the ledger, and again if that meets damage. After a repair it loads the ledger anew.
func (c *committer) withLedger(use func(*ledger.Ledger) error) error {
	return c.ledgerFile.Do(func(db *sql.DB) error {
		if db != c.ledgerDB {
			if err := c.loadLedger(db); err != nil {
				return err
			}
		}
		return use(c.ledger)
	})
}

// ensureLedger loads the ledger if it is not loaded.
func (c *committer) ensureLedger() error {
	return c.withLedger(func(*ledger.Ledger) error { return nil })
}

func (c *committer) loadLedger(db *sql.DB) error {
	files := c.folder.NewPassiveReader()
	defer files.Close()
	l, saved, err := NewReader(files).loadLedger(db)
	if err != nil {
		return err
	}
	for _, record := range c.queue.records {
		if err := l.Add(record); err != nil {
			return err
		}
	}
	if c.segments.Segment() != nil { // The segment's own roll may be lost.
		l.SetRoll(c.roll)
	}

	c.ledger = l
	c.ledgerDB = db
	c.setSaved(saved)
	return nil
}

// setSaved keeps the segments that the saved ledger has not seen, since a start must apply them to it.
func (c *committer) setSaved(saved catalog.Position) {
	c.saved = saved
	c.folder.Holds.Pin(catalog.Readings, saved)
}

func (c *committer) isLedgerSaveDue() bool {
	return c.unsaved >= max(recordsPerLedgerSave, slotsPerLedgerSave*len(c.roll))
}

// saveLedger flushes first, since the ledger must not claim what a crash would take.
func (c *committer) saveLedger() error {
	if err := c.flush(); err != nil {
		return fmt.Errorf("saving the ledger in %s: %w", c.folder.Dir, err)
	}
	end := c.segments.End()
	if end.Sequence > 0 {
		// A power cut can leave the mark behind. Slots that only the ledger knew
		// of would not be missed if their segment were then damaged.
		err := c.folder.Catalog.Save()
		c.folder.ReportCatalogSave(err)
	}
	err := c.withLedger(func(l *ledger.Ledger) error { return l.Save(end.Segment, end.Sequence) })
	if err != nil {
		return fmt.Errorf("saving the ledger in %s: %w", c.folder.Dir, err)
	}
	c.unsaved = 0
	c.setSaved(end)
	return nil
}

// flush commits the queue. It makes room on a full disk, and leaves a segment that is damaged.
func (c *committer) flush() error {
	if len(c.queue.records) == 0 {
		return nil
	}
	commit := func() error { return c.folder.WithRoom(c.commit) }
	return c.segments.RetryAfterDamage(commit, c.startSegment)
}

// commit writes the queue in one transaction. Only when that is synced do the catalog, the mark and the readers learn of it.
func (c *committer) commit() error {
	from := c.segments.End()
	if err := c.saveNotices(from); err != nil {
		return err
	}

	batches := pack(c.queue.records, c.devices.indexOf)
	var added catalog.Entry
	err := c.segments.Segment().Write(func(tx *sql.Tx) (err error) {
		if err := c.devices.insertUnwritten(tx, from.Segment); err != nil {
			return err
		}
		added, err = insertBatches(tx, from, batches)
		return err
	})
	if err != nil {
		return err
	}

	added.Milestones = c.milestonesWith(added.Name, catalog.Milestone{Sequence: from.Sequence, First: added.First})
	// The records are stored, so a ledger that cannot be read must not fail the commit.
	if due, err := c.ledger.EarliestDue(c.folder.Clock.Now()); err == nil {
		added.Due = due.UnixNano()
	}
	var bytes int64
	for _, b := range batches {
		bytes += int64(len(b.data)) + batchRowOverhead
	}
	c.segments.NoteCommit(added, bytes)

	c.devices.written = len(c.devices.devices)
	c.unsaved += len(c.queue.records)
	c.queue.clear()
	return nil
}

// saveNotices notes the audiences of the outages that the next commit stores. It comes
// before the commit, so that no crash leaves an outage without its notice.
func (c *committer) saveNotices(from catalog.Position) error {
	if len(c.queue.audiences) == 0 {
		return nil
	}
	notices := c.queue.notices(from)
	return c.folder.Catalog.Update(func(contents *catalog.Contents) {
		// A commit that failed has left its notices.
		contents.Notices = slices.DeleteFunc(contents.Notices, func(n catalog.Notice) bool { return !n.From.Before(from) })
		contents.Notices = append(contents.Notices, notices...)
	})
}

// milestonesWith returns a segment's milestones after one more commit. It keeps those at which an output or a hold stands.
func (c *committer) milestonesWith(segment catalog.Name, commit catalog.Milestone) catalog.Milestones {
	e, ok := c.folder.Catalog.Entry(segment)
	if !ok {
		return nil
	}
	cursors := append(c.outputs.CursorsIn(segment.ID), c.folder.Holds.CursorsIn(segment)...)
	return e.Milestones.With(commit, cursors)
}

// dropPassedMilestones keeps the catalog small. A closed segment needs none once every output and hold has passed it.
func (c *committer) dropPassedMilestones() {
	backlogs, err := c.outputs.Backlogs()
	if err != nil {
		return // They do no harm, and the next segment tries again.
	}
	c.folder.Catalog.With(func(contents *catalog.Contents) {
		for i, e := range contents.Segments {
			held, _ := c.folder.Holds.Keep(e)
			if !e.Open && !held && len(seglog.Lacking(backlogs, e)) == 0 {
				contents.Segments[i].Milestones = nil
			}
		}
	})
}

// startSegment goes on in a new segment, which begins with the roll.
func (c *committer) startSegment() error {
	id := c.segments.End().Segment + 1
	row, err := newRollRow(id, 0, c.roll)
	if err != nil {
		return err
	}
	if err := c.segments.StartSegment(id, schema+insertRoll, row.fields()...); err != nil {
		return err
	}
	c.devices = newDeviceTable(c.roll)
	c.folder.Catalog.Start()
	c.folder.Catalog.Advance(catalog.Readings, c.segments.End())
	return nil
}
