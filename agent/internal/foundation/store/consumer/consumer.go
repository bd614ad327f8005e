// Package consumer is the one way to follow the store: to read its records in the order in
// which they were stored, wait for more, and keep retention from what has not been read.
//
// A [Consumer] has a cursor, which its owner moves. The owner also saves the cursor, because
// it must do so in one transaction with what it has made of the records:
//
//   - An output saves it in outputs.db, with its dead letters. See [ForOutput].
//   - The summaries save it in summaries.db, with the days that they have computed.
//   - Alerts, analyzers and rechecks save none. After a start they find their place
//     from the events, the runs and the ledger.
//
// Start with [Consumer.Run], which is the loop, and [Scan], which reads.
package consumer

import (
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// Options describes a consumer that is not an output.
type Options struct {
	// Name is that of the cursor, and so of its hold.
	Name string
	// From is where the cursor starts in each series.
	From store.Positions
	// HoldReadings keeps the readings after the cursor from being removed by retention. See [store.Store.Hold].
	HoldReadings bool
}

// Consumer follows the store. Its cursor can be read and moved from any
// goroutine, while its reader serves one goroutine at a time.
type Consumer struct {
	store        *store.Store
	reader       *store.Reader
	name         string
	holdReadings bool
	tooLarge     <-chan struct{}

	mu     sync.Mutex
	cursor *store.Positions
}

// New returns a consumer whose hold, if it has one, applies at once.
func New(s *store.Store, o Options) *Consumer {
	c := &Consumer{store: s, reader: s.Reader(), name: o.Name, holdReadings: o.HoldReadings, cursor: &o.From}
	if o.HoldReadings {
		c.tooLarge = s.Hold(o.Name, o.From[store.Readings])
	}
	return c
}

// ForOutput returns a consumer that shares an output's cursor. It needs no hold, since that cursor already keeps the
// output's backlog. Move it with [store.Cursor.Advance], on the goroutine that uses the reader.
func ForOutput(s *store.Store, cursor *store.Cursor) *Consumer {
	return &Consumer{store: s, reader: s.ReaderFor(cursor), cursor: &cursor.At}
}

// Reader returns the consumer's own reader.
func (c *Consumer) Reader() *store.Reader { return c.reader }

// Position returns the position of the first record of a series that has not been consumed.
func (c *Consumer) Position(series store.Series) store.Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cursor[series]
}

// MoveTo moves the cursor in one series, forwards or back. The hold moves with it.
func (c *Consumer) MoveTo(series store.Series, to store.Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cursor[series] = to
	if c.holdReadings && series == store.Readings {
		c.store.Hold(c.name, to)
	}
}

// End returns the position after the last record of a series.
func (c *Consumer) End(series store.Series) store.Position {
	ends, _ := c.store.Ends()
	return ends[series]
}

// Behind reports whether the store has gone on past the cursor in a series.
func (c *Consumer) Behind(series store.Series) bool {
	return c.Position(series).Compare(c.End(series)) < 0
}

// CatchUp visits the records from the cursor to the present end of a series, and moves the cursor past those taken.
func (c *Consumer) CatchUp(series store.Series, visit Visitor) error {
	reached, err := Scan(c.reader, series, c.Position(series), c.End(series), visit)
	c.MoveTo(series, reached)
	return err
}

// HoldTooLarge receives when the held readings take so much of the store's space that the owner should consume them
// now, and not wait for its next scheduled run. It is nil without a hold.
func (c *Consumer) HoldTooLarge() <-chan struct{} { return c.tooLarge }

// Changed returns a channel that is closed when the store next writes to any series.
// Call it before looking for work, so that nothing which is stored meanwhile goes unnoticed.
func (c *Consumer) Changed() <-chan struct{} {
	_, changed := c.store.Ends()
	return changed
}

// Close closes the reader's files. The hold stays, since the cursor outlives the agent.
func (c *Consumer) Close() { c.reader.Close() }
