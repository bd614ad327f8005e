package outputdb

import (
	"database/sql"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxUnsavedLetterBytes bounds the dead letters that wait in memory for a full disk.
const maxUnsavedLetterBytes = 1 << 20

// Cursor is an output's durable place in the store. It belongs to one goroutine.
type Cursor struct {
	Series []catalog.Series
	// At holds the position of the first record that the output does not have.
	At catalog.Positions
	// TookOver says that the output got the backlog of another when the cursor was opened.
	TookOver bool

	db     *DB
	output string
	// savedVersion is the folder's version at the last save.
	savedVersion int64
	// removalsSeen is the count of removed backlogs at the last call to Sending.
	removalsSeen int
	// unsaved holds the results that could not be saved because the disk was full.
	unsaved results
}

// results is what has become of the records that a cursor has passed.
type results struct {
	delivered int
	refused   []letterRow
	dropped   int // dead letters for which there was no room
}

// keepNewestLetters drops the oldest dead letters that do not fit in a size, and counts them.
func (r *results) keepNewestLetters(maxBytes int) {
	first := len(r.refused)
	for first > 0 && r.refused[first-1].bytes() <= maxBytes {
		first--
		maxBytes -= r.refused[first].bytes()
	}
	r.dropped += first
	r.refused = slices.Clone(r.refused[first:])
}

// load reads the cursor's positions. It adds the series that are new to the output at ends, and deletes its others.
func (c *Cursor) load(tx *sql.Tx, ends catalog.Positions) error {
	if _, err := tx.Exec("INSERT OR IGNORE INTO outputs VALUES (?, 0, 0)", c.output); err != nil {
		return err
	}
	const open = `INSERT INTO cursors VALUES (?, ?, ?, ?, NULL, NULL)
		ON CONFLICT DO UPDATE SET end_segment = NULL, end_sequence = NULL RETURNING segment, sequence`
	for series := range catalog.SeriesCount {
		if !slices.Contains(c.Series, series) {
			if _, err := tx.Exec("DELETE FROM cursors WHERE output = ? AND series = ?", c.output, series); err != nil {
				return err
			}
			continue
		}
		row := tx.QueryRow(open, c.output, series, ends[series].Segment, ends[series].Sequence)
		if err := row.Scan(&c.At[series].Segment, &c.At[series].Sequence); err != nil {
			return err
		}
	}
	return nil
}

// Output returns the output's name.
func (c *Cursor) Output() string { return c.output }

// StateDir returns the output's own folder.
func (c *Cursor) StateDir() string { return c.db.folder.Dir.Path(datadir.OutputsDir, c.output) }

// Select tells the store which records the output takes. The loss of other records is not reported for this output.
func (c *Cursor) Select(selects func(sdk.Record) bool) {
	c.db.live.update(c.output, func(output *liveOutput) { output.selects = selects })
}

// Advance moves the cursor past records that the output has stored or refused. On a full disk the cursor moves in
// memory only. It must move, or the backlog that fills the disk could never be removed.
func (c *Cursor) Advance(to catalog.Positions, delivered int, refused []DeadLetter) error {
	flight := &c.db.inFlight
	flight.mu.Lock()
	defer flight.mu.Unlock()
	if end, ok := flight.ends[c.output]; ok && end == to[catalog.Readings] {
		c.endSending(true)
	}

	total := results{
		delivered: c.unsaved.delivered + delivered,
		refused:   slices.Concat(c.unsaved.refused, letterRowsOf(refused)),
		dropped:   c.unsaved.dropped,
	}
	version := c.db.folder.Version()
	err := c.db.file.Do(func(db *sql.DB) error { return c.save(db, to, total) })

	var unsavedAt *catalog.Positions
	switch {
	case err == nil:
		c.unsaved = results{}
		c.savedVersion = version
	case sqlite.IsFull(err):
		total.keepNewestLetters(maxUnsavedLetterBytes)
		c.unsaved = total
		unsavedAt = new(to)
	default:
		return fmt.Errorf("moving the cursor: %w", err)
	}

	c.At = to
	c.db.live.update(c.output, func(output *liveOutput) {
		output.reached = to[catalog.Readings]
		output.unsaved = unsavedAt
	})
	return nil
}

const (
	moveCursor   = "UPDATE cursors SET segment = ?, sequence = ? WHERE output = ? AND series = ?"
	countResults = "UPDATE outputs SET delivered = delivered + ?, dropped = dropped + ? WHERE name = ?"
)

// save keeps its statements, since parsing them with their triggers would take as long as the rest of the commit.
func (c *Cursor) save(db *sql.DB, to catalog.Positions, total results) error {
	move, err := c.db.prepared.Statement(moveCursor)
	if err != nil {
		return err
	}
	count, err := c.db.prepared.Statement(countResults)
	if err != nil {
		return err
	}
	return sqlite.Transact(db, func(tx *sql.Tx) error {
		if err := c.addDeadLetters(tx, total.refused); err != nil {
			return err
		}
		if err := c.move(tx.Stmt(move), to); err != nil {
			return err
		}
		_, err := tx.Stmt(count).Exec(total.delivered, total.dropped, c.output)
		return err
	})
}

func (c *Cursor) move(move *sql.Stmt, to catalog.Positions) error {
	// A series that has not moved is left alone, unless a full disk or a repair may have left its row behind.
	rowsAreCurrent := c.db.live.get(c.output).unsaved == nil && c.savedVersion == c.db.folder.Version()
	for _, series := range c.Series {
		if rowsAreCurrent && to[series] == c.At[series] {
			continue
		}
		if _, err := move.Exec(to[series].Segment, to[series].Sequence, c.output, series); err != nil {
			return err
		}
	}
	return nil
}

// CountForeign counts the records of another store that the output has stored and refused. The refused ones count as
// dropped, since a dead letter can only point into this store.
func (c *Cursor) CountForeign(delivered, refused int) error {
	return c.db.file.Do(func(db *sql.DB) error {
		_, err := db.Exec(countResults, delivered, refused, c.output)
		return err
	})
}

// markLayout has a position in each series, and the store's id.
const markLayout = "%d.%d,%d.%d,%d.%d@%s"

// Mark encodes positions as a string that an output stores with its batch and returns when it is opened. The mark
// includes the store's id, so that a store which was rebuilt or restored ignores it.
func (c *Cursor) Mark(p catalog.Positions) string {
	return fmt.Sprintf(markLayout,
		p[0].Segment, p[0].Sequence, p[1].Segment, p[1].Sequence, p[2].Segment, p[2].Sequence, c.db.folder.Catalog.StoreID())
}

// Resume returns the positions from which to go on after an output has returned a mark. Those are the cursor's, except
// in a series where the mark is further and within the store. Another store's mark is ignored.
func (c *Cursor) Resume(mark string) catalog.Positions {
	var p catalog.Positions
	var storeID string
	_, err := fmt.Sscanf(mark, markLayout,
		&p[0].Segment, &p[0].Sequence, &p[1].Segment, &p[1].Sequence, &p[2].Segment, &p[2].Sequence, &storeID)
	if err != nil || storeID != c.db.folder.Catalog.StoreID() {
		return c.At
	}

	at := c.At
	ends, _ := c.db.folder.Catalog.Ends()
	for _, series := range c.Series {
		if at[series].Before(p[series]) && !ends[series].Before(p[series]) {
			at[series] = p[series]
		}
	}
	return at
}
