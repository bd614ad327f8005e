package importer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// device is what a name in the device column stands for.
type device struct {
	// source is nil if the name is unknown. It has only the points that the table has
	// columns for, so that a row takes memory for its cells and not for its device.
	source *sdk.Source
	limits []sdk.Limits // for each of those points, in the units of the table
	points []int        // for each column, its point's index, or absent
}

// readRows returns the rows whose time could be read. A wrong device or unit is
// reported once, so that it does not crowd out the other mistakes.
func (l *layout) readRows(m *mistakes) []*row {
	devices := map[string]device{}
	bySource := map[*sdk.Source]device{} // a device's name may be spelled in several ways
	rows := make([]*row, 0, len(l.table.Rows))
	for _, cells := range l.table.Rows {
		name := ""
		if l.device != absent {
			name = cells.Cells[l.device]
		}
		d, seen := devices[name]
		if !seen {
			source := l.findSource(name, cells.Line, m)
			if _, known := bySource[source]; !known && source != nil {
				bySource[source] = l.newDevice(source, m)
			}
			d = bySource[source]
			devices[name] = d
		}
		r := &row{line: cells.Line, source: d.source}
		if d.source != nil {
			l.readValues(r, d, cells, m)
		}
		if l.time != absent && l.readTime(r, cells.Cells, m) {
			rows = append(rows, r)
		}
	}
	return rows
}

// findSource returns nil for a name that is unknown.
func (l *layout) findSource(name string, line int, m *mistakes) *sdk.Source {
	if l.device == absent {
		return l.only
	}
	names := l.deviceNames()
	at := match(name, names, foldDevice)
	if at == absent {
		m.add(line, l.table.Header.Cells[l.device], "%s", noDevice(name, names))
		return nil
	}
	return l.sources[at]
}

func (l *layout) newDevice(source *sdk.Source, m *mistakes) device {
	var d device
	var points []sdk.Point
	allLimits := l.options.Limits[source.Device]
	for _, c := range l.columns {
		at := slices.IndexFunc(source.Points, func(p sdk.Point) bool { return p.Name == c.point })
		if at == absent {
			d.points = append(d.points, absent)
			continue
		}
		var limits sdk.Limits
		if at < len(allLimits) {
			limits = allLimits[at]
		}
		if !l.options.ApplyRatio {
			limits = limitsTimes(limits, source.Meter.Factor(at))
		}
		point := source.Points[at]
		d.points = append(d.points, len(points))
		points = append(points, point)
		d.limits = append(d.limits, limits)
		if c.unit != "" && point.Unit != "" && !c.wrongUnit && !sameUnit(c.unit, point.Unit) {
			c.wrongUnit = true
			m.add(l.table.Header.Line, c.header, "%s of %s is in %s, not %s; convert the values, or correct the header", c.point, source.Device, point.Unit, c.unit)
		}
	}
	d.source = source.WithPoints(points)
	return d
}

func noDevice(name string, names []string) string {
	if name == "" {
		return "the cell is empty; every row needs its device"
	}
	hint := suggest.Hint(name, names)
	if hint == "" {
		hint = "; it has " + some(names)
	}
	return fmt.Sprintf("the input has no device %q%s", name, hint)
}

func (l *layout) readValues(r *row, d device, cells table.Row, m *mistakes) {
	r.values = make([]sdk.Value, len(d.source.Points))
	for i, c := range l.columns {
		cell := cells.Cells[c.index]
		at := d.points[i]
		if at == absent {
			if !blank(cell) {
				m.add(cells.Line, c.header, "%s has no point %s; empty the cell", d.source.Device, c.point)
			}
			continue
		}
		v, err := l.pointValue(c, cell, d, at)
		switch {
		case errors.Is(err, errMarker):
			r.marked = true
			l.markers++
			if len(l.firstMarkers) < markersShown {
				l.firstMarkers = append(l.firstMarkers, Note{cells.Line, shorten(err.Error())})
			}
		case err != nil:
			m.add(cells.Line, c.header, "%v", err)
		}
		r.values[at] = v
	}
}

func (l *layout) readTime(r *row, cells []string, m *mistakes) bool {
	read := func(column int, parse func(string) (stamp, error)) bool {
		var err error
		r.stamp, err = parse(cells[column])
		switch {
		case cells[column] == "":
			m.add(r.line, l.table.Header.Cells[column], "the cell is empty; every row needs its time")
		case err != nil:
			m.add(r.line, l.table.Header.Cells[column], "%q %v", cells[column], err)
		default:
			return true
		}
		return false
	}
	whole := func(cell string) (stamp, error) { return parseStamp(cell, l.options) }
	if l.date == absent {
		r.typed = cells[l.time]
		return read(l.time, whole)
	}
	r.typed = cells[l.date] + " " + cells[l.time]
	return read(l.date, whole) && read(l.time, r.stamp.withClock)
}
