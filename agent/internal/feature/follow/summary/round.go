package summary

import (
	"context"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/consumer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A round ends once it has both minRoundRecords records and minRoundQuarters dirty quarter hours, which bounds the work
// that is wasted if the agent stops. With a limit on records alone, a large plant would recompute the same quarter hour
// in every round.
const (
	minRoundRecords  = 1 << 20
	minRoundQuarters = 3
)

// round is what a scan of new records has found.
type round struct {
	// dirty has the sources with new readings, by the start of the quarter hour.
	dirty   map[int64][]*sourceSpan
	sources map[*sdk.Source]*sourceSpan
	records int
	end     store.Position
	// full is set if the round has reached its limit, so that more records are waiting in the store.
	full bool
}

// sourceSpan is the slots that a round has seen of one source.
type sourceSpan struct {
	device      ledger.Key
	entries     []*Entry
	first, last int64
	// quarter is the quarter hour of the last reading. It saves most readings a look-up in round.dirty.
	quarter int64
}

// scanRound reads a round of new records, and notes in the book which series had readings when.
func (s *summarizer) scanRound(ctx context.Context) (*round, error) {
	r := &round{dirty: map[int64][]*sourceSpan{}, sources: map[*sdk.Source]*sourceSpan{}}
	s.revisions.startRound()
	visit := func(_ store.Position, records []sdk.Record) (int, error) {
		if r.isLargeEnough() {
			r.full = true
			return 0, nil
		}
		r.add(records, s.entriesOf)
		s.revisions.add(records)
		return len(records), ctx.Err()
	}
	end, err := consumer.Scan(s.reader, store.Readings, s.book.position, consumer.NoLimit, visit)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.end = end

	for _, span := range r.sources {
		for _, e := range span.entries {
			e.First = min(e.First, span.first)
			e.Last = max(e.Last, span.last)
			e.changed = true
		}
	}
	return r, nil
}

func (r *round) isLargeEnough() bool {
	return r.records >= minRoundRecords && (len(r.dirty) == 0 || len(r.dirty) >= minRoundQuarters)
}

func (r *round) add(records []sdk.Record, entriesOf func(*sdk.Source) []*Entry) {
	r.records += len(records)
	for _, record := range records {
		reading, ok := record.(*sdk.Reading)
		if !ok || reading.Revision == 0 {
			continue
		}
		slot := reading.Slot.UnixNano()
		span := r.sources[reading.Source]
		if span == nil {
			entries := slices.DeleteFunc(entriesOf(reading.Source), func(e *Entry) bool { return e == nil })
			device := ledger.KeyOf(reading.Source)
			span = &sourceSpan{device: device, entries: entries, first: slot, last: slot, quarter: math.MinInt64}
			r.sources[reading.Source] = span
		}
		span.first = min(span.first, slot)
		span.last = max(span.last, slot)

		quarter := Floor(slot, Quarter)
		if quarter != span.quarter && len(span.entries) > 0 {
			span.quarter = quarter
			r.dirty[quarter] = append(r.dirty[quarter], span)
		}
	}
}
