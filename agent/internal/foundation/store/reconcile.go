package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const reasonDamage = "lost to damage on the disk"

func anySource(*sdk.Source) bool { return true }

// devices has a source for each device that it has been shown.
type devices map[ledger.Key]*sdk.Source

// outage returns a run as an outage. Where a device's description is lost, the ledger knows enough.
func (d devices) outage(key ledger.Key, run ledger.Run) *sdk.Outage {
	source := d[key]
	schedule := run.Schedule()
	if source == nil || source.Interval != run.Interval || source.Offset != schedule.Offset ||
		run.Layout != nil && !slices.EqualFunc(source.Points, run.Layout.Names, func(p sdk.Point, name string) bool { return p.Name == name }) {
		made := &sdk.Source{
			Site:     key.Site,
			Input:    key.Input,
			Device:   key.Device,
			Interval: run.Interval,
			Offset:   schedule.Offset,
		}
		if source != nil {
			made.Tags = source.Tags
			made.Points = source.Points
			made.Meter = source.Meter
		}
		if run.Layout != nil {
			var points []sdk.Point
			for _, name := range run.Layout.Names {
				points = append(points, sdk.Point{Name: name, Type: sdk.String})
			}
			made = made.WithPoints(points)
		}
		source = made
		d[key] = made
	}
	return &sdk.Outage{Source: source, From: run.From, To: run.To, Quality: run.Quality, Reason: run.Reason}
}

// survey is what the segments hold of a period.
type survey struct {
	readings, outages *ledger.Ledger
	devices
	from, to time.Time
}

func (v *survey) add(record sdk.Record) error {
	v.devices[ledger.KeyOf(SourceOf(record))] = SourceOf(record)
	if record.Kind() == sdk.KindOutage {
		return v.outages.Add(record)
	}
	return v.readings.Add(record)
}

// reconcile makes the ledger say of a damaged segment's slots what a query now gives,
// and queues an outage for each slot that has lost its record.
func (s *Store) reconcile(l loss, slots span, starting bool) error {
	segment := l.Segment.ID
	r := s.passiveReader()
	defer r.Close()
	v := &survey{readings: ledger.New(), outages: ledger.New(), devices: devices{}}
	v.from, v.to = slots.period()
	// A segment that is gone most likely had the roll of the nearest one.
	var roll []ledger.Enrollment
	entries := s.entries(Readings)
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Compare(max(a.ID-segment, segment-a.ID), max(b.ID-segment, segment-b.ID))
	})
	var err error
	for i := 0; i < len(entries) && roll == nil; i++ {
		roll, err = r.members(entries[i].ID)
		if err != nil {
			return err
		}
	}
	own := len(entries) > 0 && entries[0].ID == segment
	for _, m := range roll {
		v.devices[ledger.KeyOf(m.Source)] = m.Source
	}
	// The long read holds up no commit. What is committed meanwhile is added under the lock.
	ends, _ := s.Ends()
	err = r.query(Query{v.from, v.to, anySource}, nil, func(record sdk.Record) error {
		if s.closing.Load() {
			return errClosing
		}
		return v.add(record)
	})
	if err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := r.each(ends[Readings], nil, v.add); err != nil {
		return err
	}
	for _, record := range s.unwritten {
		if err := v.add(record); err != nil {
			return err
		}
	}
	return s.withLedger(func() error {
		outages, err := v.compare(s.ledger)
		if err != nil {
			return err
		}
		unseen, err := v.unseen(s.ledger, roll, own, starting, s.clock.Now())
		if err != nil {
			return err
		}
		taken := s.takenOfLoss(l, r)
		if err := s.enterForLacking(outages, taken); err != nil {
			return err
		}
		// The slots that were still due at the last commit may never have had records, and then no output has them.
		return s.enterForLacking(unseen, taken.upTo(l.Due))
	})
}

// takenOfLoss returns what the outputs have of the records that r has found missing among the slots
// of a loss. Some of them can be another damaged segment's, of which an output may lack more.
func (s *Store) takenOfLoss(l loss, r *Reader) takenBefore {
	if r.Damage() != nil {
		return nil
	}
	taken := l.Taken
	for _, other := range s.unsettled() {
		if !other.entered && other.tookReadings() && other.Slots.touches(l.Slots) {
			taken = taken.and(other.Taken)
		}
	}
	return taken
}

// compare gives the ledger the readings that stand, which can be earlier revisions
// than it had. It returns an outage for the slots that it knows and that have no record.
func (v *survey) compare(l *ledger.Ledger) (outages []*sdk.Outage, err error) {
	for _, key := range v.readings.Keys() {
		runs, err := v.readings.Runs(key, v.from, v.to)
		for i := 0; i < len(runs) && err == nil; i++ {
			err = l.Put(key, runs[i])
		}
		if err != nil {
			return nil, err
		}
	}
	for _, key := range l.Keys() {
		runs, err := l.Runs(key, v.from, v.to)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			run = run.Within(v.from, v.to)
			if run.Slots() <= 0 {
				continue
			}
			// An outage that has lost its record is told again, as it was.
			records := v.outages
			if !run.Outage {
				records = v.readings
				run.Quality = sdk.BadDataLost
				run.Reason = reasonDamage
			}
			parts, err := records.Clip(v.outage(key, run))
			if err != nil {
				return nil, err
			}
			outages = append(outages, parts...)
		}
	}
	return outages, nil
}

// unseen returns an outage for the slots that devices on the roll answered for, and of which the
// ledger knows nothing. Only a start counts the slots from a device's last record until now:
// at other times no tail is lost, and polls may be under way.
// A roll that is not the segment's own counts only where the ledger's bears it out.
func (v *survey) unseen(l *ledger.Ledger, roll []ledger.Enrollment, own, starting bool, now time.Time) (outages []*sdk.Outage, err error) {
	runs := map[ledger.Key]ledger.Run{}
	for _, m := range roll {
		if !m.First.IsZero() {
			runs[ledger.KeyOf(m.Source)] = ledger.Run{From: m.First, Interval: m.Source.Interval}
		}
	}
	if guessed := runs; !own {
		runs = map[ledger.Key]ledger.Run{}
		states, err := l.Roll(now)
		if err != nil {
			return nil, err
		}
		for _, state := range states {
			due := state.Due
			schedule := state.Schedule
			if run, ok := guessed[state.Key]; ok && run.Schedule() == schedule && run.From.Before(due) {
				due = run.From
			}
			runs[state.Key] = ledger.Run{From: due, Interval: schedule.Interval}
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(runs), ledger.Key.Compare) {
		run := runs[key]
		schedule := run.Schedule()
		// The segment may have told of the downtime before the device's first slot.
		earlier, err := l.Runs(key, v.from.Add(-run.Interval), run.From)
		if err != nil {
			return nil, err
		}
		if len(earlier) > 0 {
			run.From = schedule.Ceil(earlier[0].From)
			run.Layout = earlier[len(earlier)-1].Layout
		}
		if state, err := l.State(key, now); err != nil {
			return nil, err
		} else if state != nil {
			run.To = state.Due
		}
		if starting && now.After(run.To) {
			run.To = schedule.Ceil(now)
		}
		run = run.Within(v.from, v.to)
		if !run.From.Before(run.To) {
			continue
		}
		run.Quality = sdk.BadDataLost
		run.Reason = reasonDamage
		if v.devices[key] != nil {
			run.Layout = nil
		}
		parts, err := l.Clip(v.outage(key, run))
		if err != nil {
			return nil, err
		}
		outages = append(outages, parts...)
	}
	return outages, nil
}

// outrank lifts a revision above any that its slot may have had before a loss, since
// the databases may have those.
func (s *Store) outrank(records []sdk.Record) {
	s.inCatalog(func(c *catalog) {
		for i := 0; i < len(records) && c.Forgotten.Revision > 0; i++ {
			r, ok := records[i].(*sdk.Reading)
			revised := ok && (r.Revision > 1 || r.Revision == 1 && r.Flags&(sdk.Backfilled|sdk.Imported) != 0)
			if revised && c.Forgotten.reaches(r.Slot, r.Slot.Add(1)) {
				r.Revision = max(r.Revision, c.Forgotten.Revision+1)
			}
		}
	})
}
