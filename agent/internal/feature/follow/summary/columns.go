package summary

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// seriesCells is what a pass makes of one series.
type seriesCells struct {
	// lastRow is the number of the device's row that gave the last value, if the next row's may simply be added.
	lastRow int
	CellMaker
	point *sdk.Point
	// first and last are as in [Entry].
	first, last int64
	// The slots of the old cells in skipped were left out. Those in skip will be when the cells are made again.
	skipped, skip []Cell
	// needsWholeDay says that a coarse cell is in the way, which a pass over its day may replace.
	needsWholeDay bool
}

func (s *seriesCells) key() pointKey {
	return pointKey{point: s.point.Name, unit: s.point.Unit, counter: s.point.Counter}
}

func (s *seriesCells) hasReadings() bool { return s.first <= s.last }

// finished returns the cells once the pass is over. A nil series has none.
func (s *seriesCells) finished() []Cell {
	if s == nil {
		return nil
	}
	return s.cells
}

// deviceCells is what a pass makes of one device.
type deviceCells struct {
	key    ledger.Key
	series []*seriesCells
	// skip is that of each new series.
	skip []Cell

	// These are of the last row with values. Rows are numbered from 1.
	rows       int
	source     *sourceColumns
	origin     Origin
	quarterEnd int64
	// isOutOfOrder says that a slot came after a later one, or came twice. The cells are then of no use.
	isOutOfOrder bool
}

func (d *deviceCells) seriesOf(s *seriesCells) Series {
	return SeriesOf(&sdk.Source{Site: d.key.Site, Input: d.key.Input, Device: d.key.Device}, *s.point)
}

// restart forgets the readings, and keeps what each series has to skip.
func (d *deviceCells) restart() {
	for _, s := range d.series {
		*s = newSeriesCells(s.point, s.skip)
	}
	*d = deviceCells{key: d.key, series: d.series, skip: d.skip}
}

func newSeriesCells(point *sdk.Point, skip []Cell) seriesCells {
	return seriesCells{
		CellMaker: CellMaker{Counter: point.Counter},
		point:     point,
		first:     math.MaxInt64,
		last:      math.MinInt64,
		skipped:   skip,
		skip:      skip,
	}
}

// sourceColumns takes each value of a source's rows to its series.
type sourceColumns struct {
	device *deviceCells
	// series and facts have an element for each point. A series is nil if its values are not wanted.
	series      []*seriesCells
	facts       []string
	first, last int64
}

func (c *sourceColumns) add(f *frame.Frame, row *frame.Row) {
	if row.Revision == 0 {
		return
	}
	c.first = min(c.first, row.Slot)
	c.last = max(c.last, row.Slot)
	types := f.Values.Types[row.Start:row.End]
	// A poll that failed is often stored out of turn, and neither adds nor replaces a value.
	if row.Revision == 1 && !slices.ContainsFunc(types, sdk.Type.Numeric) {
		return
	}
	d := c.device
	d.isOutOfOrder = d.isOutOfOrder || d.rows > 0 && row.Slot <= d.origin.From
	if d.isOutOfOrder {
		return
	}

	interval := int64(row.Source.Interval)
	origin := originOf(row)
	expected := d.origin
	expected.From += interval
	rowBefore := d.rows
	if d.source != c || origin != expected || row.Slot >= d.quarterEnd {
		rowBefore = -1
		d.source = c
		d.quarterEnd = Floor(row.Slot, Quarter) + Quarter
	}
	d.origin = origin
	d.rows++

	bits := f.Values.Bits[row.Start:row.End]
	for i, s := range c.series {
		value := math.Float64frombits(bits[i])
		if types[i] != sdk.Float {
			value = f.Value(row, i).Float()
		}
		switch {
		case s == nil || !(math.Abs(value) <= math.MaxFloat64): // That is false for NaN too.
		case s.lastRow == rowBefore:
			s.extend(row.Slot, value)
			s.lastRow = d.rows
		case len(s.skipped) == 0:
			s.Add(row.Slot, interval, value, c.facts[i])
			s.noteOrigin(origin)
			s.lastRow = d.rows
		case !anyOverlaps(s.skipped, row.Slot, row.Slot):
			s.Add(row.Slot, interval, value, c.facts[i])
			s.noteOrigin(origin)
		}
	}
}

// columnTable has the columns of the sources that a pass has met.
type columnTable struct {
	devices map[ledger.Key]*deviceCells
	wanted  func(Series) bool
	columns map[*sdk.Source]*sourceColumns
}

func (t *columnTable) add(f *frame.Frame) {
	for i := range f.Rows {
		row := &f.Rows[i]
		c := t.columns[row.Source]
		if c == nil {
			c = t.newColumns(row.Source)
			t.columns[row.Source] = c
		}
		c.add(f, row)
	}
}

// newColumns adds the series that are new to a source's device.
func (t *columnTable) newColumns(source *sdk.Source) *sourceColumns {
	d := t.devices[ledger.KeyOf(source)]
	c := &sourceColumns{
		device: d,
		series: make([]*seriesCells, len(source.Points)),
		facts:  make([]string, len(source.Points)),
		first:  math.MaxInt64,
		last:   math.MinInt64,
	}
	known := make(map[pointKey]*seriesCells, len(d.series))
	for _, s := range d.series {
		known[s.key()] = s
	}

	texts := map[sdk.Metering]string{} // Most of a device's points have the same facts.
	for i := range source.Points {
		p := &source.Points[i]
		if !p.Type.Numeric() || !t.wanted(SeriesOf(source, *p)) {
			continue
		}
		s := known[pointKey{point: p.Name, unit: p.Unit, counter: p.Counter}]
		if s == nil {
			s = new(newSeriesCells(p, d.skip))
			d.series = append(d.series, s)
		}
		metering := source.Meter.Point(i)
		if texts[metering] == "" {
			texts[metering] = FactsOf(source, i).Encode()
		}
		c.series[i] = s
		c.facts[i] = texts[metering]
	}
	return c
}

func (t *columnTable) finish() {
	for _, c := range t.columns {
		for _, s := range c.series {
			if s != nil {
				s.first = min(s.first, c.first)
				s.last = max(s.last, c.last)
				s.Finish()
			}
		}
	}
}

// sumUp makes the cells of some devices from their stored readings in the time of a pass.
//
// It takes the readings in the order in which they were stored, which for polled ones is the order of their slots. For
// the devices where it is not, it starts again with the readings sorted.
func (s *summarizer) sumUp(ctx context.Context, p pass, devices []*deviceCells) error {
	if err := s.readInto(ctx, p, devices, s.reader.Readings.QueryFrames); err != nil {
		return err
	}
	devices = slices.DeleteFunc(slices.Clone(devices), func(d *deviceCells) bool { return !d.isOutOfOrder })
	if len(devices) == 0 {
		return nil
	}
	return s.readInto(ctx, p, devices, s.querySorted)
}

type frameQuery func(store.Query, func(*frame.Frame) error) error

func (s *summarizer) readInto(ctx context.Context, p pass, devices []*deviceCells, query frameQuery) error {
	table := &columnTable{
		devices: make(map[ledger.Key]*deviceCells, len(devices)),
		wanted:  s.wanted,
		columns: make(map[*sdk.Source]*sourceColumns, len(devices)),
	}
	for _, d := range devices {
		d.restart()
		table.devices[d.key] = d
	}
	q := store.Query{
		From:   time.Unix(0, p.from),
		To:     time.Unix(0, p.to),
		Source: func(source *sdk.Source) bool { return table.devices[ledger.KeyOf(source)] != nil },
	}
	err := query(q, func(f *frame.Frame) error {
		table.add(f)
		return s.pace.pause(ctx)
	})
	table.finish()
	return err
}

// querySorted yields the latest revision of each slot, in order.
func (s *summarizer) querySorted(q store.Query, yield func(*frame.Frame) error) error {
	var f frame.Frame
	return s.reader.Readings.Query(q, func(record sdk.Record) error {
		reading, ok := record.(*sdk.Reading)
		if !ok {
			return nil
		}
		f.Reset()
		f.AddReading(reading)
		return yield(&f)
	})
}
