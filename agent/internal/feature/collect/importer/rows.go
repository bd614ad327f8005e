package importer

import (
	"errors"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// maxListedMarkers is enough to see which cells were taken for markers.
const maxListedMarkers = 20

// device is what a name in the device column stands for.
type device struct {
	// source has only the points that the table has columns for, so that a row takes
	// memory for its cells and not for its device.
	source *sdk.Source
	limits []sdk.Limits // for each of those points, in the units of the table
	points []int        // for each of the layout's point columns, its point's index, or absent
}

// rowReader reads the cells of the rows. It reports a wrong device or unit only
// once, so that it does not crowd out the other mistakes.
type rowReader struct {
	layout   *layout
	mistakes *mistakeList
	byName   map[string]*device      // nil for a name that is unknown
	bySource map[*sdk.Source]*device // since a device's name may be spelled in several ways

	markers         int // how many cells held one
	firstMarkers    []Note
	valuesWithRatio int // how many values are of points that a ratio applies to
}

func newRowReader(l *layout) *rowReader {
	return &rowReader{layout: l, mistakes: l.mistakes, byName: map[string]*device{}, bySource: map[*sdk.Source]*device{}}
}

// readAll returns the rows whose time could be read.
func (r *rowReader) readAll() []*row {
	rows := make([]*row, 0, len(r.layout.table.Rows))
	for _, line := range r.layout.table.Rows {
		next := &row{line: line.Line}
		if d := r.deviceOf(line); d != nil {
			r.readValues(next, d, line.Cells)
		}
		hasTime := r.readTime(next, line.Cells)
		if hasTime {
			rows = append(rows, next)
		}
	}
	return rows
}

// deviceOf returns nil for a line whose device is unknown.
func (r *rowReader) deviceOf(line table.Row) *device {
	name := ""
	if r.layout.deviceColumn != absent {
		name = line.Cells[r.layout.deviceColumn]
	}
	if d, ok := r.byName[name]; ok {
		return d
	}

	source := r.findSource(name, line.Line)
	if source != nil && r.bySource[source] == nil {
		r.bySource[source] = r.newDevice(source)
	}
	r.byName[name] = r.bySource[source]
	return r.byName[name]
}

// findSource returns nil for a name that is unknown.
func (r *rowReader) findSource(name string, line int) *sdk.Source {
	l := r.layout
	if l.deviceColumn == absent {
		return l.onlyDevice
	}

	names := l.deviceNames()
	i := findName(name, names, foldDevice)
	if i == absent {
		r.mistakes.add(line, l.header(l.deviceColumn), "%s", describeUnknownDevice(name, names))
		return nil
	}
	return l.sources[i]
}

func (r *rowReader) newDevice(source *sdk.Source) *device {
	d := &device{}
	var points []sdk.Point
	for _, c := range r.layout.pointColumns {
		i := slices.IndexFunc(source.Points, func(p sdk.Point) bool { return p.Name == c.point })
		if i < 0 {
			d.points = append(d.points, absent)
			continue
		}

		r.checkUnit(c, source.Device, source.Points[i].Unit)
		d.points = append(d.points, len(points))
		d.limits = append(d.limits, r.limitsOf(source, i))
		points = append(points, source.Points[i])
	}
	d.source = source.WithPoints(points)
	return d
}

// limitsOf returns a point's limits in the units of the table.
func (r *rowReader) limitsOf(source *sdk.Source, point int) sdk.Limits {
	options := r.layout.options
	all := options.Limits[source.Device]
	if point >= len(all) {
		return sdk.Limits{}
	}
	if options.ApplyRatio {
		return all[point]
	}
	return multiplyLimits(all[point], source.Meter.Factor(point))
}

// checkUnit notes a mistake if a column's header has another unit than a device's point.
func (r *rowReader) checkUnit(c *column, device, unit string) {
	if c.unit == "" || unit == "" || c.unitReported || sameUnit(c.unit, unit) {
		return
	}
	c.unitReported = true
	r.layout.addMistake(c.header, "%s of %s is in %s, not %s; convert the values, or correct the header",
		c.point, device, unit, c.unit)
}

func (r *rowReader) readValues(into *row, d *device, cells []string) {
	into.source = d.source
	into.values = make([]sdk.Value, len(d.source.Points))
	for i, c := range r.layout.pointColumns {
		cell := cells[c.index]
		point := d.points[i]
		if point == absent {
			if !isBlank(cell) {
				r.mistakes.add(into.line, c.header, "%s has no point %s; empty the cell", d.source.Device, c.point)
			}
			continue
		}

		value, err := r.readValue(c, cell, d, point)
		switch {
		case errors.Is(err, errMarker):
			into.hasMarker = true
			r.countMarker(into.line, err)
		case err != nil:
			r.mistakes.add(into.line, c.header, "%v", err)
		}
		into.values[point] = value
	}
}

// readValue reads a cell that holds this point of a device. It multiplies nothing, since only
// the agent knows which ratios a slot had, but it refuses a value whose product would not fit.
func (r *rowReader) readValue(c *column, cell string, d *device, point int) (sdk.Value, error) {
	value, err := c.parse(cell, d.source.Points[point], d.limits[point])
	if err != nil {
		return sdk.Value{}, err
	}
	factor := d.source.Meter.Factor(point)
	if value.IsZero() || factor == 1 {
		return value, nil
	}

	r.valuesWithRatio++
	if !r.layout.options.ApplyRatio {
		return value, nil
	}
	_, err = ratio.Multiply(value, factor, d.source.Points[point].Type)
	return value, err
}

func (r *rowReader) countMarker(line int, marker error) {
	r.markers++
	if len(r.firstMarkers) < maxListedMarkers {
		r.firstMarkers = append(r.firstMarkers, Note{Line: line, Message: shorten(marker.Error())})
	}
}

// readTime reports whether a row's time, which may be in two columns, could be read.
func (r *rowReader) readTime(into *row, cells []string) bool {
	l := r.layout
	if l.timeColumn == absent {
		return false
	}
	first := l.timeColumn
	into.timeText = cells[l.timeColumn]
	if l.dateColumn != absent {
		first = l.dateColumn
		into.timeText = cells[l.dateColumn] + " " + cells[l.timeColumn]
	}

	var err error
	into.stamp, err = parseStamp(cells[first], l.options)
	if err != nil {
		r.addTimeMistake(into.line, cells, first, err)
		return false
	}
	if l.dateColumn == absent {
		return true
	}

	into.stamp, err = into.stamp.withTimeCell(cells[l.timeColumn])
	if err != nil {
		r.addTimeMistake(into.line, cells, l.timeColumn, err)
		return false
	}
	return true
}

func (r *rowReader) addTimeMistake(line int, cells []string, column int, err error) {
	header := r.layout.header(column)
	if cells[column] == "" {
		r.mistakes.add(line, header, "the cell is empty; every row needs its time")
		return
	}
	r.mistakes.add(line, header, "%q %v", cells[column], err)
}
