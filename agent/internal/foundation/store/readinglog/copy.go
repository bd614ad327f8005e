package readinglog

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// copyWALBytes is the size at which the write-ahead log of a copy's segment is emptied, which takes two syncs.
const copyWALBytes = 4 << 20

// ErrBadExcerpt reports an excerpt that does not continue a segment, or that was damaged on its way.
var ErrBadExcerpt = errors.New("the rows do not continue the copy")

// SegmentCopy is the open segment of a copy of a store. What it appends is durable only after Sync.
// It is not safe for concurrent use.
type SegmentCopy struct {
	// Entry is what the segment holds, and Devices is the length of its roll.
	Entry   catalog.Entry
	Devices int64
	// Checksum is that of the last batch that was appended, or [NoChecksum].
	Checksum int64

	segment  *seglog.Segment
	unsynced bool
}

// CreateSegmentCopy makes a segment with the roll of its first excerpt, and no records yet.
func CreateSegmentCopy(dir datadir.Dir, x Excerpt) (*SegmentCopy, error) {
	if len(x.Roll) == 0 || x.Roll[0].first != 0 || x.From.Sequence != 0 {
		return nil, ErrBadExcerpt
	}
	if _, err := x.Roll[0].decode(x.From.Segment); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadExcerpt, err)
	}
	e := catalog.NewEntry(segmentName(x.From.Segment))
	e.Open = true
	if err := sqlite.Create(dir.Path(e.File()), schema+insertRoll, x.Roll[0].fields()...); err != nil {
		return nil, err
	}
	return OpenSegmentCopy(dir, e)
}

// OpenSegmentCopy opens a segment that holds at least what its entry says.
func OpenSegmentCopy(dir datadir.Dir, e catalog.Entry) (*SegmentCopy, error) {
	path := dir.Path(e.File())
	db, err := sqlite.OpenUnsynced(path, copyWALBytes)
	if err != nil {
		return nil, err
	}
	// The last writer may have been killed before it had synced.
	c := &SegmentCopy{segment: &seglog.Segment{Name: e.Name, Path: path, DB: db}, unsynced: true}
	roll, err := newSegmentReader(db, e.Name).readRoll(rollTable)
	if err == nil {
		c.Devices = int64(len(roll))
		c.Entry, err = Extend(db, e)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return c, nil
}

// Append checks an excerpt, and adds its rows in one transaction.
func (c *SegmentCopy) Append(x Excerpt) error {
	entry, devices, err := c.after(x)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBadExcerpt, err)
	}
	if len(x.Batches) == 0 {
		return nil
	}

	c.unsynced = true
	if err := c.segment.Write(func(tx *sql.Tx) error { return insertExcerpt(tx, x) }); err != nil {
		return err
	}
	c.Entry = entry
	c.Devices = devices
	c.Checksum = x.Batches[len(x.Batches)-1].firstChecksum()
	return nil
}

// after returns the segment's entry and the length of its roll as they would be with an excerpt.
func (c *SegmentCopy) after(x Excerpt) (entry catalog.Entry, devices int64, err error) {
	entry = c.Entry
	devices = c.Devices
	if x.From != entry.End() || len(x.Roll) > 0 && x.Roll[0].first > devices {
		return entry, 0, seglog.ErrMissing
	}
	if len(x.Roll) > 0 {
		devices, err = countDevices(entry.ID, x.Roll)
		if err != nil {
			return entry, 0, err
		}
	}

	for _, b := range x.Batches {
		switch {
		case !b.intact(entry.ID):
			return entry, 0, codec.ErrChecksum
		case b.start() != entry.Count, b.kind == kindStub:
			return entry, 0, seglog.ErrMissing
		case b.kind != kindFiller && b.lastSource >= devices:
			return entry, 0, errUnknownDevice
		}
		entry.Include(b.entry())
	}
	return entry, devices, nil
}

func insertExcerpt(tx *sql.Tx, x Excerpt) error {
	if len(x.Roll) > 0 { // A repair of the source joins the rows of a roll into one.
		const deleteRoll = "DELETE FROM roll WHERE first > ?1; DELETE FROM spare_roll WHERE first > ?1"
		if _, err := tx.Exec(deleteRoll, x.Roll[0].first); err != nil {
			return err
		}
	}
	for _, row := range x.Roll {
		if _, err := tx.Exec(insertRoll, row.fields()...); err != nil {
			return err
		}
	}
	insert, err := tx.Prepare(insertBatch)
	if err != nil {
		return err
	}
	for _, b := range x.Batches {
		if _, err := insert.Exec(b.fields()...); err != nil {
			return err
		}
	}
	return nil
}

// Sync makes all that was appended durable.
func (c *SegmentCopy) Sync() error {
	if !c.unsynced {
		return nil
	}
	err := sqlite.SyncWAL(c.segment.Path)
	c.unsynced = err != nil
	return err
}

// Close closes the file.
func (c *SegmentCopy) Close() {
	_ = sqlite.Checkpoint(c.segment.DB) // If this fails, the write-ahead log stays, and its records are just as safe.
	c.segment.Close()
}

// SaveLedgerOfCopy applies a copy's latest records to its ledger.db. beforeSave must make those records durable. The
// results are the position that the file has then reached, and the number of devices that it knows.
func SaveLedgerOfCopy(r *Reader, db *sql.DB, beforeSave func() error) (catalog.Position, int, error) {
	l, saved, end, err := r.loadLedger(db)
	if l != nil {
		defer l.Close()
	}
	if err == nil {
		err = r.files.Damage.Err()
	}
	if err != nil {
		return saved, 0, err
	}
	if end == saved {
		return saved, len(l.Keys()), nil
	}

	if err := beforeSave(); err != nil {
		return saved, 0, err
	}
	return end, len(l.Keys()), l.Save(end.Segment, end.Sequence)
}
