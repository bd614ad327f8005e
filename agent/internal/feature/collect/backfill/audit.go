package backfill

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// The log is compared with so many polled slots on each side of a period. If
	// that leaves a doubt it takes the wide number, or for a coarse log the widest.
	narrowSlots = 8
	wideSlots   = 256
	widestSlots = 1024
	// These bound each such read, of a log that is much finer than the interval or slow to read.
	maxAuditRecords = 300
	maxAuditTime    = 10 * time.Second
	// minSlack is what clocks that count whole seconds can differ by, and still be right.
	minSlack = 2 * time.Second
	// futureSpan is how far ahead records are looked for. A log that runs further ahead has some within it too.
	futureSpan = 26 * time.Hour
)

// wrongLogError says that a log's records are not of the times that they bear.
type wrongLogError struct{ evidence string }

func (e wrongLogError) Error() string {
	return "the log is not used, since " + e.evidence + "; its clock is probably off, so set history.clock, " +
		"or else check history.timezone and history.points"
}

func isWrongLog(err error) bool {
	_, ok := errors.AsType[wrongLogError](err)
	return ok
}

// audit gathers the evidence on whether a log can be believed for the slots in [from, to).
type audit struct {
	*Backfill
	device   Device
	from, to time.Time

	records []*sdk.Reading // under their own times
	polls   []*sdk.Reading
}

// slack returns how far a record's time may be off and still fill the right slot.
func (a *audit) slack() time.Duration {
	tolerance := a.device.Source.Interval / 2
	if a.device.Tolerance > 0 {
		tolerance = min(tolerance, a.device.Tolerance)
	}
	return max(tolerance, minSlack)
}

// fetch returns the log's record for each wanted slot in [from, to), and none if the log proves to be wrong.
func (b *Backfill) fetch(ctx context.Context, d Device, h history, from, to time.Time, wanted func(slot time.Time) bool) ([]*sdk.Reading, error) {
	a := &audit{Backfill: b, device: d, from: from, to: to}
	unread := a.lookAround(ctx)
	if isWrongLog(unread) || errors.Is(unread, ErrNotTried) {
		return nil, unread
	}
	records, failure := b.read(ctx, d, periodOf(d, h, from, to), nil)
	if unread != nil {
		if failure != nil {
			return nil, failure
		}
		// The log answers now. If it fails again, it is one that refuses times for which it has no record.
		unread = a.lookAround(ctx)
		if isWrongLog(unread) || errors.Is(unread, ErrNotTried) || ctx.Err() != nil {
			return nil, unread
		}
	}
	if err := a.comparePeriod(records, failure == nil); err != nil {
		return nil, err
	}
	return nearestRecords(d, h, records, from, to, wanted, failure == nil), failure
}

// lookAround judges the log by its records outside the period.
func (a *audit) lookAround(ctx context.Context) error {
	failure := a.lookAhead(ctx)
	if isWrongLog(failure) || errors.Is(failure, ErrNotTried) {
		return failure
	}
	f, err := a.compareSides(ctx, narrowSlots)
	switch {
	case err != nil || f.confirms:
	case len(a.records) < minCompared && 2*len(a.records) < len(a.polls):
		_, err = a.compareSides(ctx, widestSlots)
	case f.doubts:
		_, err = a.compareSides(ctx, wideSlots)
	}
	return errors.Join(err, failure)
}

// lookAhead refuses a log that has a record from the future.
func (a *audit) lookAhead(ctx context.Context) error {
	// A coarse log shows such a record only now and then, so the finding is kept.
	if known, ok := a.fastLogs.Load(a.device.Source); ok && a.from.Before(known.(fastLog).seen) {
		return known.(fastLog).err
	}
	start := a.Clock.Now().Add(a.slack())
	lead, err := a.leadOfLog(ctx, start)
	if lead == 0 {
		return err
	}
	// A source that computes a value for any time that it is asked for has no clock to be wrong.
	if farLead, _ := a.leadOfLog(ctx, start.AddDate(50, 0, 0)); farLead > 0 {
		return nil
	}
	err = wrongLogError{fmt.Sprintf("its records reach at least %v into the future", lead.Round(time.Second))}
	a.fastLogs.Store(a.device.Source, fastLog{seen: a.Clock.Now(), err: err})
	return err
}

// fastLog is the finding that a log was ahead at some time.
type fastLog struct {
	seen time.Time
	err  error
}

// leadOfLog returns how far in the future it has found a record from a time on, or 0.
func (a *audit) leadOfLog(ctx context.Context, from time.Time) (lead time.Duration, err error) {
	period := ledger.Period{From: from, To: from.Add(futureSpan)}
	_, err = a.read(ctx, a.device, period, func(records []*sdk.Reading) bool {
		// A slow read meets records that were written after it began.
		now := a.Clock.Now()
		for _, r := range records {
			if ahead := r.Slot.Sub(now); ahead > a.slack() && !r.Slot.Before(period.From) && r.Slot.Before(period.To) {
				lead = max(lead, ahead)
			}
		}
		return lead > 0
	})
	return lead, err
}

// compareSides compares the log with so many slots up to the last Good one before the period, and from the first after it.
func (a *audit) compareSides(ctx context.Context, slots int64) (finding, error) {
	source := a.device.Source
	archive := Archive{a.Store}
	before, err := archive.lastGoodSlots([]check.Lookup{{Source: source, Points: a.device.Logged, Before: a.from}})
	if err != nil {
		return finding{}, err
	}
	after, err := archive.nextGoodSlots(source, a.device.Logged, a.to, slots)
	if err != nil {
		return finding{}, err
	}
	length := time.Duration(slots) * source.Interval
	var sides []window
	if len(before) > 0 {
		last := before[0]
		sides = append(sides, window{last.key, last.from.Add(-length), last.to})
	}
	if len(after) > 0 {
		first := after[0]
		sides = append(sides, window{first.key, first.from, clamp(after[len(after)-1].to, first.from, first.from.Add(length))})
	}

	a.polls = nil
	var failure error
	for _, side := range sides {
		known := len(a.polls)
		if err := a.addPolls(side); err != nil {
			return finding{}, err
		}
		if len(a.polls) == known {
			continue
		}
		// A log is slow to read, and only the search for a shift needs records beyond the polls.
		if slots == narrowSlots {
			side.from = a.polls[known].Slot
		}
		count := 0
		start := time.Now()
		records, err := a.read(ctx, a.device, ledger.Period{From: side.from, To: side.to}, func(records []*sdk.Reading) bool {
			count += len(records)
			return count >= maxAuditRecords || time.Since(start) >= maxAuditTime
		})
		a.records = append(a.records, records...)
		failure = errors.Join(failure, err)
	}
	f, err := a.judge(ledger.Period{})
	return f, errors.Join(err, failure)
}

// addPolls takes the readings in a window that were polled, since the others may have come from this very log.
func (a *audit) addPolls(w window) error {
	return Archive{a.Store}.read([]window{w}, func(r *sdk.Reading) {
		if r.Flags&(sdk.Backfilled|sdk.Imported) == 0 {
			a.polls = append(a.polls, r)
		}
	})
}

// addLatestPolls shows how finely a counter counts, if it rested at a round value
// around the period and has moved since. A log with a slow clock has that movement in the period.
func (a *audit) addLatestPolls() error {
	lookup := check.Lookup{Source: a.device.Source, Points: a.device.Logged, Before: a.Clock.Now()}
	latest, err := Archive{a.Store}.lastGoodSlots([]check.Lookup{lookup})
	if err != nil || len(latest) == 0 {
		return err
	}
	last := latest[0]
	last.from = last.from.Add(-narrowSlots * a.device.Source.Interval)
	return a.addPolls(last)
}

// comparePeriod judges the log again with the period's own records, which may be all that it has.
func (a *audit) comparePeriod(records []*sdk.Reading, complete bool) error {
	if len(records) == 0 {
		return nil
	}
	if err := a.addPolls(window{ledger.KeyOf(a.device.Source), a.from, a.to}); err != nil {
		return err
	}
	if err := a.addLatestPolls(); err != nil {
		return err
	}
	a.records = append(a.records, records...)
	var whole ledger.Period
	if complete {
		margin := a.slack() + 2*a.device.Source.Interval
		whole = ledger.Period{From: a.from.Add(-margin), To: a.to.Add(margin)}
	}
	_, err := a.judge(whole)
	return err
}

// judge compares each logged point, as the meter shows it. whole is a period of which no record is left unread.
func (a *audit) judge(whole ledger.Period) (sum finding, err error) {
	source := a.device.Source
	for _, point := range a.device.Logged {
		c := comparison{
			point:     source.Points[point],
			interval:  source.Interval,
			slack:     a.slack(),
			wholeFrom: whole.From,
			wholeTo:   whole.To,
		}
		for _, r := range a.records {
			c.logged = appendNumber(c.logged, r.Slot, r.Slot, r.Values[point])
		}
		for _, r := range a.polls {
			c.polled = appendNumber(c.polled, r.Slot, r.CollectedAt, asShown(r, source, point))
		}
		c.logged = inOrder(c.logged)
		c.polled = inOrder(c.polled)
		f := c.compare()
		if f.contradiction != "" {
			return f, wrongLogError{f.contradiction}
		}
		sum.confirms = sum.confirms || f.confirms
		sum.doubts = sum.doubts || f.doubts
	}
	return sum, nil
}

func appendNumber(values []timedValue, earliest, at time.Time, v sdk.Value) []timedValue {
	if f := v.Float(); v.Type().Numeric() && !math.IsNaN(f) && !math.IsInf(f, 0) {
		return append(values, timedValue{at: at, value: f, earliest: earliest})
	}
	return values
}

// inOrder sorts values by time, and drops those that were read twice.
func inOrder(values []timedValue) []timedValue {
	slices.SortStableFunc(values, func(a, b timedValue) int { return a.at.Compare(b.at) })
	return slices.CompactFunc(values, func(a, b timedValue) bool { return a.at.Equal(b.at) })
}
