package summary

import (
	"context"
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// makeCells makes cells of the stored readings of a pass. It leaves out the slots of the cells to skip.
func (s *summarizer) makeCells(ctx context.Context, p pass, skip []Cell) (map[*Entry][]Cell, error) {
	table := &columnTable{
		devices:   p.devices,
		entriesOf: s.entriesOf,
		columns:   map[*sdk.Source][]column{},
		makers:    map[*Entry]*CellMaker{},
	}
	q := store.Query{
		From:   time.Unix(0, p.from),
		To:     time.Unix(0, p.to),
		Source: func(source *sdk.Source) bool { return table.columnsOf(source) != nil },
	}
	err := s.reader.Readings.Query(q, func(record sdk.Record) error {
		r, ok := record.(*sdk.Reading)
		if !ok || r.Revision == 0 || anyOverlaps(skip, r.Slot.UnixNano(), r.Slot.UnixNano()) {
			return nil
		}
		table.add(r)
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}

	cells := make(map[*Entry][]Cell, len(table.makers))
	for e, maker := range table.makers {
		cells[e] = maker.Finish()
	}
	return cells, nil
}

// columnTable takes each value of a reading to the cell maker of its series.
type columnTable struct {
	devices   deviceSet
	entriesOf func(*sdk.Source) []*Entry
	columns   map[*sdk.Source][]column // nil for a device that is not asked for
	makers    map[*Entry]*CellMaker
}

// column is where the values of one of a source's points go. It has no maker if they are not wanted.
type column struct {
	maker *CellMaker
	facts string
}

func (t *columnTable) add(r *sdk.Reading) {
	slot := r.Slot.UnixNano()
	origin := originOf(r)
	for i, c := range t.columnsOf(r.Source) {
		value := r.Values[i].Float()
		if c.maker != nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
			c.maker.Add(slot, int64(r.Source.Interval), value, c.facts)
			c.maker.noteOrigin(origin)
		}
	}
}

func (t *columnTable) columnsOf(source *sdk.Source) []column {
	columns, ok := t.columns[source]
	if ok {
		return columns
	}
	if t.devices[ledger.KeyOf(source)] {
		columns = t.newColumns(source)
	}
	t.columns[source] = columns
	return columns
}

// newColumns returns a column for each of a source's points, and adds the makers that are new.
func (t *columnTable) newColumns(source *sdk.Source) []column {
	columns := make([]column, len(source.Points))
	for i, e := range t.entriesOf(source) {
		if e == nil {
			continue
		}
		if t.makers[e] == nil {
			t.makers[e] = &CellMaker{Counter: e.Counter}
		}
		columns[i].maker = t.makers[e]

		// Most of a device's points have the same facts, and can share the text.
		if i > 0 && columns[i-1].maker != nil && source.Meter.Point(i) == source.Meter.Point(i-1) {
			columns[i].facts = columns[i-1].facts
			continue
		}
		columns[i].facts = FactsOf(source, i).Encode()
	}
	return columns
}
