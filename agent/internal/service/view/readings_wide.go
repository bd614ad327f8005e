package view

import (
	"errors"
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ErrTooManyRows is the error of [Readings.Wide] for more rows than its caller can take.
var ErrTooManyRows = errors.New("too many rows")

// WideTable is readings with a row for each reading, and a column for each point.
type WideTable struct {
	Columns []WideColumn
	Rows    int
	// Values counts the cells of points that are not empty.
	Values int
	// HasFractions says that some slot does not begin on a whole second.
	HasFractions bool
	// InputBytes, DeviceBytes and QualityBytes are the lengths of the longest names.
	InputBytes, DeviceBytes, QualityBytes int

	readings *Readings
	indexOf  map[columnKey]int
}

// WideColumn is the points that have one name and one unit.
type WideColumn struct {
	Name, Unit string
	// TextBytes is the length of the column's longest text, and Magnitude the greatest absolute value of its numbers.
	TextBytes int
	Magnitude float64
}

type columnKey struct {
	name, unit string
}

func columnKeyOf(point sdk.Point) columnKey { return columnKey{name: point.Name, unit: point.Unit} }

// WideRow is one reading.
type WideRow struct {
	Slot          time.Time
	Input, Device string
	Quality       sdk.Quality
	// Values has a Good value or the zero value for each column. The next row overwrites it.
	Values []sdk.Value
}

// Wide goes through the readings once to find their columns, since a header comes before the first row although
// devices and points change over time. It stops with [ErrTooManyRows] after maxRows rows, unless that is 0.
func (r *Readings) Wide(maxRows int) (*WideTable, error) {
	table := &WideTable{readings: r, indexOf: map[columnKey]int{}}
	_, err := r.source.each(onlyReadings(func(reading *sdk.Reading) error {
		if maxRows > 0 && table.Rows == maxRows {
			return ErrTooManyRows
		}
		table.measure(reading)
		return nil
	}))
	if err != nil {
		return nil, err
	}

	pipeline, err := r.source.pipeline()
	if err != nil {
		return nil, err
	}
	table.sortColumns(pipeline)
	return table, nil
}

func onlyReadings(use func(*sdk.Reading) error) func(sdk.Record) error {
	return func(record sdk.Record) error {
		if reading, ok := record.(*sdk.Reading); ok {
			return use(reading)
		}
		return nil
	}
}

func (t *WideTable) measure(reading *sdk.Reading) {
	t.Rows++
	t.HasFractions = t.HasFractions || reading.Slot.Nanosecond() != 0
	t.InputBytes = max(t.InputBytes, len(reading.Source.Input))
	t.DeviceBytes = max(t.DeviceBytes, len(reading.Source.Device))
	t.QualityBytes = max(t.QualityBytes, len(reading.Quality().String()))

	for i, point := range reading.Source.Points {
		index, known := t.indexOf[columnKeyOf(point)]
		if !known {
			index = len(t.Columns)
			t.indexOf[columnKeyOf(point)] = index
			t.Columns = append(t.Columns, WideColumn{Name: point.Name, Unit: point.Unit})
		}

		value := reading.Values[i]
		if value.IsZero() {
			continue
		}
		t.Values++
		column := &t.Columns[index]
		if value.Type() == sdk.String {
			column.TextBytes = max(column.TextBytes, len(value.String()))
		} else {
			column.Magnitude = max(column.Magnitude, math.Abs(value.Float()))
		}
	}
}

// sortColumns puts the columns in the order of the pipeline. Those that it no longer has follow, oldest first.
func (t *WideTable) sortColumns(pipeline []*sdk.Source) {
	var sorted []WideColumn
	indexOf := map[columnKey]int{}
	add := func(key columnKey) {
		index, exists := t.indexOf[key]
		_, isAdded := indexOf[key]
		if exists && !isAdded {
			indexOf[key] = len(sorted)
			sorted = append(sorted, t.Columns[index])
		}
	}

	for _, source := range pipeline {
		if !t.readings.selection.Source(source) {
			continue
		}
		for _, point := range source.Points {
			add(columnKeyOf(point))
		}
	}
	for _, column := range t.Columns {
		add(columnKey{name: column.Name, unit: column.Unit})
	}
	t.Columns = sorted
	t.indexOf = indexOf
}

// Each calls use with each row, as [Readings.Each] does with each record.
func (t *WideTable) Each(use func(WideRow) error) (ReadingCounts, error) {
	values := make([]sdk.Value, len(t.Columns))
	return t.readings.Each(onlyReadings(func(reading *sdk.Reading) error {
		clear(values)
		for i, point := range reading.Source.Points {
			index, known := t.indexOf[columnKeyOf(point)]
			if !known { // This takes a repair or a removal that uncovers other records between the two passes.
				return errors.New("the store has changed during the export; run it again")
			}
			values[index] = reading.Values[i]
		}
		return use(WideRow{
			Slot:    reading.Slot,
			Input:   reading.Source.Input,
			Device:  reading.Source.Device,
			Quality: reading.Quality(),
			Values:  values,
		})
	}))
}
