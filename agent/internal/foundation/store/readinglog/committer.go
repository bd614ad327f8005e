package readinglog

import (
	"database/sql"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

const (
	// The ledger is saved after recordsPerLedgerSave records, or after slotsPerLedgerSave records for each device if
	// that is more. This bounds both the records to replay when the ledger is loaded and the disk wear from saving it.
	recordsPerLedgerSave = 50_000
	slotsPerLedgerSave   = 30
	// batchRowOverhead is the approximate size of a batch's row without its data, in bytes.
	batchRowOverhead = 48
)

// committer writes the queued records to the open segment, and keeps the ledger in step with the queue and the
// segments. It is not safe for concurrent use: the Writer's lock guards it.
type committer struct {
	folder  *seglog.Folder
	outputs *outputdb.DB

	roll     []ledger.Enrollment // the roll that the next segment begins with
	queue    queue
	encoder  batchEncoder
	segments *seglog.Writer
	devices  *deviceTable     // of the open segment
	prepared *sqlite.Prepared // of the open segment

	ledgerFile *seglog.File
	ledger     *ledger.Ledger
	ledgerDB   *sql.DB          // the connection that the ledger was loaded from
	saved      catalog.Position // how far the saved ledger reaches
	unsaved    int              // the number of records since then
}

// withLedger calls use with the ledger. If use fails because ledger.db is damaged, the file is repaired, the ledger is
// reloaded, and use is called again.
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
	l, saved, _, err := NewReader(files).loadLedger(db)
	if err != nil {
		return err
	}
	if err := addToLedger(l, c.queue.frame()); err != nil {
		return err
	}
	if c.ledger != nil {
		if err := ledger.CarryOver(c.ledger, l); err != nil {
			return err
		}
	}
	if c.segments.Segment() != nil { // The open segment's copy of the roll may be damaged, so use the one in memory.
		l.SetRoll(c.roll)
	}

	c.ledger = l
	c.ledgerDB = db
	c.setSaved(saved)
	return nil
}

// setSaved records how far the saved ledger reaches. It pins the segments from there on, since the next start must
// replay their records into the ledger.
func (c *committer) setSaved(saved catalog.Position) {
	c.saved = saved
	c.folder.Holds.Pin(catalog.Readings, saved)
}

func (c *committer) isLedgerSaveDue() bool {
	return c.unsaved >= max(recordsPerLedgerSave, slotsPerLedgerSave*len(c.roll))
}

// saveLedger commits the queue and then saves the ledger. The saved ledger must not account for records that a crash
// could still lose.
func (c *committer) saveLedger() error {
	if err := c.commitQueue(); err != nil {
		return fmt.Errorf("saving the ledger in %s: %w", c.folder.Dir, err)
	}
	end := c.segments.End()
	if end.Sequence > 0 {
		// mark.json is not synced, so after a power cut it can list fewer records than the segment had. Saving the
		// catalog records the segment's extent durably. Otherwise, if the segment were then damaged, the loss of its
		// last records would go undetected while the ledger still counted their slots as stored.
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

// commitQueue commits the queued records. On a full disk it frees space and retries. If the open segment is damaged, it
// abandons that segment and retries in a new one.
func (c *committer) commitQueue() error {
	if c.queue.len() == 0 {
		return nil
	}
	commit := func() error { return c.folder.WithRoom(c.commit) }
	return c.segments.RetryAfterDamage(commit, c.startSegment)
}

// commit writes the queue in one transaction. The catalog, mark.json and the readers learn of the records only after
// the transaction is synced.
func (c *committer) commit() error {
	from := c.segments.End()
	if err := c.saveOutageFilters(from); err != nil {
		return err
	}

	batches := c.queue.encode(&c.encoder, c.devices.indexOf)
	added, err := c.write(from, batches)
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
	c.unsaved += c.queue.len()
	c.queue.clear()
	return nil
}

// write adds batches to the open segment, with the devices that it lacks for them, and returns what it has added.
func (c *committer) write(from catalog.Position, batches []batch) (added catalog.Entry, err error) {
	segment := c.segments.Segment()
	if c.prepared == nil || c.prepared.DB != segment.DB {
		c.prepared = &sqlite.Prepared{DB: segment.DB}
	}
	insert, err := c.prepared.Statement(insertBatch)
	if err != nil {
		return added, fmt.Errorf("writing to %s: %w", segment.Path, err)
	}
	err = segment.Write(func(tx *sql.Tx) (err error) {
		if err := c.devices.insertUnwritten(tx, from.Segment); err != nil {
			return err
		}
		added, err = insertBatches(tx.Stmt(insert), from, batches)
		return err
	})
	return added, err
}

// saveOutageFilters saves in the catalog which outputs skip the outages that the next commit stores. It must come
// before the commit, or after a crash those outages would be sent to every output.
func (c *committer) saveOutageFilters(from catalog.Position) error {
	if len(c.queue.filters) == 0 {
		return nil
	}
	filteredRanges := c.queue.filteredRanges(from)
	return c.folder.Catalog.Update(func(contents *catalog.Contents) {
		// Drop the ranges that a failed commit has left at these positions.
		contents.FilteredRanges = slices.DeleteFunc(contents.FilteredRanges, func(n catalog.FilteredRange) bool { return !n.From.Before(from) })
		contents.FilteredRanges = append(contents.FilteredRanges, filteredRanges...)
	})
}

// milestonesWith returns a segment's milestones after one more commit. If one must be dropped, it keeps the milestones
// that the cursors of outputs and holds depend on.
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
		return // Extra milestones do no harm, and the next rotation tries again.
	}
	c.folder.Catalog.With(func(contents *catalog.Contents) {
		for i, e := range contents.Segments {
			held, _ := c.folder.Holds.Needs(e)
			if !e.Open && !held && len(seglog.Lacking(backlogs, e)) == 0 {
				contents.Segments[i].Milestones = nil
			}
		}
	})
}

// startSegment closes the open segment, if there is one, and starts a new segment that begins with the roll.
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
