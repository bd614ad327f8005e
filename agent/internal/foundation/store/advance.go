package store

import (
	"database/sql"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// unsavedLetters is how many dead letters wait in memory for a full disk.
const unsavedLetters = 1000

// Advance moves the cursor past records that the output has stored or refused. On a full
// disk it moves in memory, since only its moving on can free the backlog that fills the disk.
func (c *Cursor) Advance(to Positions, delivered int, refused []DeadLetter) error {
	c.store.trimming.Lock()
	defer c.store.trimming.Unlock()
	if end, ok := c.store.sending[c.output]; ok && end == to[Readings] {
		c.endSending(true)
	}
	delivered, refused = delivered+c.delivered, slices.Concat(c.refused, refused)
	repairs := c.store.repairs.Load()
	err := c.store.cursors.Transact(func(tx *sql.Tx) error { return c.save(tx, to, delivered, refused) })
	switch {
	case err == nil:
		c.delivered = 0
		c.dropped = 0
		c.refused = nil
		c.repairs = repairs
		c.store.ahead.Delete(c.output)
	case sqlite.IsFull(err):
		excess := max(0, len(refused)-unsavedLetters)
		c.delivered = delivered
		c.dropped = c.dropped + excess
		c.refused = refused[excess:]
		c.store.ahead.Store(c.output, to)
	default:
		return fmt.Errorf("moving the cursor: %w", err)
	}
	c.At = to
	c.store.noteCursor(c.output, to[Readings])
	return nil
}

func (c *Cursor) save(tx *sql.Tx, to Positions, delivered int, refused []DeadLetter) error {
	if err := c.bury(tx, refused); err != nil {
		return err
	}
	// A series that has not moved is left alone, unless a full disk or a repair may have left its row behind.
	_, behind := c.store.ahead.Load(c.output)
	behind = behind || c.repairs != c.store.repairs.Load()
	for _, one := range c.Series {
		if to[one] == c.At[one] && !behind {
			continue
		}
		if _, err := tx.Exec("UPDATE cursors SET segment = ?, sequence = ? WHERE output = ? AND series = ?", to[one].Segment, to[one].Sequence, c.output, one); err != nil {
			return err
		}
	}
	_, err := tx.Exec("UPDATE outputs SET delivered = delivered + ?, dropped = dropped + ? WHERE name = ?", delivered, c.dropped, c.output)
	return err
}

// movedOn brings saved cursors up to where their outputs are.
func (s *Store) movedOn(cursors []cursorRow) []cursorRow {
	for i, c := range cursors {
		if to, ok := s.ahead.Load(c.output); ok {
			cursors[i].at = latest(c.at, to.(Positions)[c.series])
		}
	}
	return cursors
}
