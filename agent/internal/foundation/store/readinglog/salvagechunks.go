package readinglog

import (
	"database/sql"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/chunk"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// chunkSalvage copies the undamaged chunks of a compacted segment. They know their readings' positions, so the stubs
// are made anew from them, and a lost stub costs nothing.
type chunkSalvage struct {
	tx      *sql.Tx
	segment int64
	sources []*sdk.Source

	decoder chunk.Decoder
	decoded frame.Frame
}

// run returns the stubs of the chunks that it has copied.
func (s *chunkSalvage) run(rows seglog.Rows) ([]batch, error) {
	ids, err := s.copyChunks(rows)
	if err != nil {
		return nil, err
	}
	var stubs []batch
	for len(ids) > 0 {
		stripe := ids[0] >> sourceBits
		count, _ := slices.BinarySearch(ids, (stripe+1)<<sourceBits)
		heads, err := s.coverSources(ids[:count])
		if err != nil {
			return nil, err
		}
		stubs = append(stubs, makeStubs(s.segment, stripe, heads, s.sources)...)
		ids = ids[count:]
	}
	return stubs, nil
}

// copyChunks returns the ids of the chunks that it has copied, in order.
func (s *chunkSalvage) copyChunks(rows seglog.Rows) ([]int64, error) {
	var ids []int64
	for rowid, values := range rows {
		var c chunkRow
		if !sqlite.Assign(rowid, values, c.fields()...) || c.checksum != c.sum(s.segment) {
			continue
		}
		if _, ok := s.decode(c.data); !ok { // Its part of the roll may be lost.
			continue
		}
		if _, err := s.tx.Exec(chunksSchema+insertChunk, c.fields()...); err != nil {
			return nil, err
		}
		ids = append(ids, c.id)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

func (s *chunkSalvage) decode(data []byte) (keys []chunk.Key, ok bool) {
	s.decoded.Reset()
	keys, err := s.decoder.Decode(nil, &s.decoded, data, s.sources, chunk.All)
	return keys, err == nil && fitStripe(keys, s.sources)
}

// coverSources gives the sources of a stripe's lost chunks to their neighbours, so that no chunk is missing any more.
// It returns the heads of the stripe's positions.
func (s *chunkSalvage) coverSources(ids []int64) ([]readingHead, error) {
	var heads []readingHead
	var firstSource int64
	for i, id := range ids {
		var c chunkRow
		const takeChunk = "DELETE FROM chunks WHERE id = ? RETURNING id, first_source, checksum, data"
		if err := s.tx.QueryRow(takeChunk, id).Scan(c.fields()...); err != nil {
			return nil, err
		}
		lastSource := c.lastSource()
		if i == len(ids)-1 {
			lastSource = maxSource
		}
		widened := newChunkRow(s.segment, c.stripe(), firstSource, lastSource, c.data)
		if _, err := s.tx.Exec(insertChunk, widened.fields()...); err != nil {
			return nil, err
		}
		firstSource = lastSource + 1

		keys, _ := s.decode(c.data) // It has decoded before.
		for _, key := range keys {
			for len(heads) <= int(key.Offset) {
				heads = append(heads, noReading)
			}
			row := &s.decoded.Rows[key.Row]
			heads[key.Offset] = readingHead{slot: row.Slot, source: key.Source, revision: int32(row.Revision)}
		}
	}
	return heads, nil
}
