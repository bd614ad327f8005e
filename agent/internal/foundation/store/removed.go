package store

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// WholeFrom returns the zero time if the store has removed or lost none of the records that a
// query selects. Otherwise it returns the time from which it has them all, which can be after the period.
func (r *Reader) WholeFrom(q Query) (wholeFrom time.Time, err error) {
	spans := r.removedSpans()
	if !slices.ContainsFunc(spans, func(s span) bool { return s.reaches(q.From, q.To) }) && len(r.Losses()) == 0 {
		return time.Time{}, nil
	}
	// The spans say only where something may be gone. The ledger says what should be there.
	err = r.Ledger(func(l *ledger.Ledger) error {
		wholeFrom = time.Time{}
		gone, err := lostFrom(l, q)
		if err != nil {
			return err
		}
		for _, s := range spans {
			removed, err := r.removedWithin(l, s, q)
			if err != nil {
				return err
			}
			gone = append(gone, removed...)
		}
		affected := false
		for _, p := range gone {
			affected = affected || p.From.Before(q.To)
			if p.To.After(wholeFrom) {
				wholeFrom = p.To
			}
		}
		if !affected {
			wholeFrom = time.Time{}
		}
		return nil
	})
	return wholeFrom, err
}

// lostFrom returns the periods, from the query's start on, that the ledger has as lost.
func lostFrom(l *ledger.Ledger, q Query) (lost []ledger.Period, err error) {
	end := time.Unix(0, math.MaxInt64)
	for _, key := range l.Keys() {
		if !q.Source(&sdk.Source{Site: key.Site, Input: key.Input, Device: key.Device}) {
			continue
		}
		runs, err := l.Runs(key, q.From, end)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			run = run.Within(q.From, end)
			if run.Outage && run.Quality == sdk.BadDataLost && run.Slots() > 0 {
				lost = append(lost, ledger.Period{From: run.From, To: run.To})
			}
		}
	}
	return lost, nil
}

// removedSpans returns the slots of which records may be gone though the ledger has them.
func (r *Reader) removedSpans() (spans []span) {
	kept := noSlots
	for _, e := range r.entries(Readings) {
		kept = kept.join(e.span)
	}
	r.inCatalog(func(c *catalog) {
		spans = slices.Clone(c.Expired)
		for _, l := range c.Losses {
			if !l.Settled && l.tookReadings() && !l.Slots.empty() { // its outages may not be stored yet
				spans = append(spans, l.Slots)
			}
		}
		// A catalog that was made anew has forgotten what went before.
		if first := c.of(Readings); len(first) > 0 && first[0].ID > 1 {
			spans = append(spans, span{math.MinInt64, kept.First - 1})
		}
	})
	return spans
}

// hasForgotten reports whether the ledger knows nothing of a removed span's first slot, as when
// it was rebuilt from the segments that were left. It cannot then say whose records were there.
func hasForgotten(l *ledger.Ledger, s span) (bool, error) {
	if s.First == math.MinInt64 { // no record is known to have been there
		return false, nil
	}
	from, to := span{s.First, s.First}.period()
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

// removedWithin returns the periods in a span, from the query's start on, whose records the ledger knows and the segments lack.
func (r *Reader) removedWithin(l *ledger.Ledger, s span, q Query) (removed []ledger.Period, err error) {
	from, to := s.period()
	if q.From.After(from) {
		from = q.From
	}
	if !from.Before(to) {
		return nil, nil
	}
	forgotten, err := hasForgotten(l, s)
	if forgotten || err != nil {
		return []ledger.Period{{From: from, To: to.Add(time.Second - 1).Truncate(time.Second)}}, err
	}
	stored := ledger.New()
	err = r.query(Query{from, to, q.Source}, nil, func(record sdk.Record) error {
		if o, ok := record.(*sdk.Outage); ok && o.Quality == sdk.BadDataLost {
			return nil // it stands for readings that are gone
		}
		return stored.Add(record)
	})
	if err != nil {
		return nil, err
	}
	for _, key := range l.Keys() {
		source := sdk.Source{Site: key.Site, Input: key.Input, Device: key.Device}
		if !q.Source(&source) {
			continue
		}
		runs, err := l.Runs(key, from, to)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			run = run.Within(from, to)
			if run.Slots() == 0 {
				continue
			}
			source.Interval = run.Interval
			parts, err := stored.Clip(&sdk.Outage{Source: &source, From: run.From, To: run.To})
			if err != nil {
				return nil, err
			}
			for _, part := range parts {
				removed = append(removed, ledger.Period{From: part.From, To: part.To})
			}
		}
	}
	return removed, nil
}

// BlocksWholeFrom is [Reader.WholeFrom] for the blocks of the selected runs.
func (r *Reader) BlocksWholeFrom(from, to time.Time, selects func(*sdk.Run) bool) (wholeFrom time.Time, err error) {
	runs, err := r.Runs()
	if err != nil {
		return time.Time{}, err
	}
	affected := false
	for _, run := range runs {
		if !selects(run.Run) || !run.Ended.IsZero() && run.Ended.Before(from) {
			continue
		}
		if !run.Started.Before(to) && !affected {
			break
		}
		missing, err := r.Missing(run, Stretch{0, math.MaxInt64})
		if err != nil {
			return time.Time{}, err
		}
		if len(missing) == 0 {
			continue
		}
		resumes, err := r.timeOfBlockFrom(run, missing[len(missing)-1].End)
		if err != nil {
			return time.Time{}, err
		}
		if resumes.After(from) && resumes.After(wholeFrom) {
			affected = true
			wholeFrom = resumes
		}
	}
	return wholeFrom, nil
}

// timeOfBlockFrom returns the time of a run's first stored block from a sample on or, if there
// is none, a time after the run. It rounds up to a millisecond, which is what a user is shown.
func (r *Reader) timeOfBlockFrom(run *Run, sample int64) (time.Time, error) {
	at := time.Now()
	if !run.Ended.IsZero() {
		at = run.Ended.Add(1)
	}
	errFound := errors.New("found")
	err := r.Samples(run, Stretch{sample, math.MaxInt64}, func(b *sdk.Block) error {
		at = b.Time
		return errFound
	})
	if err != nil && !errors.Is(err, errFound) {
		return time.Time{}, err
	}
	return at.Add(time.Millisecond - 1).Truncate(time.Millisecond).UTC(), nil
}
