package view

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// mostSlots is how many readings of one device are read for a drawing. A longer
	// period has its trends from the hourly summaries, and its figures from its end.
	mostSlots    = 90_000
	trendColumns = 1200
)

// Device is one device over a period.
type Device struct {
	DeviceStatus
	Tags            map[string]string `json:"tags,omitempty"`
	IntervalSeconds float64           `json:"interval_seconds"`
	From            time.Time         `json:"from"`
	To              time.Time         `json:"to"`
	// LastSuccess is the latest slot with a value, in any period.
	LastSuccess time.Time `json:"last_success,omitzero"`
	Polls       Polls     `json:"polls"`
	// Hourly says that the trends are from summaries, which have only Good values.
	Hourly bool `json:"hourly"`
	// Times are those of the trends' columns, in Unix milliseconds.
	Times  []int64  `json:"times_ms"`
	Trends []*Trend `json:"trends"`
	// LatestSlot is that of the trends' Latest.
	LatestSlot time.Time `json:"latest_slot,omitzero"`
	// WholeFrom is set if the store has removed or lost readings that the trends or polls would show. It has them all from then on.
	WholeFrom time.Time `json:"whole_from,omitzero"`
	// Unreachable is the members of a fleet whose slots it lacks.
	Unreachable peer.Unreachable `json:"unreachable,omitempty"`
}

// Polls is how a device has answered since From.
type Polls struct {
	From  time.Time `json:"from"`
	Count int       `json:"count"`
	// Failed counts those with a Bad point, even if backfill has made up for it.
	Failed int `json:"failed"`
	// These run from the slot to the answer, so they include the wait for the link.
	MedianMS *int64 `json:"median_ms"`
	P99MS    *int64 `json:"p99_ms"`

	answers map[int64]int // by their milliseconds
}

// Trend is one point, with an entry for each column. A column with no slots stands in each break.
type Trend struct {
	Point   string `json:"point"`
	Unit    string `json:"unit"`
	Counter bool   `json:"counter"`
	// Latest is the point in the period's last reading.
	Latest *api.PointResult `json:"latest,omitempty"`
	// Min and Max are of Good values. For a counter's hour, both are its consumption.
	Min Numbers `json:"min"`
	Max Numbers `json:"max"`
	// Suspect is the column's last suspect value, and Backfilled and Imported its last Good one that came so.
	Suspect    Numbers `json:"suspect"`
	Backfilled Numbers `json:"backfilled"`
	Imported   Numbers `json:"imported"`
}

// Device implements [Source].
func (a Local) Device(ctx context.Context, source *sdk.Source, p Period) (Device, error) {
	now := time.Now()
	from, to, err := p.bounded(now, a.Settings().Timezone)
	if err != nil {
		return Device{}, err
	}
	found, _ := a.Corrections(ctx) // the trends can do without those that are lost, and other damage shows below
	d, err := a.readings(ctx, source, newDeviceQuestion(source, from, to, now, found.Corrections))
	if err == nil && d.Hourly {
		err = a.summarize(ctx, &d, source, now, nil, found.Corrections)
	}
	return d, err
}

// readings returns all of a device but its hourly trends.
func (a Local) readings(ctx context.Context, source *sdk.Source, q DeviceQuestion) (Device, error) {
	d := newDevice(source, q.From, q.To)
	live, _ := a.Live(ctx) // without it, the device does not show as demoted
	err := a.Read(func(reader *store.Reader) error {
		if err := reader.Readings.Ledger(func(l *ledger.Ledger) error { return d.stand(l, ledger.KeyOf(source), q.Now) }); err != nil {
			return err
		}
		return d.read(ctx, reader, q.spansOf(source))
	})
	d.Demoted = slices.Contains(live.Demoted, d.Device)
	return d, err
}

func newDevice(s *sdk.Source, from, to time.Time) Device {
	d := Device{
		DeviceStatus:    DeviceStatus{Device: api.Device{Input: s.Input, Device: s.Device}},
		Tags:            s.Tags,
		IntervalSeconds: s.Interval.Seconds(),
		From:            from.UTC(),
		To:              to.UTC(),
		Polls:           Polls{From: from.UTC(), answers: map[int64]int{}},
		Hourly:          to.Sub(from)/s.Interval > mostSlots,
		Times:           []int64{},
	}
	if d.Hourly {
		d.Polls.From = d.To.Add(-s.Interval * mostSlots / 10)
	}
	for _, p := range s.Points {
		d.Trends = append(d.Trends, &Trend{Point: p.Name, Unit: p.Unit, Counter: p.Counter})
	}
	return d
}

// stand looks further back only as it must, since a long history is many runs.
func (d *Device) stand(l *ledger.Ledger, key ledger.Key, now time.Time) error {
	state, err := l.State(key, now)
	if err != nil {
		return err
	}
	if state != nil {
		d.DeviceStatus = statusOf(*state)
	}
	for _, since := range []time.Time{now.Add(-time.Hour), now.AddDate(0, 0, -7), earliest} {
		runs, err := l.Runs(key, since, now)
		if err != nil {
			return err
		}
		for _, run := range slices.Backward(runs) {
			qualities := run.Qualities()
			if slices.ContainsFunc(run.Layout.Names, func(point string) bool { return !qualities.Point(point).IsBad() }) {
				d.LastSuccess = run.Last()
				return nil
			}
		}
	}
	return nil
}

// columnWidth is in milliseconds.
func (d *Device) columnWidth() int64 { return max(1, d.To.Sub(d.From).Milliseconds()/trendColumns) }

func (d *Device) read(ctx context.Context, reader *store.Reader, spans []correction.Span) error {
	width := d.columnWidth()
	var last *sdk.Reading
	q := store.Query{
		From: d.Polls.From,
		To:   d.To,
		Source: func(s *sdk.Source) bool {
			return slices.ContainsFunc(spans, func(span correction.Span) bool { return span.Stored == ledger.KeyOf(s) })
		},
	}
	isOwn := func(r *sdk.Reading) bool {
		slot := r.Slot.UnixNano()
		return slices.ContainsFunc(spans, func(span correction.Span) bool {
			return span.Stored.Device == r.Source.Device && span.From <= slot && slot < span.To
		})
	}
	err := reader.Readings.Query(q, func(record sdk.Record) error {
		if r, ok := record.(*sdk.Reading); ok && r.Flags&sdk.ClockSuspect == 0 && isOwn(r) {
			d.Polls.add(r)
			if !d.Hourly {
				d.draw(last, r, width)
			}
			last = r
		}
		return ctx.Err()
	})
	if last != nil {
		d.LatestSlot = last.Slot
		for _, p := range api.Points(last) {
			for _, t := range d.Trends {
				if p.Point == t.Point || p.Point == "" {
					t.Latest = &p
				}
			}
		}
	}
	d.Polls.rank()
	if err != nil {
		return err
	}
	d.WholeFrom, err = reader.Readings.WholeFrom(q)
	return err
}

// rank finds the percentiles, each the least time within which that share was answered.
func (p *Polls) rank() {
	var all, seen int
	for _, n := range p.answers {
		all += n
	}
	for _, ms := range slices.Sorted(maps.Keys(p.answers)) {
		seen += p.answers[ms]
		if p.MedianMS == nil && 2*seen >= all {
			p.MedianMS = &ms
		}
		if p.P99MS == nil && 100*seen >= 99*all {
			p.P99MS = &ms
		}
	}
}

func (p *Polls) add(r *sdk.Reading) {
	backfilled := r.Flags&sdk.Backfilled != 0
	if r.Flags&sdk.Imported != 0 || backfilled && r.Revision == 1 || r.Quality().IsAgentFailure() {
		return // the device was not asked
	}
	p.Count++
	if backfilled || r.Quality().IsBad() {
		p.Failed++
	}
	// A device that says that a sensor is broken has answered.
	if !backfilled && !slices.ContainsFunc(r.Problems, func(p sdk.Problem) bool { return p.Quality.IsPollFailure() }) {
		p.answers[r.CollectedAt.Sub(r.Slot).Milliseconds()]++
	}
}

func (d *Device) addColumn(at time.Time) {
	d.Times = append(d.Times, at.UnixMilli())
	for _, t := range d.Trends {
		for _, series := range []*Numbers{&t.Min, &t.Max, &t.Suspect, &t.Backfilled, &t.Imported} {
			*series = append(*series, math.NaN())
		}
	}
}

// draw adds a reading to its column. Slots with no reading leave an empty one, if they fill one.
func (d *Device) draw(last, r *sdk.Reading, width int64) {
	column := func(t time.Time) int64 { return t.UnixMilli() / width }
	if last == nil || column(last.Slot) != column(r.Slot) {
		if last != nil {
			if due := last.Slot.Add(last.Source.Interval); r.Slot.After(due) && (column(r.Slot) > column(last.Slot)+1 || column(due) < column(r.Slot) && column(due) > column(last.Slot)) {
				d.addColumn(due)
			}
		}
		d.addColumn(r.Slot)
	}
	at := len(d.Times) - 1
	for i, point := range r.Source.Points {
		t := d.trend(point, i)
		if t == nil {
			continue
		}
		if j := slices.IndexFunc(r.Problems, func(p sdk.Problem) bool { return p.Point == i && !p.Suspect.IsZero() }); j >= 0 {
			t.Suspect[at] = number(r.Problems[j].Suspect)
		}
		v := number(r.Values[i])
		if math.IsNaN(v) {
			continue
		}
		if math.IsNaN(t.Min[at]) {
			t.Min[at] = v
			t.Max[at] = v
		}
		t.Min[at], t.Max[at] = min(t.Min[at], v), max(t.Max[at], v)
		if r.Flags&sdk.Backfilled != 0 {
			t.Backfilled[at] = v
		} else if r.Flags&sdk.Imported != 0 {
			t.Imported[at] = v
		}
	}
}

// trend returns nil for a point that has since been removed or has changed its unit.
func (d *Device) trend(p sdk.Point, likely int) *Trend {
	if likely >= len(d.Trends) || d.Trends[likely].Point != p.Name {
		likely = slices.IndexFunc(d.Trends, func(t *Trend) bool { return t.Point == p.Name })
	}
	if likely < 0 || d.Trends[likely].Unit != p.Unit {
		return nil
	}
	return d.Trends[likely]
}

func number(v sdk.Value) float64 {
	switch {
	case v.IsZero() || v.Type() == sdk.String:
		return math.NaN()
	case v.Type() != sdk.Bool:
		return v.Float()
	case v.Bool(): //nolint:forbidigo // its type is checked above
		return 1
	}
	return 0
}

// summarize draws a device's trends from the hourly summaries, its own and other members'.
func (a Local) summarize(ctx context.Context, d *Device, source *sdk.Source, now time.Time, others []report.Excerpt, corrections correction.List) error {
	q := report.Request{
		From:        d.From,
		To:          d.To,
		By:          calendar.By{Period: calendar.Hour},
		Zone:        a.Settings().Timezone,
		Now:         now,
		Others:      others,
		Corrections: corrections,
	}
	name := corrections.Names().At(ledger.KeyOf(source), now.UnixNano()).Device
	q.Select = func(s report.Series) bool {
		return s.Site == source.Site && s.Input == source.Input && s.Device == name
	}
	var made report.Report
	err := a.Read(func(reader *store.Reader) (err error) {
		made, err = report.Make(ctx, reader, q)
		return err
	})
	if err != nil {
		return err
	}
	rows := made.Rows
	slices.SortStableFunc(rows, func(a, b report.Row) int { return a.From.Compare(b.From) })
	for i, row := range rows {
		if i == 0 || !row.From.Equal(rows[i-1].From) {
			if i > 0 && row.From.After(rows[i-1].To) {
				d.addColumn(rows[i-1].To)
			}
			d.addColumn(row.From)
		}
		switch t, at := d.trend(sdk.Point{Name: row.Point, Unit: row.Unit}, 0), len(d.Times)-1; {
		case t == nil || t.Counter != row.Counter:
		case row.Consumption != nil && !row.Estimated && row.To.Sub(row.From) >= time.Hour && !row.To.After(now): // a part of an hour would look like a fall
			t.Min[at] = row.Consumption.InexactFloat64()
			t.Max[at] = row.Consumption.InexactFloat64()
		case row.Min != nil:
			t.Min[at] = *row.Min
			t.Max[at] = *row.Max
		}
	}
	return nil
}
