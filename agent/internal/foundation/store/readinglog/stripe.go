package readinglog

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A compacted segment is cut into stripes, each a range of its positions. The readings of a stripe are in the table
// chunks, a few devices to a row. In the table batches they have only stubs, which say what positions and slots there
// are, and name the stripe. So a query is planned in the same way for every segment. Outages keep their batches.

const (
	chunksSchema = `CREATE TABLE IF NOT EXISTS chunks (
	id INTEGER PRIMARY KEY, first_source INTEGER NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL);`
	insertChunk = "INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)"
	selectChunk = "SELECT id, first_source, checksum, data FROM chunks WHERE id >= ? ORDER BY id LIMIT 1"
)

const (
	// A chunk's id is its stripe's first sequence number, followed by sourceBits for its last source.
	sourceBits = 24
	maxSource  = 1<<sourceBits - 1
	// maxStripeRecords is the most positions that a stripe spans.
	maxStripeRecords = 1 << 18

	// A stub stands for so many readings or values at most.
	maxStubRecords = 2048
	maxStubValues  = 1 << 15
	// maxStepBack is how far the slots of one stub may go back.
	maxStepBack = int64(15 * time.Minute)
)

// chunkRow is one row of the table chunks. The chunks of a stripe divide all possible sources among them, with none
// left over, so a missing one shows.
type chunkRow struct {
	id          int64
	firstSource int64
	checksum    int64
	data        []byte
}

func newChunkRow(segment, stripe, firstSource, lastSource int64, data []byte) *chunkRow {
	c := &chunkRow{id: stripe<<sourceBits | lastSource, firstSource: firstSource, data: data}
	c.checksum = c.sum(segment)
	return c
}

func (c *chunkRow) fields() []any     { return []any{&c.id, &c.firstSource, &c.checksum, &c.data} }
func (c *chunkRow) stripe() int64     { return c.id >> sourceBits }
func (c *chunkRow) lastSource() int64 { return c.id & maxSource }
func (c *chunkRow) sum(segment int64) int64 {
	return codec.Checksum(c.data, segment, c.id, c.firstSource)
}

// readChunk returns the chunk of a stripe that has a source, and the next source to ask for, also with an error.
func readChunk(s *seglog.Segment, stripe, source int64) (c *chunkRow, next int64, err error) {
	c = &chunkRow{}
	err = s.DB.QueryRow(selectChunk, stripe<<sourceBits|source).Scan(c.fields()...)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, maxSource + 1, seglog.ErrMissing
	case err != nil:
		return nil, source + 1, err
	case c.checksum != c.sum(s.ID):
		return nil, source + 1, codec.ErrChecksum
	case c.stripe() != stripe || c.lastSource() < source:
		return nil, maxSource + 1, seglog.ErrMissing
	case c.firstSource > source:
		return nil, c.firstSource, seglog.ErrMissing
	}
	return c, c.lastSource() + 1, nil
}

// checkStub reads every chunk of a batch's stripe, if the batch is a stub and that is not the stripe last checked.
func checkStub(s *seglog.Segment, b *batch, checked *int64) error {
	if b.kind != kindStub {
		return nil
	}
	stripe, err := stripeOf(b)
	if err != nil || stripe == *checked {
		return err
	}
	*checked = stripe
	for source := int64(0); source <= maxSource && err == nil; {
		_, source, err = readChunk(s, stripe, source)
	}
	return err
}

// stripeOf returns the first sequence number of a stub's stripe.
func stripeOf(stub *batch) (int64, error) {
	stripe, size := binary.Varint(stub.data)
	if size <= 0 || stripe < 0 || stripe > stub.start() || stub.end-stripe > maxStripeRecords {
		return 0, codec.ErrMalformed
	}
	return stripe, nil
}

// readingHead is what the stubs say of the record at one position of a stripe.
type readingHead struct {
	slot     int64
	source   int32
	revision int32
}

// noReading is the head of a position that has an outage, or has lost its record.
var noReading = readingHead{source: -1}

// makeStubs returns the stubs for the heads of a stripe's positions.
func makeStubs(segment, stripe int64, heads []readingHead, sources []*sdk.Source) []batch {
	var stubs []batch
	var steps slotSteps
	values := 0
	for offset, head := range heads {
		if head == noReading {
			continue
		}
		jumps := steps.jumpsTo(head.slot)
		continues := offset > 0 && heads[offset-1] != noReading && !jumps
		if !continues || stubs[len(stubs)-1].count == maxStubRecords || values >= maxStubValues {
			stubs = append(stubs, newBatch(kindStub))
			values = 0
		}
		stub := &stubs[len(stubs)-1]
		stub.include(int64(head.source), head.slot, head.slot)
		stub.revision = max(stub.revision, int64(head.revision))
		stub.end = stripe + int64(offset) + 1
		values += len(sources[head.source].Points)
	}

	for i := range stubs {
		stubs[i].data = binary.AppendVarint(nil, stripe)
		stubs[i].setPosition(segment, stubs[i].start())
	}
	return stubs
}

// slotSteps finds where readings of the past begin and end among those of the present. A stub with both would be read
// for every query in between, and its readings would wait in memory for their turn.
type slotSteps struct {
	previous int64
	// present is the slot from which the readings went back, if inPast says that they have.
	present int64
	inPast  bool
}

func (s *slotSteps) jumpsTo(slot int64) bool {
	previous := s.previous
	s.previous = slot
	switch {
	case slot < previous-maxStepBack:
		s.present = max(s.present, previous)
		s.inPast = true
		return true
	case s.inPast && slot >= s.present-maxStepBack:
		s.inPast = false
		return true
	}
	return false
}
