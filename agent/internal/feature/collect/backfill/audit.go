package backfill

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// The log is compared with narrowSlots polled slots on each side of a period. If that
	// is inconclusive the audit takes wideSlots, or for a coarse log widestSlots.
	narrowSlots = 8
	wideSlots   = 256
	widestSlots = 1024
	// These bound each such read, since a log can be much finer than the interval, or slow to read.
	maxAuditRecords = 300
	maxAuditTime    = 10 * time.Second
	// minSlack is what clocks that count whole seconds can differ by, and still be right.
	minSlack = 2 * time.Second
	// futureSpan is how far ahead records are looked for. A log that runs further ahead has some within it too.
	futureSpan = 26 * time.Hour
	// farFutureYears is further ahead than a log's clock is taken to be wrong.
	farFutureYears = 50
)

// wrongLogError says that the timestamps of a log's records are wrong.
type wrongLogError struct {
	evidence string
}

func (e wrongLogError) Error() string {
	return "the log is not used, since " + e.evidence + "; its clock is probably off, so set history.clock, " +
		"or else check history.timezone and history.points"
}

func isWrongLog(err error) bool {
	_, ok := errors.AsType[wrongLogError](err)
	return ok
}

// endsAudit reports whether there is no point in reading more of a log after an error.
func endsAudit(err error) bool { return isWrongLog(err) || errors.Is(err, ErrNotTried) }

// audit gathers the evidence on whether a log can be believed for the slots in [from, to).
// Its checks return a wrongLogError if it cannot.
type audit struct {
	device   Device
	from, to time.Time

	reader   *logReader
	archive  revise.Archive
	clock    clock.Clock
	fastLogs *sync.Map

	records []*sdk.Reading // from the log, under their own times
	polls   []*sdk.Reading
}

func (b *Backfill) newAudit(device Device, from, to time.Time) *audit {
	return &audit{
		device:   device,
		from:     from,
		to:       to,
		reader:   b.reader,
		archive:  revise.Archive{Store: b.Reviser.Store},
		clock:    b.Reviser.Clock,
		fastLogs: &b.fastLogs,
	}
}

// slack returns how far a record's time may be off and still fill the right slot.
func (a *audit) slack() time.Duration {
	tolerance := a.device.Source.Interval / 2
	if a.device.Tolerance > 0 {
		tolerance = min(tolerance, a.device.Tolerance)
	}
	return max(tolerance, minSlack)
}

// checkSurroundings checks the log by its records outside the period.
func (a *audit) checkSurroundings(ctx context.Context) error {
	futureErr := a.checkFuture(ctx)
	if endsAudit(futureErr) {
		return futureErr
	}
	sidesErr := a.checkSides(ctx)
	return errors.Join(sidesErr, futureErr)
}

// fastLog records that a log's clock was seen to be ahead, and when.
type fastLog struct {
	seen time.Time
	err  error
}

// checkFuture refuses a log that has a record from the future.
func (a *audit) checkFuture(ctx context.Context) error {
	// A coarse log has a record in the future only now and then, so an earlier finding is remembered.
	stored, _ := a.fastLogs.Load(a.device.Source)
	if known, ok := stored.(fastLog); ok && a.from.Before(known.seen) {
		return known.err
	}

	start := a.clock.Now().Add(a.slack())
	lead, err := a.findLead(ctx, start)
	if lead == 0 {
		return err
	}

	// A source that also has records decades ahead computes a value for any time, and so has no clock that could be
	// wrong.
	farLead, _ := a.findLead(ctx, start.AddDate(farFutureYears, 0, 0))
	if farLead > 0 {
		return nil
	}

	err = wrongLogError{evidence: fmt.Sprintf("its records reach at least %v into the future", lead.Round(time.Second))}
	a.fastLogs.Store(a.device.Source, fastLog{seen: a.clock.Now(), err: err})
	return err
}

// findLead looks for a record from a time on, and returns how far in the future that is, or 0.
func (a *audit) findLead(ctx context.Context, from time.Time) (time.Duration, error) {
	var lead time.Duration
	period := ledger.Period{From: from, To: from.Add(futureSpan)}
	_, err := a.reader.read(ctx, a.device, period, func(records []*sdk.Reading) bool {
		// A slow read meets records that were written after it began.
		now := a.clock.Now()
		for _, record := range records {
			ahead := record.Slot.Sub(now)
			if ahead > a.slack() && !record.Slot.Before(period.From) && record.Slot.Before(period.To) {
				lead = max(lead, ahead)
			}
		}
		return lead > 0
	})
	return lead, err
}

// checkSides compares the log with a few polls on each side of the period, and with more if those prove nothing.
func (a *audit) checkSides(ctx context.Context) error {
	result, err := a.compareSides(ctx, narrowSlots)
	if err != nil || result.confirmed {
		return err
	}

	isCoarse := len(a.records) < minCompared && 2*len(a.records) < len(a.polls)
	switch {
	case isCoarse:
		_, err = a.compareSides(ctx, widestSlots)
	case result.needsMore:
		_, err = a.compareSides(ctx, wideSlots)
	}
	return err
}

// compareSides compares the log with a number of slots on each side of the period.
// It compares what it could read, also if it returns an error in reading.
func (a *audit) compareSides(ctx context.Context, slots int64) (agreement, error) {
	sides, err := a.findSides(slots)
	if err != nil {
		return agreement{}, err
	}

	a.polls = nil
	var readErrs []error
	for _, side := range sides {
		first := len(a.polls)
		if err := a.addPolls(side); err != nil {
			return agreement{}, err
		}
		if len(a.polls) == first {
			continue
		}

		// A log is slow to read, so the narrow comparison skips the records before the first poll. Only the search for
		// a lag needs them.
		if slots == narrowSlots {
			side.From = a.polls[first].Slot
		}
		if err := a.addRecords(ctx, side); err != nil {
			readErrs = append(readErrs, err)
		}
	}

	result, err := a.comparePoints(ledger.Period{})
	return result, errors.Join(err, errors.Join(readErrs...))
}

// findSides returns a number of slots up to the last Good one before the period, and as many from the first after it.
func (a *audit) findSides(slots int64) ([]revise.Window, error) {
	source := a.device.Source
	before, err := a.archive.LastGoodSlots(check.Lookup{Source: source, Points: a.device.Logged, Before: a.from})
	if err != nil {
		return nil, err
	}
	after, err := a.archive.NextGoodSlots(source, a.device.Logged, a.to, slots)
	if err != nil {
		return nil, err
	}

	length := time.Duration(slots) * source.Interval
	var sides []revise.Window
	if len(before) > 0 {
		side := before[0]
		side.From = side.From.Add(-length)
		sides = append(sides, side)
	}
	if len(after) > 0 {
		side := after[0]
		side.To = clamp(after[len(after)-1].To, side.From, side.From.Add(length))
		sides = append(sides, side)
	}
	return sides, nil
}

// addRecords takes the log's records in a window, as far as the bounds of an audit allow.
func (a *audit) addRecords(ctx context.Context, window revise.Window) error {
	count := 0
	start := time.Now()
	enough := func(records []*sdk.Reading) bool {
		count += len(records)
		return count >= maxAuditRecords || time.Since(start) >= maxAuditTime
	}

	records, err := a.reader.read(ctx, a.device, ledger.Period{From: window.From, To: window.To}, enough)
	a.records = append(a.records, records...)
	return err
}

// addPolls adds the polled readings of a window. It skips backfilled and imported ones, which may have come from this
// same log.
func (a *audit) addPolls(window revise.Window) error {
	return a.archive.Read([]revise.Window{window}, func(reading *sdk.Reading) {
		if reading.Flags&(sdk.Backfilled|sdk.Imported) == 0 {
			a.polls = append(a.polls, reading)
		}
	})
}

// addLatestPolls adds the device's most recent polls. If a counter rested at a round value around the period and has
// moved since, they show how finely it counts. A log with a slow clock has that later movement inside the period, which
// would otherwise pass for rounding.
func (a *audit) addLatestPolls() error {
	lookup := check.Lookup{Source: a.device.Source, Points: a.device.Logged, Before: a.clock.Now()}
	latest, err := a.archive.LastGoodSlots(lookup)
	if err != nil || len(latest) == 0 {
		return err
	}

	window := latest[0]
	window.From = window.From.Add(-narrowSlots * a.device.Source.Interval)
	return a.addPolls(window)
}

// checkPeriod checks the log again with the period's own records, which may be all that it has.
func (a *audit) checkPeriod(records []*sdk.Reading, complete bool) error {
	if len(records) == 0 {
		return nil
	}
	if err := a.addPolls(revise.Window{Device: ledger.KeyOf(a.device.Source), From: a.from, To: a.to}); err != nil {
		return err
	}
	if err := a.addLatestPolls(); err != nil {
		return err
	}
	a.records = append(a.records, records...)

	var fullyRead ledger.Period
	if complete {
		margin := a.slack() + 2*a.device.Source.Interval
		fullyRead = ledger.Period{From: a.from.Add(-margin), To: a.to.Add(margin)}
	}
	_, err := a.comparePoints(fullyRead)
	return err
}

// comparePoints compares the records with the polls for each logged point.
// fullyRead is a period of which no record is left unread.
func (a *audit) comparePoints(fullyRead ledger.Period) (agreement, error) {
	var all agreement
	for _, point := range a.device.Logged {
		result := a.comparisonFor(point, fullyRead).compare()
		if result.contradiction != "" {
			return result, wrongLogError{evidence: result.contradiction}
		}
		all.confirmed = all.confirmed || result.confirmed
		all.needsMore = all.needsMore || result.needsMore
	}
	return all, nil
}

// comparisonFor gathers the values of one point, as the meter shows them.
func (a *audit) comparisonFor(point int, fullyRead ledger.Period) comparison {
	source := a.device.Source
	var logged, polled []timedValue
	for _, record := range a.records {
		logged = appendNumber(logged, record.Slot, record.Slot, record.Values[point])
	}
	for _, poll := range a.polls {
		polled = appendNumber(polled, poll.Slot, poll.CollectedAt, revise.ValueAsShown(poll, source, point))
	}

	return comparison{
		point:     source.Points[point],
		logged:    sortedByTime(logged),
		polled:    sortedByTime(polled),
		interval:  source.Interval,
		slack:     a.slack(),
		fullyRead: fullyRead,
	}
}

// appendNumber appends a value if it is a finite number.
func appendNumber(values []timedValue, earliest, at time.Time, value sdk.Value) []timedValue {
	number := value.Float()
	if !value.Type().Numeric() || math.IsNaN(number) || math.IsInf(number, 0) {
		return values
	}
	return append(values, timedValue{at: at, value: number, earliest: earliest})
}

// sortedByTime sorts values in place, and drops those that were read twice.
func sortedByTime(values []timedValue) []timedValue {
	slices.SortStableFunc(values, func(a, b timedValue) int { return a.at.Compare(b.at) })
	return slices.CompactFunc(values, func(a, b timedValue) bool { return a.at.Equal(b.at) })
}
