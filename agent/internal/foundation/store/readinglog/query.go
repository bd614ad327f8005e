package readinglog

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// batchesPerGroup is how many batches a query reads before it hands them to a goroutine to decode.
const batchesPerGroup = 8

// Query selects records.
type Query struct {
	From, To time.Time // half-open
	Source   func(*sdk.Source) bool
}

func anySource(*sdk.Source) bool { return true }

// QueryFrames yields the readings in the period and the outages that reach into it, a batch at a time, in the order in
// which they were stored. It is [Reader.Query] without the sorting: the rows of one frame can be later than those of
// the next, and a slot comes at each of its revisions, of which the highest counts. Rows of revision 0 occupy no slot.
//
// A frame is valid only during the call, and can have values that belong to none of its rows.
func (r *Reader) QueryFrames(q Query, yield func(*frame.Frame) error) error {
	hits, err := r.plan(q, nil)
	if err != nil {
		return err
	}
	slices.SortFunc(hits, func(a, b hit) int { return a.at.Compare(b.at) })
	err = eachHit(r, q, hits, func(_ int, f *frame.Frame) error {
		if f.Len() == 0 {
			return nil
		}
		return yield(f)
	})
	if err != nil {
		return err
	}
	return r.files.Damage.Err()
}

// keepSelected removes from a hit's frame what a query does not select.
func keepSelected(r *Reader, q Query, h hit, f *frame.Frame) {
	// The rows of other sources were not decoded.
	f.Rows = slices.DeleteFunc(f.Rows, func(row frame.Row) bool {
		slot := time.Unix(0, row.Slot)
		return slot.Before(q.From) || !slot.Before(q.To)
	})

	kept := f.Outages[:0]
	for i, o := range f.Outages { // A batch of outages is decoded in full, so the index gives the position.
		if o.To.After(q.From) && o.From.Before(q.To) && q.Source(o.Source) && !r.skips(h.at.Add(i)) {
			kept = append(kept, o)
		}
	}
	f.Outages = kept
}

// Query yields the readings in the period, each at its latest revision, and the
// outages that reach into it. They come by time and then by device. Readings
// that occupy no slot come too, after the one that does. If the reader has passed
// over damage, Query says so once it has yielded the rest.
func (r *Reader) Query(q Query, yield func(sdk.Record) error) error {
	if err := r.query(q, nil, yield); err != nil {
		return err
	}
	return r.files.Damage.Err()
}

// query reads only the segments for which include returns true, or all if include is nil.
func (r *Reader) query(q Query, include func(catalog.Entry) bool, yield func(sdk.Record) error) error {
	hits, err := r.plan(q, include)
	if err != nil {
		return err
	}
	return yieldHits(r, q, hits, yield)
}

// Snapshot is the batches that a query found at one time. Records that are stored later are not in it.
type Snapshot struct {
	reader *Reader
	query  Query
	hits   []hit
}

// Snapshot plans a query, for a caller that must go through the same records more than once.
func (r *Reader) Snapshot(q Query) (Snapshot, error) {
	hits, err := r.plan(q, nil)
	return Snapshot{reader: r, query: q, hits: hits}, err
}

// Each yields the records as [Reader.Query] does, but leaves it to the caller to ask about damage.
func (s Snapshot) Each(yield func(sdk.Record) error) error {
	return yieldHits(s.reader, s.query, s.hits, yield)
}

func yieldHits(r *Reader, q Query, hits []hit, yield func(sdk.Record) error) error {
	// Batches are read in the order of their first slots. So every record before the next batch's first slot has been
	// read, and can be yielded. That keeps memory use flat over any period.
	var waiting []sdk.Record
	leftOver := 0
	return eachHit(r, q, hits, func(i int, f *frame.Frame) (err error) {
		waiting = append(waiting, f.Records()...)
		if i+1 == len(hits) {
			_, err = yieldBefore(waiting, math.MaxInt64, yield)
			return err
		}
		// An imported batch spans many slots, so most of its records are left over for a long time. Sorting those again
		// for each batch would take time in the square of the devices.
		completeBefore := hits[i+1].firstSlot
		if completeBefore != hits[i].firstSlot && len(waiting) >= 2*leftOver {
			waiting, err = yieldBefore(waiting, completeBefore, yield)
			leftOver = len(waiting)
		}
		return err
	})
}

// yieldBefore sorts records, yields the latest revisions of those that start before a slot, and returns the rest.
func yieldBefore(records []sdk.Record, slot int64, yield func(sdk.Record) error) ([]sdk.Record, error) {
	slices.SortStableFunc(records, func(a, b sdk.Record) int {
		return cmp.Or(compareKeys(a, b), cmp.Compare(revisionOf(b), revisionOf(a)))
	})
	for i, record := range records {
		if startOf(record).UnixNano() >= slot {
			return records[i:], nil
		}
		superseded := i > 0 && revisionOf(record) > 0 && compareKeys(records[i-1], record) == 0
		if superseded {
			continue
		}
		if err := yield(record); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// compareKeys orders records by time and then by device.
func compareKeys(a, b sdk.Record) int {
	if order := startOf(a).Compare(startOf(b)); order != 0 {
		return order
	}
	return ledger.KeyOf(SourceOf(a)).Compare(ledger.KeyOf(SourceOf(b)))
}

// hit is a batch that may hold records for a query.
type hit struct {
	at        catalog.Position
	end       int64 // the sequence number after it
	firstSlot int64
	wanted    []bool // by the index of a source
}

// plan returns a query's hits in the order of their first slots.
func (r *Reader) plan(q Query, include func(catalog.Entry) bool) ([]hit, error) {
	entries := r.files.Entries(catalog.Readings)
	r.indexes.trim(entries)
	var hits []hit
	for _, e := range entries {
		mayHaveHits := e.Open || e.Reaches(q.From, q.To)
		if !mayHaveHits || include != nil && !include(e) {
			continue
		}
		if index := r.indexes[e.ID]; index.isComplete(e) {
			hits = append(hits, index.hits(q, e.ID)...)
			continue
		}

		var found []hit
		err := r.readSegment(e.ID, func(s *segmentReader, want catalog.Entry) (err error) {
			found, err = r.planSegment(q, s, want)
			return err
		})
		if err != nil {
			return nil, err
		}
		hits = append(hits, found...)
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.firstSlot, b.firstSlot) })
	return hits, nil
}

// planSegment returns, even with an error, the hits that it could find.
func (r *Reader) planSegment(q Query, s *segmentReader, want catalog.Entry) ([]hit, error) {
	if index := r.indexes.update(s, want, r.loadRoll); index != nil {
		return index.hits(q, s.ID), nil
	}

	s.sources = nil // The roll is read again, since it may have grown.
	if err := r.loadRoll(s, 0); err != nil {
		return nil, err
	}
	r.indexes[s.ID] = &segmentIndex{sources: s.sources, hasWholeRoll: !want.Open}
	filter, wanted := q.filterFor(s.sources)
	starts, err := s.findBatches(want, filter)
	return newHits(s.ID, starts, wanted), err
}

// filterFor returns the filter for a segment with these sources, and says which of them the query selects.
func (q Query) filterFor(sources []*sdk.Source) (filter batchFilter, wanted []bool) {
	filter = batchFilter{from: q.From.UnixNano(), to: q.To.UnixNano(), firstSource: len(sources), lastSource: -1}
	wanted = make([]bool, len(sources))
	for i, source := range sources {
		wanted[i] = q.Source(source)
		if wanted[i] {
			filter.firstSource = min(filter.firstSource, i)
			filter.lastSource = i
		}
	}
	return filter, wanted
}

func newHits(segment int64, starts []batchStart, wanted []bool) []hit {
	hits := make([]hit, len(starts))
	for i, start := range starts {
		at := catalog.Position{Segment: segment, Sequence: start.sequence()}
		hits[i] = hit{at: at, end: start.end(), firstSlot: start.firstSlot(), wanted: wanted}
	}
	return hits
}

// hitGroup is a few batches that another goroutine decodes.
type hitGroup struct {
	hits   []hit
	frames [batchesPerGroup]frame.Frame
	ok     [batchesPerGroup]bool
	done   sync.WaitGroup
}

// hitGroups keeps the groups' frames from one query to the next.
var hitGroups = sync.Pool{New: func() any { return &hitGroup{} }}

func (g *hitGroup) release() {
	g.done.Wait()
	g.hits = nil
	hitGroups.Put(g)
}

// eachHit yields what a query selects of each hit, in order. Decoding takes as long as reading, so it runs beside it.
func eachHit(r *Reader, q Query, hits []hit, yield func(i int, f *frame.Frame) error) error {
	group := hitGroups.Get().(*hitGroup)
	defer group.release()
	next := hitGroups.Get().(*hitGroup)
	defer next.release()

	startGroup(r, next, hits)
	for first := 0; first < len(hits); first += batchesPerGroup {
		group, next = next, group
		startGroup(r, next, hits[first+len(group.hits):])
		group.done.Wait()

		for i, h := range group.hits {
			f := &group.frames[i]
			if !group.ok[i] { // readHit reads stubs, and repairs or reports damage.
				if err := readHit(r, h, f); err != nil {
					return err
				}
			}
			keepSelected(r, q, h, f)
			if err := yield(first+i, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// startGroup reads the first few hits, up to any that fails or is a stub, and starts to decode them.
func startGroup(r *Reader, group *hitGroup, hits []hit) {
	group.hits = hits[:min(len(hits), batchesPerGroup)]
	clear(group.ok[:])
	var batches []packedBatch
	for i, h := range group.hits {
		_, err := r.readPacked(h.at, h.wanted, func(p packedBatch) error {
			if p.batch.kind != kindStub {
				batches = append(batches, p)
			}
			return nil
		})
		if err != nil || len(batches) == i {
			break
		}
	}
	group.done.Go(func() {
		for i, packed := range batches {
			group.ok[i] = packed.decode(&group.frames[i]) == nil
		}
	})
}
