package view

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// joinDeviceParts makes one device of the stores' parts.
func joinDeviceParts(source *sdk.Source, from, to time.Time, parts []DevicePart) Device {
	if len(parts) == 1 { // a single part need not be drawn again
		device := parts[0].Device
		if device.Quality != 0 {
			device.Member = parts[0].member
		}
		return device
	}

	device := newDevice(source, from, to)
	var columns []partColumn
	for _, part := range parts {
		device.addFigures(&part)
		for i, ms := range part.Device.Times {
			columns = append(columns, partColumn{part: &part.Device, index: i, ms: ms})
		}
	}
	device.Polls.computePercentiles()
	device.overlay(columns, source.Interval)
	return device
}

// addFigures merges a member's part into d, except for the trends' columns.
func (d *Device) addFigures(part *DevicePart) {
	other := &part.Device
	// The status is that of the member with the latest slot, and then with the best quality.
	if other.Quality != 0 && cmp.Or(other.LastSlot.Compare(d.LastSlot), d.Quality.Compare(other.Quality)) > 0 {
		d.DeviceStatus = other.DeviceStatus
		d.Member = part.member
	}
	if other.WholeFrom.After(d.WholeFrom) {
		d.WholeFrom = other.WholeFrom
	}
	if other.LastSuccess.After(d.LastSuccess) {
		d.LastSuccess = other.LastSuccess
	}
	d.LastSuccessUnknown = d.LastSuccess.IsZero() && (d.LastSuccessUnknown || other.LastSuccessUnknown)

	d.Polls.Count += other.Polls.Count
	d.Polls.Failed += other.Polls.Failed
	for ms, count := range part.Answers {
		d.Polls.answers[ms] += count
	}

	if !other.LatestSlot.After(d.LatestSlot) {
		return
	}
	d.LatestSlot = other.LatestSlot
	for i, theirs := range other.Trends {
		if trend := d.findTrend(theirs.Point, theirs.Unit, i); trend != nil {
			trend.Latest = theirs.Latest
		}
	}
}

// partColumn is one column of a member's part.
type partColumn struct {
	part  *Device
	index int
	ms    int64
}

// overlay draws the parts' columns as one, with a break wherever no part has a slot.
func (d *Device) overlay(columns []partColumn, interval time.Duration) {
	slices.SortStableFunc(columns, func(a, b partColumn) int { return cmp.Compare(a.ms, b.ms) })
	widthMS := d.columnWidthMS()
	intervalMS := interval.Milliseconds()
	for i, column := range columns {
		// Each part already has its own breaks. So only where one part follows another can two entries share a column,
		// or need a new break between them.
		previous := columns[max(0, i-1)]
		changesPart := column.part != previous.part
		if changesPart && column.ms-previous.ms >= intervalMS+widthMS {
			d.addColumn(time.UnixMilli(previous.ms + intervalMS))
		}
		if !changesPart || column.ms/widthMS != previous.ms/widthMS {
			d.addColumn(time.UnixMilli(column.ms))
		}

		for j, theirs := range column.part.Trends {
			if trend := d.findTrend(theirs.Point, theirs.Unit, j); trend != nil {
				trend.mergeColumn(len(d.Times)-1, theirs, column.index)
			}
		}
	}
}

// mergeColumn adds a column of another trend to one of this trend.
func (t *Trend) mergeColumn(column int, other *Trend, otherColumn int) {
	merge := func(into, from Numbers, choose func(old, value float64) float64) {
		if otherColumn >= len(from) || math.IsNaN(from[otherColumn]) {
			return
		}
		value := from[otherColumn]
		if !math.IsNaN(into[column]) {
			value = choose(into[column], value)
		}
		into[column] = value
	}
	last := func(_, value float64) float64 { return value }

	merge(t.Min, other.Min, math.Min)
	merge(t.Max, other.Max, math.Max)
	merge(t.Suspect, other.Suspect, last)
	merge(t.Backfilled, other.Backfilled, last)
	merge(t.Imported, other.Imported, last)
}
