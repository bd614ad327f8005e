package ledger

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// Uncertain yields the periods after a time in which a point is Uncertain, as of the last save or later. They come in
// no order. An index finds them, so it reads no other chunks.
func (l *Ledger) Uncertain(after time.Time, yield func(Period)) error {
	from := nanosOf(after)
	visit := func(e entry) bool {
		if e.hasUncertain() && e.to > from {
			yield(Period{From: fromNanos(e.from), To: fromNanos(e.to)})
		}
		return true
	}

	const query = "SELECT device, start, stop FROM chunks INDEXED BY uncertain_chunks WHERE uncertain AND stop > ?"
	chunks, err := findChunks(l, query, from)
	if err != nil {
		return err
	}
	for _, c := range chunks {
		if err := c.device.eachForward(max(c.start, from), min(c.stop, c.device.tail.start), visit); err != nil {
			return err
		}
	}
	for _, d := range l.devices.all {
		for _, e := range d.tail.entries {
			visit(e)
		}
	}
	return nil
}

// chunkRef names a saved chunk.
type chunkRef struct {
	device      *device
	deviceID    int64
	start, stop int64
}

// findChunks runs a query for the device, the start and the stop of some chunks.
func findChunks(l *Ledger, query string, args ...any) ([]chunkRef, error) {
	if !l.file.hasChunks {
		return nil, nil
	}
	columns := func(c *chunkRef) []any { return []any{&c.deviceID, &c.start, &c.stop} }
	chunks, err := sqlite.Collect(l.file.queries, columns, query, args...)
	if err != nil {
		return nil, err
	}
	for i := range chunks {
		chunks[i].device = l.devices.withID(chunks[i].deviceID)
		if chunks[i].device == nil {
			return nil, ErrMissing
		}
	}
	return chunks, nil
}
