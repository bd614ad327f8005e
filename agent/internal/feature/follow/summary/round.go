package summary

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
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

const (
	// A device's dirty quarter hours that are at most maxPassGap apart share a pass, since each pass looks at every
	// segment. For the same reason a day gets at most maxDayPasses.
	maxPassGap   = 8 * Quarter
	maxDayPasses = 8
)

// round is what a scan of new records has found.
type round struct {
	devices map[ledger.Key]*dirtyDevice
	// sources has nil for a source with nothing to sum up.
	sources map[*sdk.Source]*dirtyDevice
	// quarters has the first minRoundQuarters dirty quarter hours, and lastQuarter is the latest of all.
	quarters    []int64
	lastQuarter int64
	records     int
	end         store.Position
	// full is set if the round has reached its limit, so that more records are waiting in the store.
	full bool
}

// dirtyDevice is a device with new readings.
type dirtyDevice struct {
	key ledger.Key
	// series is how many it has to sum up.
	series int
	// order is its place in the roll. Devices that are near each other there share batches.
	order int
	// spans covers the quarter hours of the readings. Each lies within a day.
	spans []timeSpan
}

type timeSpan struct{ from, to int64 }

// join widens a span to cover another, if they are near enough to share a pass.
func (s *timeSpan) join(other timeSpan) bool {
	isNear := other.from-s.to <= maxPassGap && s.from-other.to <= maxPassGap
	if !isNear || Floor(s.from, Day) != Floor(other.from, Day) {
		return false
	}
	s.from = min(s.from, other.from)
	s.to = max(s.to, other.to)
	return true
}

func compareSpans(a, b timeSpan) int {
	return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
}

// scanRound finds which devices have new readings when. It decodes no values.
func (s *summarizer) scanRound(ctx context.Context, from store.Position) (r *round, err error) {
	r = &round{devices: map[ledger.Key]*dirtyDevice{}, lastQuarter: math.MinInt64}
	s.revisions.startRound()
	r.sources = map[*sdk.Source]*dirtyDevice{}
	isWanted := func(source *sdk.Source) bool { return r.deviceOf(source, s.countSeries) != nil }
	r.end, err = s.reader.Readings.ScanSlots(from, isWanted, func(f *frame.Frame) (bool, error) {
		if r.isLargeEnough() {
			r.full = true
			return false, nil
		}
		r.add(f, s.countSeries)
		s.revisions.add(f)
		return true, s.pace.pause(ctx)
	})
	if err != nil {
		return nil, err
	}
	r.sources = nil
	maps.DeleteFunc(r.devices, func(_ ledger.Key, d *dirtyDevice) bool { return len(d.spans) == 0 })
	return r, ctx.Err()
}

func (s *summarizer) countSeries(source *sdk.Source) int {
	count := 0
	for _, p := range source.Points {
		if p.Type.Numeric() && s.wanted(SeriesOf(source, p)) {
			count++
		}
	}
	return count
}

func (r *round) isLargeEnough() bool {
	return r.records >= minRoundRecords && (len(r.quarters) == 0 || len(r.quarters) >= minRoundQuarters)
}

// deviceOf returns nil if a source has nothing to sum up. It is first called for the sources in the order of a roll.
func (r *round) deviceOf(source *sdk.Source, countSeries func(*sdk.Source) int) *dirtyDevice {
	d, ok := r.sources[source]
	if ok {
		return d
	}
	if series := countSeries(source); series > 0 {
		key := ledger.KeyOf(source)
		if r.devices[key] == nil {
			r.devices[key] = &dirtyDevice{key: key, order: len(r.devices)}
		}
		d = r.devices[key]
		d.series = max(d.series, series)
	}
	r.sources[source] = d
	return d
}

func (r *round) add(f *frame.Frame, countSeries func(*sdk.Source) int) {
	r.records += len(f.Rows)
	for i := range f.Rows {
		row := &f.Rows[i]
		d := r.deviceOf(row.Source, countSeries)
		if d == nil || row.Revision == 0 {
			continue
		}
		last := len(d.spans) - 1
		if last >= 0 && d.spans[last].from <= row.Slot && row.Slot < d.spans[last].to {
			continue
		}

		quarter := Floor(row.Slot, Quarter)
		span := timeSpan{from: quarter, to: quarter + Quarter}
		if last < 0 || !d.spans[last].join(span) {
			d.spans = append(d.spans, span)
		}
		r.lastQuarter = max(r.lastQuarter, quarter)
		if len(r.quarters) < minRoundQuarters && !slices.Contains(r.quarters, quarter) {
			r.quarters = append(r.quarters, quarter)
		}
	}
}

// dirtySpan is a part of a day, and the devices whose cells must be computed for it.
type dirtySpan struct {
	timeSpan
	devices []*dirtyDevice
}

// plan returns the round's work in the order of time. Each device is summed up for its own times as far as possible,
// so that the backfill of one does not make all others be summed up again.
func (r *round) plan() []dirtySpan {
	devices := map[timeSpan][]*dirtyDevice{}
	for _, d := range r.devices {
		slices.SortFunc(d.spans, compareSpans)
		span := d.spans[0]
		for _, next := range d.spans[1:] {
			if !span.join(next) {
				devices[span] = append(devices[span], d)
				span = next
			}
		}
		devices[span] = append(devices[span], d)
	}

	days := map[int64][]dirtySpan{}
	for _, span := range slices.SortedFunc(maps.Keys(devices), compareSpans) {
		day := Floor(span.from, Day)
		days[day] = append(days[day], dirtySpan{timeSpan: span, devices: devices[span]})
	}
	var plan []dirtySpan
	for _, day := range slices.Sorted(maps.Keys(days)) {
		plan = append(plan, limitPasses(days[day])...)
	}
	for i := range plan {
		slices.SortFunc(plan[i].devices, func(a, b *dirtyDevice) int { return cmp.Compare(a.order, b.order) })
		plan[i].devices = slices.Compact(plan[i].devices)
	}
	return plan
}

// limitPasses joins those of a day's spans that have the fewest devices, until there are maxDayPasses.
func limitPasses(spans []dirtySpan) []dirtySpan {
	if len(spans) <= maxDayPasses {
		return spans
	}
	slices.SortStableFunc(spans, func(a, b dirtySpan) int { return cmp.Compare(len(b.devices), len(a.devices)) })
	rest := &spans[maxDayPasses-1]
	for _, span := range spans[maxDayPasses:] {
		rest.from = min(rest.from, span.from)
		rest.to = max(rest.to, span.to)
		rest.devices = append(rest.devices, span.devices...)
	}
	return spans[:maxDayPasses]
}
