package store

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Query selects records.
type Query struct {
	From, To time.Time // half-open
	Source   func(*sdk.Source) bool
}

// hit is a batch that may hold records for a query.
type hit struct {
	at        Position
	firstSlot int64
	wanted    []bool // by the index of a source
}

// Query yields the readings in the period, each at its latest revision, and the
// outages that reach into it. They come by time and then by device. Readings
// that occupy no slot come too, after the one that does. If it has passed over
// damage, it says so once it has yielded the rest.
func (r *Reader) Query(q Query, yield func(sdk.Record) error) error {
	if err := r.query(q, nil, yield); err != nil {
		return err
	}
	return r.Damage()
}

// query reads the segments that in selects, or with nil all.
func (r *Reader) query(q Query, in func(entry) bool, yield func(sdk.Record) error) error {
	hits, err := r.plan(q, in)
	if err != nil {
		return err
	}
	// Batches are read by their first slot, so all that is earlier than the next
	// one's is complete and can go. That keeps memory flat over any period.
	var waiting []sdk.Record
	return r.eachHit(hits, func(i int, records []sdk.Record) (err error) {
		for offset, record := range records { // a batch of outages comes whole, so the offset gives the position
			if q.selects(record) && !r.spared(hits[i].at.Add(offset), record) {
				waiting = append(waiting, record)
			}
		}
		complete := int64(math.MaxInt64)
		if i+1 < len(hits) {
			complete = hits[i+1].firstSlot
		}
		if complete != hits[i].firstSlot {
			waiting, err = release(waiting, complete, yield)
		}
		return err
	})
}

// unpacking is a few batches that another goroutine unpacks.
type unpacking struct {
	hits    []hit
	records [hitsAtOnce][]sdk.Record
	whole   [hitsAtOnce]bool
	done    sync.WaitGroup
}

const hitsAtOnce = 8

// eachHit yields the records of each hit in order. Unpacking takes as long as reading, so it runs beside it.
func (r *Reader) eachHit(hits []hit, yield func(i int, records []sdk.Record) error) error {
	ahead := r.beginUnpacking(hits)
	for i := 0; i < len(hits); {
		u := ahead
		ahead = r.beginUnpacking(hits[i+len(u.hits):])
		u.done.Wait()
		for j, h := range u.hits {
			var err error
			if !u.whole[j] { // in the way that deals with damage
				u.records[j], _, err = r.batch(h.at, h.wanted)
			}
			if err == nil {
				err = yield(i, u.records[j])
			}
			i++
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reader) beginUnpacking(hits []hit) *unpacking {
	u := &unpacking{hits: hits[:min(len(hits), hitsAtOnce)]}
	var unpackers []unpacker
	for i, h := range u.hits {
		if _, err := r.inBatch(h.at, h.wanted, func(unpack unpacker) error {
			unpackers = append(unpackers, unpack)
			return nil
		}); err != nil || len(unpackers) == i {
			break
		}
	}
	u.done.Go(func() {
		for i, unpack := range unpackers {
			records, err := unpack()
			u.records[i] = records
			u.whole[i] = err == nil
		}
	})
	return u
}

func (q Query) selects(record sdk.Record) bool {
	from := startOf(record)
	to := from.Add(1)
	if o, ok := record.(*sdk.Outage); ok {
		to = o.To
	}
	return to.After(q.From) && from.Before(q.To) && q.Source(SourceOf(record))
}

// release yields the records that start before a time, and returns the rest.
func release(records []sdk.Record, before int64, yield func(sdk.Record) error) ([]sdk.Record, error) {
	byKey := func(a, b sdk.Record) int {
		if c := startOf(a).Compare(startOf(b)); c != 0 {
			return c
		}
		return ledger.KeyOf(SourceOf(a)).Compare(ledger.KeyOf(SourceOf(b)))
	}
	slices.SortStableFunc(records, func(a, b sdk.Record) int { return cmp.Or(byKey(a, b), cmp.Compare(revisionOf(b), revisionOf(a))) })
	for i, record := range records {
		if startOf(record).UnixNano() >= before {
			return records[i:], nil
		}
		if superseded := i > 0 && revisionOf(record) > 0 && byKey(records[i-1], record) == 0; superseded {
			continue
		}
		if err := yield(record); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// startOf returns the first slot of a reading or an outage.
func startOf(record sdk.Record) time.Time {
	if o, ok := record.(*sdk.Outage); ok {
		return o.From
	}
	return record.(*sdk.Reading).Slot
}

func revisionOf(record sdk.Record) int {
	if r, ok := record.(*sdk.Reading); ok {
		return r.Revision
	}
	return 0
}

func (r *Reader) plan(q Query, in func(entry) bool) (hits []hit, err error) {
	for _, e := range r.entries(Readings) {
		if !e.Open && !e.reaches(q.From, q.To) || in != nil && !in(e) {
			continue
		}
		var found []hit
		if err := r.inSegment(e.name, func(s *segment, want entry) (err error) {
			found, err = r.planSegment(q, s, want)
			return err
		}); err != nil {
			return nil, err
		}
		hits = append(hits, found...)
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.firstSlot, b.firstSlot) })
	return hits, nil
}

// planSegment returns, with an error, the batches that it could find.
func (r *Reader) planSegment(q Query, s *segment, want entry) (hits []hit, err error) {
	s.sources = nil // guests may have come
	if err := r.readRoll(s, 0); err != nil {
		return nil, err
	}
	wanted := make([]bool, len(s.sources))
	first := len(s.sources)
	last := -1
	for i, source := range s.sources {
		wanted[i] = q.Source(source)
		if wanted[i] {
			first = min(first, i)
			last = i
		}
	}
	found, err := s.find(want, q.From, q.To, first, last)
	for _, b := range found {
		hits = append(hits, hit{Position{s.ID, b[0]}, b[1], wanted})
	}
	return hits, err
}
