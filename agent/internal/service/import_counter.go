package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/importer/amounts"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/tableimport"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxCounterValues is the size of a page of [CounterValues].
const maxCounterValues = 10_000

// CounterValues gives an [Import] the stored values that the sums of a table's amounts must fit.
var CounterValues = NewHandler(Spec{Name: "import/counter", Scope: Owner, Needs: NeedsStore}, counterValues)

var errPageFull = errors.New("the page is full")

func (a importAgent) CounterValues(ctx context.Context, request tableimport.CounterRequest) (amounts.Page, error) {
	return CounterValues.Call(ctx, a.caller, request, nil)
}

func counterValues(
	_ context.Context, s *Service, request tableimport.CounterRequest, _ api.Progress,
) (amounts.Page, error) {
	device := s.pipeline().Device(request.Input, request.Device)
	if device == nil {
		return amounts.Page{}, fmt.Errorf("a reload has removed the device %s since the table was read", request.Device)
	}
	point := slices.IndexFunc(device.Source.Points, func(p sdk.Point) bool { return p.Name == request.Point })
	if point < 0 {
		return amounts.Page{}, fmt.Errorf("a reload has removed the point %s since the table was read", request.Point)
	}

	r := &counterReader{reviser: s.agent.Reviser, source: device.Source, point: point, query: request.Query}
	steps := []func() error{s.agent.Store.Readings.Flush, r.readScales, r.readBefore, r.readPeriod, r.readAfter}
	for _, step := range steps {
		if err := step(); err != nil {
			return amounts.Page{}, err
		}
	}
	return r.page, nil
}

// counterReader fills a page with a counter's values.
type counterReader struct {
	reviser *revise.Reviser
	source  *sdk.Source
	point   int
	query   amounts.Query
	page    amounts.Page
	// scales has the counter's standing scale corrections.
	scales correction.List
}

func (r *counterReader) readScales() error {
	if !r.query.Scales {
		return nil
	}
	reader := r.reviser.Store.Reader()
	defer reader.Close()
	list, err := correction.Load(reader)
	// No report is made while corrections are lost, so they need not stop an import.
	if _, areLost := errors.AsType[correction.Lost](err); err != nil && !areLost {
		return err
	}

	names := list.Names()
	for _, c := range list.Standing() {
		if c.Kind == correction.Scale && names.Of(c) == ledger.KeyOf(r.source) && c.Covers(r.query.Point) {
			r.scales = append(r.scales, c)
		}
	}
	return nil
}

func (r *counterReader) readBefore() error {
	if r.query.Continued {
		return nil
	}
	reading, err := r.reviser.LastGoodReading(r.source, r.point, r.query.From)
	if reading != nil {
		r.add(reading)
	}
	return err
}

func (r *counterReader) readAfter() error {
	if !r.page.Next.IsZero() {
		return nil
	}
	reading, err := r.reviser.NextGoodReading(r.source, r.point, r.query.To)
	if reading != nil {
		r.add(reading)
	}
	return err
}

func (r *counterReader) readPeriod() error {
	if !r.query.From.Before(r.query.To) {
		return nil
	}
	window := revise.Window{Device: ledger.KeyOf(r.source), From: r.query.From, To: r.query.To}
	elsewhere, err := r.reviser.RunsElsewhere(window.Device, window.From, window.To)
	if err != nil {
		return err
	}
	window.To = endOfPage(elsewhere, window.To)
	readings, err := r.readOwn(&window)
	if err == nil && len(elsewhere) > 0 {
		readings, err = r.reviser.WithReadingsElsewhere(readings, window)
	}
	if err != nil {
		return err
	}
	if window.To.Before(r.query.To) {
		r.page.Next = window.To
	}

	var found []time.Time
	for _, reading := range readings {
		if r.add(reading) {
			found = append(found, reading.Slot)
		}
	}
	return r.findObstacle(window, elsewhere, found)
}

// endOfPage returns the time by which some runs, which are ordered by their starts, have filled a page, or else to.
func endOfPage(runs []ledger.Run, to time.Time) time.Time {
	room := int64(maxCounterValues)
	for _, run := range runs {
		if run.Slots() >= room {
			return slices.MinFunc([]time.Time{run.From.Add(time.Duration(room) * run.Interval), to}, time.Time.Compare)
		}
		room -= run.Slots()
	}
	return to
}

// readOwn returns this store's readings in a window. It shortens the window if they do not fit a page.
func (r *counterReader) readOwn(window *revise.Window) ([]*sdk.Reading, error) {
	var readings []*sdk.Reading
	err := revise.ReadWindows(r.reviser.Store.QueryReadings, []revise.Window{*window}, func(reading *sdk.Reading) error {
		if len(readings) == maxCounterValues {
			window.To = reading.Slot
			return errPageFull
		}
		readings = append(readings, reading)
		return nil
	})
	if errors.Is(err, errPageFull) {
		return readings, nil
	}
	return readings, err
}

// findObstacle notes if any store has Good slots in a window whose values were not found. found is in order.
func (r *counterReader) findObstacle(window revise.Window, elsewhere []ledger.Run, found []time.Time) error {
	history, err := r.reviser.History(window.Device, window.From, window.To)
	if err != nil {
		return err
	}
	name := r.source.Points[r.point].Name
	for run := range ledger.UnfoldWithin(slices.Concat(history.Runs, elsewhere), window.From, window.To) {
		mayBeGood := run.IsCounted() || run.Qualities().Point(name) == sdk.Good
		if !mayBeGood || !slices.Contains(run.Layout.Names, name) {
			continue
		}
		first, _ := slices.BinarySearchFunc(found, run.From, time.Time.Compare)
		end, _ := slices.BinarySearchFunc(found, run.To, time.Time.Compare)
		if run.Slots() > int64(max(0, end-first)) {
			r.page.Obstacle = "some readings in or beside this period are past the retention, or have another unit, " +
				"scale or ratio; leave out the rows next to those readings with --skip-lines"
		}
	}
	return nil
}

// add puts a reading's value on the page, and reports whether it has one that can be compared with the table's.
func (r *counterReader) add(reading *sdk.Reading) bool {
	name := r.source.Points[r.point].Name
	then := slices.IndexFunc(reading.Source.Points, func(p sdk.Point) bool { return p.Name == name })
	if then < 0 {
		return false
	}
	metering := reading.Source.Meter.Point(then)

	var value sdk.Value
	switch {
	case r.query.AsShown && metering.Scale == r.source.Meter.Point(r.point).Scale:
		value = revise.ValueAsShown(reading, r.source, r.point)
	case !r.query.AsShown && check.PointIn(reading.Source, r.source, r.point) >= 0:
		value = reading.Values[then]
	}
	if !value.Type().Numeric() {
		return false
	}

	stored := amounts.Stored{
		At:          reading.Slot,
		Reading:     amounts.ToDecimal(value),
		Sum:         metering.Sum,
		Imported:    reading.Flags&sdk.Imported != 0,
		OffSchedule: !clock.Of(r.source).Nearest(reading.Slot).Equal(reading.Slot),
	}
	if stored.Imported && !reading.DeviceTime.IsZero() {
		stored.At = reading.DeviceTime
	}
	for _, c := range r.scales {
		if reading.Slot.After(c.From) && !reading.Slot.After(c.To) {
			stored.ScaledBy = c.ID
		}
	}
	r.page.Values = append(r.page.Values, stored)
	return true
}
