package readinglog

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/chunk"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxStripeValues gives a series 16 slots to a chunk at a million points, and 128 at 20,000. More would save little,
	// and a reader in order goes through a stripe once for each window.
	maxStripeValues = 16 << 20
	// One device has about this much of a stripe at most, since its readings there are never divided.
	maxDeviceRecords = 2048
	maxDeviceValues  = 1 << 18
	// maxStripeTextBytes bounds what a stripe has besides numbers, which take usualValueBytes or less in a batch.
	maxStripeTextBytes = 4 << 20
	usualValueBytes    = 10
	// chunkWeight is the weight at which a chunk takes no further device.
	chunkWeight = 1 << 16
)

var (
	// ErrCompacted reports a segment that is compacted already.
	ErrCompacted = errors.New("it is compacted already")
	// ErrUnreadable reports a segment that could not be read for its compaction, and may be damaged.
	ErrUnreadable = errors.New("it cannot be read")

	errChunkDiffers = errors.New("a chunk does not give back its readings, so the segment stays as it is")
)

// Compact fills an empty database with the records of a closed segment, at the same positions, with its readings by
// series. It calls pause after each few milliseconds of work, and gives up if that returns an error.
func Compact(dir datadir.Dir, e catalog.Entry, into *sql.DB, pause func() error) error {
	segment, err := seglog.OpenSegment(dir, e.Name)
	if err != nil {
		return unreadable(err)
	}
	defer segment.Close()

	c := &compactor{from: &segmentReader{Segment: segment}, entry: e, into: into, pause: pause}
	if err := c.from.checkPositions(e); err != nil {
		return unreadable(err)
	}
	if err := c.copyRoll(); err != nil {
		return err
	}
	for c.stripe < e.Count {
		if err := c.compactStripe(); err != nil {
			return err
		}
		c.stripe += int64(len(c.heads))
	}
	return nil
}

func unreadable(err error) error {
	if sqlite.IsDamage(err) {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return err
}

// compactor rewrites one segment, a stripe at a time. It goes through a stripe's batches once to learn their sources,
// and then once for each group of sources whose readings it can hold.
type compactor struct {
	from    *segmentReader
	entry   catalog.Entry
	sources []*sdk.Source
	into    *sql.DB
	pause   func() error

	// stripe is the first sequence number of the stripe, and heads has an element for each of its positions.
	stripe  int64
	heads   []readingHead
	batches []batchStart // of its readings
	counts  []int        // of its readings, by source

	// group has the readings of the sources that are being packed, and keys says which they are.
	group   frame.Frame
	keys    []chunk.Key
	encoder chunk.Encoder
	decoder chunk.Decoder

	decoded     frame.Frame
	decodedKeys []chunk.Key
	buffer      []byte
}

func (c *compactor) copyRoll() error {
	roll, err := c.from.readRoll(rollTable)
	if err != nil {
		return unreadable(err)
	}
	for _, e := range roll {
		c.sources = append(c.sources, e.Source)
	}
	c.counts = make([]int, len(roll))

	rows, err := sqlite.Collect(c.from.DB, (*rollRow).fields, "SELECT first, checksum, data FROM roll ORDER BY first")
	if err != nil {
		return unreadable(err)
	}
	if _, err := c.into.Exec(schema + chunksSchema); err != nil {
		return err
	}
	for _, row := range rows {
		if _, err := c.into.Exec(insertRoll, row.fields()...); err != nil {
			return err
		}
	}
	return nil
}

func (c *compactor) compactStripe() error {
	if err := c.planStripe(); err != nil {
		return err
	}
	if len(c.batches) == 0 {
		return nil
	}

	lastSource := len(c.counts) - 1
	for c.counts[lastSource] == 0 {
		lastSource--
	}
	for first := 0; first <= lastSource; {
		end := c.endOfSources(first, lastSource+1, maxDecodedWeight)
		if err := c.readGroup(first, end); err != nil {
			return err
		}
		if err := c.writeGroup(first, end, end > lastSource); err != nil {
			return err
		}
		first = end
	}

	for _, stub := range makeStubs(c.entry.ID, c.stripe, c.heads, c.sources) {
		if _, err := c.into.Exec(insertBatch, stub.fields()...); err != nil {
			return err
		}
	}
	return nil
}

// planStripe finds where the stripe ends and which source each of its readings has. It copies the other batches.
func (c *compactor) planStripe() error {
	c.heads = c.heads[:0]
	c.batches = c.batches[:0]
	clear(c.counts)
	var size stripeSize
	for !size.isFull() {
		b, err := c.from.batchAt(c.stripe+int64(len(c.heads)), c.entry)
		switch {
		case err != nil:
			return unreadable(err)
		case b == nil, len(c.heads) > 0 && b.end-c.stripe > maxStripeRecords:
			return nil
		case b.kind == kindStub:
			return ErrCompacted
		case b.hasRows():
			err = unreadable(c.addSources(b, &size))
		default:
			err = c.copyBatch(b)
		}
		if err != nil {
			return err
		}
		if err := c.pause(); err != nil {
			return err
		}
	}
	return nil
}

// copyBatch copies outages or a filler. A stripe begins with a reading, since a filler can be of any length.
func (c *compactor) copyBatch(b *batch) error {
	if len(c.heads) == 0 {
		c.stripe = b.end
	} else {
		c.heads = append(c.heads, slices.Repeat([]readingHead{noReading}, int(b.count))...)
	}
	_, err := c.into.Exec(insertBatch, b.fields()...)
	return err
}

// stripeSize is what a stripe has so far.
type stripeSize struct {
	values, textBytes int
	hasFullDevice     bool
}

func (s stripeSize) isFull() bool {
	return s.hasFullDevice || s.values >= maxStripeValues || s.textBytes >= maxStripeTextBytes
}

// addSources adds the heads of a batch of readings, with only their sources, which are the batch's first column.
func (c *compactor) addSources(b *batch, size *stripeSize) (err error) {
	c.buffer, err = codec.Decompress(b.data, c.buffer[:0])
	if err != nil {
		return err
	}
	d := codec.NewDecoder(c.buffer)
	var lastSource int64
	values := 0
	for range b.count {
		source := d.Index(d.Delta(&lastSource), min(len(c.sources), maxSource))
		if d.Err() != nil {
			return d.Err()
		}
		c.heads = append(c.heads, readingHead{source: int32(source)})
		c.counts[source]++
		points := len(c.sources[source].Points)
		values += points
		if c.counts[source] >= maxDeviceRecords || c.counts[source]*points >= maxDeviceValues {
			size.hasFullDevice = true
		}
	}
	size.values += values
	size.textBytes += max(0, len(c.buffer)-usualValueBytes*(values+int(b.count)*len(intColumns)))
	c.batches = append(c.batches, batchStart{b.start(), b.firstSlot, b.end})
	return nil
}

// endOfSources returns the source after those, from first on and before limit, whose readings reach a weight.
func (c *compactor) endOfSources(first, limit, weight int) int {
	end := first
	for ; end < limit && weight > 0; end++ {
		weight -= c.counts[end] * (len(c.sources[end].Points) + rowWeight)
	}
	return end
}

// readGroup decodes the stripe's readings of the sources [first, end), and completes their heads.
func (c *compactor) readGroup(first, end int) error {
	wanted := c.prepareGroup(first, end)
	next := make([]int, end-first) // where each source's next key goes
	for source := first + 1; source < end; source++ {
		next[source-first] = next[source-first-1] + c.counts[source-1]
	}
	isWanted := func(h readingHead) bool { return wanted[h.source] }

	for _, start := range c.batches {
		offset := start.sequence() - c.stripe
		heads := c.heads[offset : start.end()-c.stripe]
		if !slices.ContainsFunc(heads, isWanted) {
			continue
		}
		if err := c.decodeBatch(start.sequence(), wanted); err != nil {
			return unreadable(err)
		}
		rows := c.decoded.Rows
		for i := range heads {
			head := &heads[i]
			if !isWanted(*head) {
				continue
			}
			head.slot = rows[0].Slot
			head.revision = int32(rows[0].Revision)
			key := chunk.Key{Source: head.source, Offset: int32(offset) + int32(i), Row: int32(len(c.group.Rows))}
			c.keys[next[int(head.source)-first]] = key
			next[int(head.source)-first]++
			c.group.AddFrom(&c.decoded, &rows[0])
			rows = rows[1:]
		}
		if err := c.pause(); err != nil {
			return err
		}
	}
	return nil
}

// prepareGroup makes room for the readings of the sources [first, end), and says for each source whether it is one.
func (c *compactor) prepareGroup(first, end int) (wanted []bool) {
	wanted = make([]bool, len(c.sources))
	var rows, values int
	for source := first; source < end; source++ {
		wanted[source] = true
		rows += c.counts[source]
		values += c.counts[source] * len(c.sources[source].Points)
	}
	reserve(&c.group, rows, values)
	c.keys = slices.Grow(c.keys[:0], rows)[:rows]
	return wanted
}

func (c *compactor) decodeBatch(sequence int64, wanted []bool) error {
	b, err := c.from.batchAt(sequence, c.entry)
	if err != nil {
		return err
	}
	return b.decode(&c.decoded, c.sources, wanted)
}

// writeGroup writes the chunks of the sources [first, end).
func (c *compactor) writeGroup(first, end int, isLast bool) error {
	keys := c.keys
	for first < end {
		next := c.endOfSources(first, end, chunkWeight)
		count, _ := slices.BinarySearchFunc(keys, int32(next), func(k chunk.Key, source int32) int {
			return cmp.Compare(k.Source, source)
		})
		c.buffer = c.encoder.Append(c.buffer[:0], &c.group, keys[:count])
		if err := c.checkChunk(c.buffer, keys[:count]); err != nil {
			return err
		}

		lastSource := int64(next - 1)
		if isLast && next == end {
			lastSource = maxSource
		}
		row := newChunkRow(c.entry.ID, c.stripe, int64(first), lastSource, c.buffer)
		if _, err := c.into.Exec(insertChunk, row.fields()...); err != nil {
			return err
		}
		if err := c.pause(); err != nil {
			return err
		}
		keys = keys[count:]
		first = next
	}
	return nil
}

// checkChunk decodes a new chunk and compares it with its readings, since their only other copy is about to go.
func (c *compactor) checkChunk(data []byte, keys []chunk.Key) (err error) {
	c.decoded.Reset()
	c.decodedKeys, err = c.decoder.Decode(c.decodedKeys[:0], &c.decoded, data, c.sources, chunk.All)
	same := slices.EqualFunc(keys, c.decodedKeys, func(a, b chunk.Key) bool {
		return a.Offset == b.Offset && chunk.SameRow(&c.group, &c.group.Rows[a.Row], &c.decoded, &c.decoded.Rows[b.Row])
	})
	if err != nil || !same {
		return errChunkDiffers
	}
	return nil
}

// reserve empties a frame, and gives it room. Growing step by step would make several times as much garbage.
func reserve(f *frame.Frame, rows, values int) {
	f.Reset()
	f.Rows = slices.Grow(f.Rows, rows)
	f.Values.Types = slices.Grow(f.Values.Types, values)
	f.Values.Bits = slices.Grow(f.Values.Bits, values)
}
