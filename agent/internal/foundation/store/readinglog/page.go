package readinglog

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Page is readings and outages on their way to another agent. They are packed as in a segment, but keep their order.
type Page struct {
	Roll    []byte      `json:"roll,omitempty"`
	Batches []PageBatch `json:"batches,omitempty"`
}

// PageBatch is consecutive records of one kind.
type PageBatch struct {
	Kind  int64  `json:"kind"`
	Count int64  `json:"count"`
	Data  []byte `json:"data"`
}

// PageWriter builds a [Page]. The zero value is ready to use.
type PageWriter struct {
	// Records counts the records that were added, and Bytes is the size of those that are packed by now.
	Records, Bytes int

	encoder batchEncoder
	roll    []ledger.Enrollment
	indexOf map[*sdk.Source]int64
	// next is the next batch, which has only outages or only rows. nextBytes is the size of its values.
	next      frame.Frame
	nextBytes int
}

// Add appends a reading or an outage.
func (w *PageWriter) Add(record sdk.Record) {
	switch r := record.(type) {
	case *sdk.Reading:
		if len(w.next.Outages) > 0 {
			w.flush()
		}
		w.nextBytes += w.next.ValueBytes(w.next.AddReading(r))
	case *sdk.Outage:
		if len(w.next.Rows) > 0 {
			w.flush()
		}
		w.next.Outages = append(w.next.Outages, r)
	}
	w.Records++
	if isBatchFull(w.next.Len(), w.nextBytes) {
		w.flush()
	}
}

func (w *PageWriter) index(source *sdk.Source) int64 {
	if index, known := w.indexOf[source]; known {
		return index
	}
	if w.indexOf == nil {
		w.indexOf = map[*sdk.Source]int64{}
	}
	index := int64(len(w.roll))
	w.indexOf[source] = index
	w.roll = append(w.roll, ledger.Enrollment{Source: source})
	return index
}

func (w *PageWriter) flush() {
	w.encoder.addOutages(w.next.Outages, w.index)
	if len(w.next.Rows) > 0 {
		rows := make([]rowRef, len(w.next.Rows))
		for i := range rows {
			row := &w.next.Rows[i]
			rows[i] = rowRef{Row: row, frame: &w.next, source: w.index(row.Source)}
		}
		w.encoder.addBatchOfRows(rows)
	}
	w.Bytes = len(w.encoder.compressed)
	w.next.Reset()
	w.nextBytes = 0
}

// Finish returns the page, and leaves the writer empty.
func (w *PageWriter) Finish() (Page, error) {
	w.flush()
	roll, err := encodeRoll(w.roll)
	page := Page{Roll: roll}
	for _, b := range w.encoder.batches {
		page.Batches = append(page.Batches, PageBatch{Kind: b.kind, Count: b.count, Data: b.data})
	}
	*w = PageWriter{}
	return page, err
}

// Each yields the records in their order. It unpacks a batch at a time.
func (p Page) Each(yield func(sdk.Record) error) error {
	if len(p.Batches) == 0 {
		return nil
	}
	roll, err := decodeRoll(p.Roll)
	if err != nil {
		return err
	}
	sources := make([]*sdk.Source, len(roll))
	for i, enrolled := range roll {
		if enrolled.Source.Interval <= 0 {
			return codec.ErrMalformed
		}
		sources[i] = enrolled.Source
	}

	var f frame.Frame
	for _, sent := range p.Batches {
		if sent.Count < 1 || sent.Count > maxBatchRecords {
			return codec.ErrMalformed
		}
		packed := batch{kind: sent.Kind, count: sent.Count, data: sent.Data}
		if err := packed.decode(&f, sources, nil); err != nil {
			return err
		}
		if err := eachRecord(yield)(&f); err != nil {
			return err
		}
	}
	return nil
}

// End returns a position after each of the snapshot's batches, and before any that is stored later.
func (s Snapshot) End() catalog.Position {
	var end catalog.Position
	for _, h := range s.hits {
		end = catalog.Later(end, catalog.Position{Segment: h.at.Segment, Sequence: h.end})
	}
	return end
}

// Before returns the snapshot as it would have been when an earlier one had this end.
func (s Snapshot) Before(end catalog.Position) Snapshot {
	s.hits = slices.DeleteFunc(slices.Clone(s.hits), func(h hit) bool { return !h.at.Before(end) })
	for i, h := range s.hits {
		if h.at.Segment == end.Segment { // A compaction can have joined the last batch to later ones.
			s.hits[i].end = min(h.end, end.Sequence)
		}
	}
	return s
}

// RevisedSnapshot is [Reader.Snapshot] for a caller that wants only the readings above revision 1. It passes over the
// closed segments that have none.
func (r *Reader) RevisedSnapshot(q Query) (Snapshot, error) {
	hits, err := r.plan(q, func(e catalog.Entry) bool { return e.Open || e.Revision > 1 })
	return Snapshot{reader: r, query: q, hits: hits}, err
}
