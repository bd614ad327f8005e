package readinglog

import (
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxIndexedBatches bounds a reader's indexes to about 48 MiB, which is enough for 250 million imported readings.
const maxIndexedBatches = 1 << 20

// segmentIndex is what a reader remembers of a segment from one query to the next.
//
// The catalog's span of slots spares a query most segments of polled readings. But each segment of a large import spans
// the whole imported time, and the import and its summaries make thousands of queries. Without an index, each of those
// would read every segment's roll and scan all its batches.
type segmentIndex struct {
	sources []*sdk.Source
	// hasWholeRoll says that the sources were read when the segment was closed, so that no more can come.
	hasWholeRoll bool
	// heads stays empty until the second query, since one scan in SQL is quicker than loading it.
	heads []batchHead
	// The first confirmed heads end at the sequence number end. The catalog did not list the others yet, so they may be
	// of a commit that has reported failure, and that is made again in other batches.
	confirmed int
	end       int64
}

// batchHead has the columns by which a query selects a batch.
type batchHead struct {
	start                   batchStart
	lastSlot                int64
	firstSource, lastSource int32
}

// segmentIndexes is a reader's indexes by the ids of their segments.
type segmentIndexes map[int64]*segmentIndex

// trim drops the indexes of segments that are gone, or all if they have grown too large.
func (x segmentIndexes) trim(listed []catalog.Entry) {
	maps.DeleteFunc(x, func(id int64, _ *segmentIndex) bool {
		return !slices.ContainsFunc(listed, func(e catalog.Entry) bool { return e.ID == id })
	})
	batches := 0
	for _, index := range x {
		batches += len(index.heads)
	}
	if batches > maxIndexedBatches {
		clear(x)
	}
}

// isComplete reports whether the index, which may be nil, has all that a segment will ever hold.
func (x *segmentIndex) isComplete(e catalog.Entry) bool {
	return x != nil && !e.Open && x.end == e.Count
}

// hits lists the batches that may hold records for a query.
func (x *segmentIndex) hits(q Query, segment int64) []hit {
	filter, wanted := q.filterFor(x.sources)
	var starts []batchStart
	for _, h := range x.heads {
		hasSource := int(h.lastSource) >= filter.firstSource && int(h.firstSource) <= filter.lastSource
		if hasSource && h.lastSlot >= filter.from && h.start.firstSlot() < filter.to {
			starts = append(starts, h.start)
		}
	}
	return newHits(segment, starts, wanted)
}

const selectHeads = `SELECT seq_end, count, first_slot, last_slot, first_source, last_source, head
	FROM batches WHERE seq_end > ? ORDER BY seq_end`

// extend adds the batches that the index lacks, and verifies them as [segmentReader.findBatches] does. It returns how
// many sources the roll must have for them.
func (x *segmentIndex) extend(s *segmentReader, want catalog.Entry) (sources int64, err error) {
	rows, err := s.DB.Query(selectHeads, x.end)
	if err != nil {
		return 0, err
	}
	defer rows.Close()

	x.heads = x.heads[:x.confirmed]
	next := x.end
	var b batch
	for rows.Next() {
		if err := rows.Scan(&b.end, &b.count, &b.firstSlot, &b.lastSlot, &b.firstSource, &b.lastSource, &b.head); err != nil {
			return 0, err
		}
		if b.head != b.headSum() {
			return 0, codec.ErrChecksum
		}
		if b.start() != next {
			return 0, seglog.ErrMissing
		}
		x.heads = append(x.heads, batchHead{
			start:       batchStart{b.start(), b.firstSlot, b.end},
			lastSlot:    b.lastSlot,
			firstSource: int32(b.firstSource),
			lastSource:  int32(b.lastSource),
		})
		next = b.end
		sources = max(sources, b.lastSource+1)
		if b.end <= want.Count {
			x.confirmed = len(x.heads)
			x.end = b.end
		}
	}
	if err := rows.Err(); err != nil {
		return 0, err
	}
	if next < want.Count {
		return 0, seglog.ErrMissing
	}
	return sources, nil
}

// update brings a segment's index up to date, and returns it. It returns nil if the segment has none, or seems
// damaged. The scan that takes the index's place then deals with the damage.
func (x segmentIndexes) update(
	s *segmentReader, want catalog.Entry, loadRoll func(*segmentReader, int64) error,
) *segmentIndex {
	index := x[s.ID]
	if index == nil {
		return nil
	}
	minSources, err := index.extend(s, want)
	if err == nil && int64(len(index.sources)) < minSources {
		err = loadRoll(s, minSources)
		index.sources = s.sources
	}
	if err != nil {
		delete(x, s.ID)
		return nil
	}
	return index
}

// DropIndexes frees what the reader remembers of the segments that it has read.
func (r *Reader) DropIndexes() {
	clear(r.indexes)
	r.windows = windows{}
}
