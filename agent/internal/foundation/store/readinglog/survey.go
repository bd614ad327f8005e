package readinglog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// survey is what the segments hold of a period in which damage may have taken records.
type survey struct {
	from, to time.Time
	atStart  bool

	readings, outages *ledger.Ledger
	sources           knownSources
	// roll is that of the damaged segment if rollIsOwn, and otherwise that of the nearest one.
	roll      []ledger.Enrollment
	rollIsOwn bool
}

func newSurvey(span catalog.Span, atStart bool) *survey {
	from, to := span.Period()
	return &survey{
		from:     from,
		to:       to,
		atStart:  atStart,
		readings: ledger.New(),
		outages:  ledger.New(),
		sources:  knownSources{},
	}
}

// findRoll reads a segment's roll. A segment that is gone most likely had the roll of the nearest one.
func (s *survey) findRoll(r *Reader, segment int64) error {
	distance := func(e catalog.Entry) int64 { return max(e.ID-segment, segment-e.ID) }
	entries := r.files.Entries(catalog.Readings)
	slices.SortStableFunc(entries, func(a, b catalog.Entry) int { return cmp.Compare(distance(a), distance(b)) })
	s.rollIsOwn = len(entries) > 0 && entries[0].ID == segment

	for _, e := range entries {
		roll, err := r.RollOf(e.ID)
		if err != nil {
			return err
		}
		if roll != nil {
			s.roll = roll
			break
		}
	}
	for _, e := range s.roll {
		s.sources.add(e.Source)
	}
	return nil
}

func (s *survey) add(record sdk.Record) error {
	s.sources.add(SourceOf(record))
	if record.Kind() == sdk.KindOutage {
		return s.outages.Add(record)
	}
	return s.readings.Add(record)
}

// enqueueOutages corrects the ledger, and queues outages for the slots that have no record. due is the slot before
// which every device had its records at the segment's last commit.
func (s *survey) enqueueOutages(l *ledger.Ledger, q *queue, taken catalog.TakenBefore, due int64, now time.Time) error {
	if err := s.restoreReadings(l); err != nil {
		return err
	}
	known, err := s.knownSlotsWithoutRecord(l)
	if err != nil {
		return err
	}
	unknown, err := s.unknownSlots(l, now)
	if err != nil {
		return err
	}
	if err := q.addForLacking(l, known, taken); err != nil {
		return err
	}
	// The slots that were still due at the last commit may never have had records, and then no output has them.
	return q.addForLacking(l, unknown, taken.UpTo(due))
}

// restoreReadings enters the surviving readings in the ledger. They can be earlier revisions than the ledger had.
func (s *survey) restoreReadings(l *ledger.Ledger) error {
	for _, key := range s.readings.Keys() {
		runs, err := s.readings.Runs(key, s.from, s.to)
		if err != nil {
			return err
		}
		for _, run := range runs {
			if err := l.Put(key, run); err != nil {
				return err
			}
		}
	}
	return nil
}

// knownSlotsWithoutRecord returns outages for the slots that the ledger knows and the segments lack.
func (s *survey) knownSlotsWithoutRecord(l *ledger.Ledger) ([]*sdk.Outage, error) {
	var outages []*sdk.Outage
	err := eachSelectedRun(l, Query{Source: anySource}, s.from, s.to, func(key ledger.Key, run ledger.Run) error {
		// If the lost record was an outage, it is stored again with its original quality and reason.
		found := s.outages
		if !run.Outage {
			found = s.readings
			run.Quality = sdk.BadDataLost
			run.Reason = seglog.DamageReason
		}
		parts, err := found.Clip(s.sources.outage(key, run))
		outages = append(outages, parts...)
		return err
	})
	return outages, err
}

// unknownSlots returns outages for the slots that should have a record according to the roll, but are not in the
// ledger.
func (s *survey) unknownSlots(l *ledger.Ledger, now time.Time) ([]*sdk.Outage, error) {
	starts, err := s.firstSlots(l, now)
	if err != nil {
		return nil, err
	}
	var outages []*sdk.Outage
	for _, key := range slices.SortedFunc(maps.Keys(starts), ledger.Key.Compare) {
		run, err := s.expectedRun(l, key, starts[key], now)
		if err != nil {
			return nil, err
		}
		if !run.From.Before(run.To) {
			continue
		}
		run.Quality = sdk.BadDataLost
		run.Reason = seglog.DamageReason
		if s.sources[key] != nil {
			run.Layout = nil
		}
		parts, err := l.Clip(s.sources.outage(key, run))
		if err != nil {
			return nil, err
		}
		outages = append(outages, parts...)
	}
	return outages, nil
}

// firstSlots returns, for each device on the roll, a run with its interval and the first slot that needed a record. If
// the damaged segment's own roll is lost, a neighbour's roll is used only where the ledger has the device on its roll
// with the same schedule.
func (s *survey) firstSlots(l *ledger.Ledger, now time.Time) (map[ledger.Key]ledger.Run, error) {
	fromSegment := map[ledger.Key]ledger.Run{}
	for _, e := range s.roll {
		if !e.First.IsZero() {
			fromSegment[ledger.KeyOf(e.Source)] = ledger.Run{From: e.First, Interval: e.Source.Interval}
		}
	}
	if s.rollIsOwn {
		return fromSegment, nil
	}

	states, err := l.Roll(now)
	if err != nil {
		return nil, err
	}
	fromLedger := map[ledger.Key]ledger.Run{}
	for _, state := range states {
		first := state.Due
		if run, ok := fromSegment[state.Key]; ok && run.Schedule() == state.Schedule && run.From.Before(first) {
			first = run.From
		}
		fromLedger[state.Key] = ledger.Run{From: first, Interval: state.Schedule.Interval}
	}
	return fromLedger, nil
}

// expectedRun extends a run from a device's first slot to all the slots of the period that should have a record. The
// slots between the device's last record and now count only while the store is being opened. At other times the ledger
// in memory knows every stored record, and those slots may have polls in flight.
func (s *survey) expectedRun(l *ledger.Ledger, key ledger.Key, run ledger.Run, now time.Time) (ledger.Run, error) {
	schedule := run.Schedule()
	// The damaged segment may also have held the outage for the downtime before the device's first slot.
	earlier, err := l.Runs(key, s.from.Add(-run.Interval), run.From)
	if err != nil {
		return run, err
	}
	if len(earlier) > 0 {
		run.From = schedule.Ceil(earlier[0].From)
		run.Layout = earlier[len(earlier)-1].Layout
	}

	state, err := l.State(key, now)
	if err != nil {
		return run, err
	}
	if state != nil {
		run.To = state.Due
	}
	if s.atStart && now.After(run.To) {
		run.To = schedule.Ceil(now)
	}
	return run.Within(s.from, s.to), nil
}
