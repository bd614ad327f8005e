package store

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// These let an agent deliver the records of a store that is not its own, and of which it has only a reader.

// OpenReaderFor is [OpenReader] for a reader that passes over the outages which do not concern an output.
func OpenReaderFor(dir, output string) (*Reader, error) {
	r, err := OpenReader(dir)
	if err != nil {
		return nil, err
	}
	r.Readings = readinglog.NewOutputReader(r.files, output)
	return r, nil
}

// LineageAt is [Store.LineageAt].
func (r *Reader) LineageAt(at Position) (lineage sdk.Lineage, until Position) {
	r.files.WithCatalog(func(c *catalog.Contents) { lineage, until = c.Ancestry.LineageAt(at) })
	return lineage, until
}

// OldestReadings returns the position of the oldest segment of readings that is kept, and false if there is none.
func (r *Reader) OldestReadings() (Position, bool) {
	entries := r.files.Entries(Readings)
	if len(entries) == 0 {
		return Position{}, false
	}
	return Position{Segment: entries[0].ID}, true
}
