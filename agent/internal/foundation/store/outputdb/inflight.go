package outputdb

import (
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
)

// inFlight knows which readings are on their way to an output. If the disk limit
// removes those meanwhile, they are lost only if the output then fails.
type inFlight struct {
	// mu also keeps the cursors from moving while readings are removed.
	mu   sync.Mutex
	ends map[string]catalog.Position // by output, the end of the readings that are under way
	// removals counts the backlogs that have been removed.
	removals int
}

// Frozen gives access to the outputs' state during [DB.Freeze], when no output can advance or begin to send.
type Frozen struct{ inFlight *inFlight }

// Freeze calls use while the cursors stand still.
func (d *DB) Freeze(use func(Frozen) error) error {
	d.inFlight.mu.Lock()
	defer d.inFlight.mu.Unlock()
	return use(Frozen{inFlight: &d.inFlight})
}

// IsSending reports whether an output is being sent the reading at a position that it has not yet passed.
func (f Frozen) IsSending(output string, at catalog.Position) bool {
	return at.Before(f.inFlight.ends[output])
}

// NoteRemoval tells the outputs that a backlog is being removed. Each reads its next batch again before it sends it.
func (f Frozen) NoteRemoval() { f.inFlight.removals++ }

// Sending notes that the records from the cursor up to these positions are about to go out.
// It returns false if some may have been removed already. They must then be read again.
func (c *Cursor) Sending(to catalog.Positions) bool {
	flight := &c.db.inFlight
	flight.mu.Lock()
	defer flight.mu.Unlock()

	c.endSending(false)
	if c.removalsSeen != flight.removals {
		c.removalsSeen = flight.removals
		return false
	}
	flight.ends[c.output] = to[catalog.Readings]
	return true
}

// endSending ends the batch that was in flight. If its records were removed meanwhile, the output is sent the outage
// for them unless it has stored the batch. The caller holds inFlight.mu.
func (c *Cursor) endSending(stored bool) {
	delete(c.db.inFlight.ends, c.output)

	folder := c.db.folder
	changed := false
	folder.Catalog.With(func(contents *catalog.Contents) { changed = contents.EndInFlight(c.output, stored) })
	if changed {
		err := folder.Catalog.Save()
		folder.ReportCatalogSave(err)
	}
}
