package importer

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Stretch is a period in which a device has records on one schedule. From is the first of their slots.
type Stretch struct {
	From     time.Time     `json:"from"`
	To       time.Time     `json:"to"`
	Interval time.Duration `json:"interval"`
}

func (s Stretch) offset() time.Duration { return clock.FittingOffset(s.Interval, s.From) }

// HasSlot reports whether the stretch has a slot at this time, or would have if it went on.
func (s Stretch) HasSlot(at time.Time) bool {
	return !at.Before(s.From) && at.Sub(s.From)%s.Interval == 0
}

// refiler gives a device's rows slots at their own time, where the input's slots lie far from them.
type refiler struct {
	routine    routine
	configured clock.Schedule
	recorded   []Stretch // in order
}

// refile changes the slots of one device's rows, if they keep a routine that the input's slots do not.
func refile(rows []*row, o Options) error {
	source := rows[0].source
	if source.Interval < 2*longMove {
		return nil
	}
	var times []time.Time
	mayNeedIt := false
	for _, r := range nearestRows(rows) {
		times = append(times, r.at)
		mayNeedIt = mayNeedIt || r.away() >= longMove || clocksChange(r.slot, source.Interval, o.Zone)
	}
	if !mayNeedIt {
		return nil
	}
	found, regular := findRoutine(times, source.Interval, o.Zone)
	if !regular {
		return nil
	}
	f := &refiler{routine: found, configured: clock.Of(source)}
	if !slices.ContainsFunc(times, f.needsOwnSlot) {
		return nil
	}
	if o.Recorded != nil {
		from := slices.MinFunc(times, time.Time.Compare).Add(-2 * source.Interval)
		to := slices.MaxFunc(times, time.Time.Compare).Add(2 * source.Interval)
		var err error
		f.recorded, err = o.Recorded(source.Device, from, to)
		if err != nil {
			return err
		}
	}
	for _, r := range rows {
		f.place(r, o.Tolerance)
	}
	preventOverlap(rows)
	return nil
}

// clocksChange reports whether a zone's clocks are put forward or back during a slot.
func clocksChange(slot time.Time, length time.Duration, zone *time.Location) bool {
	_, before := slot.In(zone).Zone()
	_, after := slot.Add(length).In(zone).Zone()
	return before != after
}

// needsOwnSlot also finds the last row that fits the input's slots before the clocks
// change. Its slot must end where the next row's begins, which may come in another file.
func (f *refiler) needsOwnSlot(at time.Time) bool {
	return f.scheduleAt(at) != f.configured || f.scheduleAt(at.Add(f.routine.interval)) != f.configured
}

// scheduleAt returns the slots that keep the routine at this time. Those of the input, or
// of earlier records, are taken if they are near, so that files which differ by minutes agree.
func (f *refiler) scheduleAt(at time.Time) clock.Schedule {
	own := clock.Schedule{Interval: f.routine.interval, Offset: f.routine.offsetAt(at)}
	if distance(own.Offset, f.configured.Offset, own.Interval) < longMove {
		return f.configured
	}
	for _, s := range f.recorded {
		if s.Interval == own.Interval && distance(own.Offset, s.offset(), own.Interval) < longMove {
			own.Offset = s.offset()
			break
		}
	}
	return own
}

// place takes a row that has the input's nearest slot.
func (f *refiler) place(r *row, tolerance time.Duration) {
	if r.away() < longMove && !f.routine.keptBy(r.at) {
		return
	}
	// The nearest slot can lie on the other side of a change of the clocks.
	schedule := f.scheduleAt(f.scheduleAt(r.at).Nearest(r.at))
	slot := schedule.Nearest(r.at)
	// The day on which the clocks change has 23 or 25 hours.
	end := slot.Add(schedule.Interval)
	end = f.scheduleAt(end).Nearest(end)
	if schedule == f.configured {
		r.slot = slot
		r.length = min(r.length, end.Sub(slot))
		return
	}
	switch {
	case f.isFree(slot, end):
		r.slot = slot
		r.length = end.Sub(slot)
		r.refiledBy = f
	case tolerance < r.away():
		enough := (r.away() + time.Minute - 1).Truncate(time.Minute)
		r.refusal = fmt.Sprintf("%q is %s from the nearest slot, and cannot be filed at its own time, since the device has records of other slots then; "+
			"--tolerance %s moves it, and offset = %q on the input fits such rows from now on", r.typed, clock.FormatDuration(r.away()), clock.FormatDuration(enough), clock.FormatDuration(schedule.Offset))
	}
}

// isFree reports whether a slot is one of the device's recorded ones, or meets none of them.
func (f *refiler) isFree(slot, end time.Time) bool {
	first := slices.IndexFunc(f.recorded, func(s Stretch) bool { return s.To.After(slot) && s.From.Before(end) })
	return first < 0 || f.recorded[first].HasSlot(slot)
}

// preventOverlap ends each slot where the device's next one begins, at the latest.
func preventOverlap(rows []*row) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.refusal != "" })
	slices.SortFunc(rows, func(a, b *row) int { return a.slot.Compare(b.slot) })
	var next time.Time
	for i := len(rows) - 2; i >= 0; i-- {
		if rows[i+1].slot.After(rows[i].slot) {
			next = rows[i+1].slot
		}
		if !next.IsZero() {
			rows[i].length = min(rows[i].length, next.Sub(rows[i].slot))
		}
	}
}

// advice says how to poll at the time of rows such as this one.
func (f *refiler) advice(at time.Time) string {
	standard, saving := f.routine.offsets(at)
	if standard == saving {
		return fmt.Sprintf("To poll at that time too, set offset = %q on the input.", clock.FormatDuration(f.scheduleAt(at).Offset))
	}
	return fmt.Sprintf("No offset polls at that time all year: offset = %q does in standard time, and %q in daylight saving time.", clock.FormatDuration(standard), clock.FormatDuration(saving))
}

// filedSource returns the source of a row's reading, which has a schedule that its slot is on.
func (r *row) filedSource(made map[filing]*sdk.Source) *sdk.Source {
	schedule := clock.Schedule{Interval: r.length, Offset: clock.FittingOffset(r.length, r.slot)}
	if schedule == clock.Of(r.source) {
		return r.source
	}
	key := filing{r.source, schedule}
	if made[key] == nil {
		source := *r.source
		source.Interval = schedule.Interval
		source.Offset = schedule.Offset
		made[key] = &source
	}
	return made[key]
}

// filing is a device on a schedule other than its input's.
type filing struct {
	source   *sdk.Source
	schedule clock.Schedule
}
