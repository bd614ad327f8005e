package view

import (
	"context"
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

// trendColumns is about how many columns a trend has at most.
const trendColumns = 1200

// Trend is the chart of one point, with an entry for each column. A break in the data is one column of NaNs.
type Trend struct {
	Point   string `json:"point"`
	Unit    string `json:"unit"`
	Counter bool   `json:"counter"`
	// Latest is the point in the period's last reading.
	Latest *api.PointResult `json:"latest,omitempty"`
	// Min and Max are of Good values. For a counter's hour, both are its consumption.
	Min Numbers `json:"min"`
	Max Numbers `json:"max"`
	// Suspect is the column's last suspect value. Backfilled and Imported are its last Good value that was backfilled
	// or imported.
	Suspect    Numbers `json:"suspect"`
	Backfilled Numbers `json:"backfilled"`
	Imported   Numbers `json:"imported"`
}

func (d *Device) columnWidthMS() int64 {
	return max(1, d.To.Sub(d.From).Milliseconds()/trendColumns)
}

// addColumn adds an empty column to every trend.
func (d *Device) addColumn(at time.Time) {
	d.Times = append(d.Times, at.UnixMilli())
	for _, trend := range d.Trends {
		for _, series := range []*Numbers{&trend.Min, &trend.Max, &trend.Suspect, &trend.Backfilled, &trend.Imported} {
			*series = append(*series, math.NaN())
		}
	}
}

// findTrend returns nil for a point that has since been removed or has changed its unit.
// It first tries the likely index, which saves a search for each value.
func (d *Device) findTrend(point, unit string, likely int) *Trend {
	index := likely
	if index >= len(d.Trends) || d.Trends[index].Point != point {
		index = slices.IndexFunc(d.Trends, func(trend *Trend) bool { return trend.Point == point })
	}
	if index < 0 || d.Trends[index].Unit != unit {
		return nil
	}
	return d.Trends[index]
}

// draw adds a reading to its column. previous is the reading before it, or nil.
func (d *Device) draw(previous, reading *sdk.Reading, widthMS int64) {
	d.advanceColumn(previous, reading, widthMS)
	column := len(d.Times) - 1
	for i, point := range reading.Source.Points {
		if trend := d.findTrend(point.Name, point.Unit, i); trend != nil {
			trend.draw(column, reading, i)
		}
	}
}

// advanceColumn starts a new column if the reading is not in the previous reading's column. If missing slots span at
// least a whole column in between, it first adds an empty column, which shows as a break.
func (d *Device) advanceColumn(previous, reading *sdk.Reading, widthMS int64) {
	if previous == nil {
		d.addColumn(reading.Slot)
		return
	}
	previousColumn := previous.Slot.UnixMilli() / widthMS
	column := reading.Slot.UnixMilli() / widthMS
	if column == previousColumn {
		return
	}

	due := previous.Slot.Add(previous.Source.Interval)
	if reading.Slot.After(due) && column > previousColumn+1 {
		d.addColumn(due)
	}
	d.addColumn(reading.Slot)
}

// draw adds the value of the reading's point with that index to a column.
func (t *Trend) draw(column int, reading *sdk.Reading, point int) {
	for _, problem := range reading.Problems {
		if problem.Point == point && !problem.Suspect.IsZero() {
			t.Suspect[column] = numberOf(problem.Suspect)
			break
		}
	}

	value := numberOf(reading.Values[point])
	if math.IsNaN(value) {
		return
	}
	if math.IsNaN(t.Min[column]) {
		t.Min[column] = value
		t.Max[column] = value
	}
	t.Min[column] = min(t.Min[column], value)
	t.Max[column] = max(t.Max[column], value)
	switch {
	case reading.Flags&sdk.Backfilled != 0:
		t.Backfilled[column] = value
	case reading.Flags&sdk.Imported != 0:
		t.Imported[column] = value
	}
}

// numberOf returns NaN for a value that cannot be drawn.
func numberOf(value sdk.Value) float64 {
	switch {
	case value.IsZero() || value.Type() == sdk.String:
		return math.NaN()
	case value.Type() != sdk.Bool:
		return value.Float()
	case value.Bool(): //nolint:forbidigo // its type is checked above
		return 1
	}
	return 0
}

// drawHourly draws a device's trends from the hourly summaries of all members.
func (s Site) drawHourly(
	ctx context.Context, stores *peer.Stores, device *Device, source *sdk.Source, now time.Time,
	corrections correction.List,
) error {
	peers := s.gatherExcerpts(ctx, stores, PartRequest{
		Selection: selectExactly(source.Input, source.Device),
		From:      device.From,
		To:        device.To,
		Now:       now,
	})

	name := corrections.Names().At(ledger.KeyOf(source), now.UnixNano()).Device
	request := report.Request{
		From:        device.From,
		To:          device.To,
		By:          calendar.By{Period: calendar.Hour},
		Zone:        s.Folder.Settings().Timezone,
		Now:         now,
		Others:      peers.Excerpts,
		Corrections: corrections,
		Select: func(series report.Series) bool {
			return series.Site == source.Site && series.Input == source.Input && series.Device == name
		},
	}
	hours, err := readResult(s.Folder, func(reader *store.Reader) (report.Report, error) {
		return report.Make(ctx, reader, request)
	})
	if err != nil {
		return err
	}
	device.drawRows(hours.Rows, now)
	return nil
}

// drawRows gives each hour of a report a column, and each break between them an empty one.
func (d *Device) drawRows(rows []report.Row, now time.Time) {
	slices.SortStableFunc(rows, func(a, b report.Row) int { return a.From.Compare(b.From) })
	for i, row := range rows {
		if i > 0 && row.From.After(rows[i-1].To) {
			d.addColumn(rows[i-1].To)
		}
		if i == 0 || !row.From.Equal(rows[i-1].From) {
			d.addColumn(row.From)
		}

		trend := d.findTrend(row.Point, row.Unit, 0)
		if trend == nil || trend.Counter != row.Counter {
			continue
		}
		column := len(d.Times) - 1
		// The consumption of a partial hour would look like a drop in the chart.
		isWholeHour := row.To.Sub(row.From) >= time.Hour && !row.To.After(now)
		switch {
		case row.Consumption != nil && !row.Estimated && isWholeHour:
			trend.Min[column] = row.Consumption.InexactFloat64()
			trend.Max[column] = trend.Min[column]
		case row.Min != nil:
			trend.Min[column] = *row.Min
			trend.Max[column] = *row.Max
		}
	}
}
