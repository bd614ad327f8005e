package readinglog

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Unsummarized returns, in order, the periods of which readings may be gone without the summaries having them.
func (r *Reader) Unsummarized() []ledger.Period {
	var periods []ledger.Period
	r.files.WithCatalog(func(c *catalog.Contents) {
		for _, span := range c.Unsummarized {
			from, to := span.Period()
			periods = append(periods, ledger.Period{From: from, To: to})
		}
	})
	return periods
}

// WholeFrom returns the zero time if the store has removed or lost none of the records that a
// query selects. Otherwise it returns the time from which it has them all, which can be after the period.
func (r *Reader) WholeFrom(q Query) (time.Time, error) { return wholeFrom(r, q, true) }

// KeptFrom is [Reader.WholeFrom] without the slots that are an outage of lost data, which another store may have filled.
func (r *Reader) KeptFrom(q Query) (time.Time, error) { return wholeFrom(r, q, false) }

func wholeFrom(r *Reader, q Query, withLost bool) (time.Time, error) {
	var spans []catalog.Span
	hasLosses := false
	r.files.Refresh()
	r.files.WithCatalog(func(c *catalog.Contents) {
		spans = removedSpans(c)
		hasLosses = withLost && len(c.Losses) > 0
	})
	if !hasLosses && !slices.ContainsFunc(spans, func(s catalog.Span) bool { return s.Reaches(q.From, q.To) }) {
		return time.Time{}, nil
	}

	// The spans say only where something may be gone. The ledger says what should be there.
	var gone []ledger.Period
	err := r.Ledger(func(l *ledger.Ledger) (err error) {
		gone = nil
		if withLost {
			gone, err = lostPeriods(l, q)
			if err != nil {
				return err
			}
		}
		for _, span := range spans {
			removed, err := removedWithin(r, l, span, q)
			if err != nil {
				return err
			}
			gone = append(gone, removed...)
		}
		return nil
	})
	if err != nil {
		return time.Time{}, err
	}

	if !slices.ContainsFunc(gone, func(p ledger.Period) bool { return p.From.Before(q.To) }) {
		return time.Time{}, nil
	}
	last := slices.MaxFunc(gone, func(a, b ledger.Period) int { return a.To.Compare(b.To) })
	return last.To, nil
}

// removedSpans returns the slots of which records may be gone though the ledger has them.
func removedSpans(c *catalog.Contents) []catalog.Span {
	spans := slices.Clone(c.Expired)
	for _, loss := range c.Losses {
		if !loss.Reported && loss.TookReadings() && !loss.Slots.Empty() { // Its outages may not be stored yet.
			spans = append(spans, loss.Slots)
		}
	}

	// A rebuilt catalog has no list of expired spans, so anything before its oldest segment may have been removed.
	entries := c.Entries(catalog.Readings)
	if len(entries) > 0 && entries[0].ID > 1 {
		kept := catalog.NoSlots
		for _, e := range entries {
			kept = kept.Join(e.Span)
		}
		spans = append(spans, catalog.Span{First: math.MinInt64, Last: kept.First - 1})
	}
	return spans
}

func sourceOfKey(key ledger.Key) *sdk.Source {
	return &sdk.Source{Site: key.Site, Input: key.Input, Device: key.Device}
}

// eachSelectedRun yields the part in [from, to) of each run of the devices that a query selects. Readings
// that follow each other can come as one run, whatever their qualities.
func eachSelectedRun(l *ledger.Ledger, q Query, from, to time.Time, yield func(ledger.Key, ledger.Run) error) error {
	for _, key := range l.Keys() {
		if !q.Source(sourceOfKey(key)) {
			continue
		}
		var yieldErr error
		each := func(run ledger.Run) bool {
			yieldErr = yield(key, run)
			return yieldErr == nil
		}
		err := l.History(key).WalkFolded(from, to, func(run ledger.Run) bool {
			if run.Mix != nil {
				return each(run)
			}
			run.Unfold()(each)
			return yieldErr == nil
		})
		if err := cmp.Or(err, yieldErr); err != nil {
			return err
		}
	}
	return nil
}

// widen makes the only period of a list cover [from, to) too. Only the two ends of what is gone matter.
func widen(hull []ledger.Period, from, to time.Time) []ledger.Period {
	if len(hull) == 0 {
		return []ledger.Period{{From: from, To: to}}
	}
	if from.Before(hull[0].From) {
		hull[0].From = from
	}
	if to.After(hull[0].To) {
		hull[0].To = to
	}
	return hull
}

// lostPeriods returns a period around the slots, from the query's start on, that the ledger has as lost.
func lostPeriods(l *ledger.Ledger, q Query) ([]ledger.Period, error) {
	var lost []ledger.Period
	err := eachSelectedRun(l, q, q.From, time.Unix(0, math.MaxInt64), func(_ ledger.Key, run ledger.Run) error {
		if run.Outage && run.Quality == sdk.BadDataLost {
			lost = widen(lost, run.From, run.To)
		}
		return nil
	})
	return lost, err
}

// isUnknownToLedger reports whether the ledger has no run for a removed span's first slot, as when the ledger was
// rebuilt from the remaining segments. It then cannot say which devices had records in the span.
func isUnknownToLedger(l *ledger.Ledger, span catalog.Span) (bool, error) {
	if span.First == math.MinInt64 { // No record is known to have been there.
		return false, nil
	}
	from, to := catalog.Span{First: span.First, Last: span.First}.Period()
	for _, key := range l.Keys() {
		runs, err := l.RunsBefore(key, to, 1)
		if err != nil {
			return false, err
		}
		if len(runs) > 0 && runs[0].To.After(from) {
			return false, nil
		}
	}
	return true, nil
}

// removedWithin returns a period around the slots in a span, from the query's start on,
// whose records the ledger knows and the segments lack.
func removedWithin(r *Reader, l *ledger.Ledger, span catalog.Span, q Query) ([]ledger.Period, error) {
	from, to := span.Period()
	if q.From.After(from) {
		from = q.From
	}
	if !from.Before(to) {
		return nil, nil
	}
	unknown, err := isUnknownToLedger(l, span)
	if err != nil {
		return nil, err
	}
	if unknown {
		nextSecond := to.Add(time.Second - 1).Truncate(time.Second)
		return []ledger.Period{{From: from, To: nextSecond}}, nil
	}

	stored := ledger.New()
	err = r.query(Query{From: from, To: to, Source: q.Source}, nil, func(record sdk.Record) error {
		if outage, ok := record.(*sdk.Outage); ok && outage.Quality == sdk.BadDataLost {
			return nil // It stands for readings that are gone.
		}
		return stored.Add(record)
	})
	if err != nil {
		return nil, err
	}

	var removed []ledger.Period
	err = eachSelectedRun(l, q, from, to, func(key ledger.Key, run ledger.Run) error {
		source := sourceOfKey(key)
		source.Interval = run.Interval
		parts, err := stored.Clip(&sdk.Outage{Source: source, From: run.From, To: run.To})
		for _, part := range parts {
			removed = widen(removed, part.From, part.To)
		}
		return err
	})
	return removed, err
}
