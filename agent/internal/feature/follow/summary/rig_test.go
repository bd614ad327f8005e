package summary

import (
	"database/sql"
	"log/slog"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var monday = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

const ampleDisk = 1 << 34

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a store with its summaries.
type rig struct {
	t      testing.TB
	store  *store.Store
	writer *Writer
}

func newRig(t testing.TB, c clock.Clock, maxDisk int64) *rig {
	log := slog.New(slog.DiscardHandler)
	limits := store.Limits{Retention: 1e6 * time.Hour, MaxDisk: maxDisk}
	s, err := store.Open(t.TempDir(), store.Options{Limits: limits, Clock: c, Log: log})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })

	writer, err := Open(s, c, log)
	must(t, err)
	t.Cleanup(writer.Close)
	must(t, s.Begin(nil))
	return &rig{t: t, store: s, writer: writer}
}

func meter(interval time.Duration) *sdk.Source {
	points := []sdk.Point{{Name: "energy", Type: sdk.Float, Unit: "kWh", Counter: true}}
	return &sdk.Source{Site: "s", Input: "meters", Device: "m1", Interval: interval, Points: points}
}

// newReading gives each of the source's points the value.
func newReading(source *sdk.Source, slot time.Time, value float64) *sdk.Reading {
	r := &sdk.Reading{Source: source, Slot: slot, CollectedAt: slot, Revision: 1}
	r.Values = make([]sdk.Value, len(source.Points))
	for point := range source.Points {
		r.SetFloat(point, value)
	}
	return r
}

// add stores a reading for each value, in consecutive slots.
func (r *rig) add(source *sdk.Source, from time.Time, values ...float64) {
	r.t.Helper()
	var records []sdk.Record
	for i, value := range values {
		records = append(records, newReading(source, from.Add(time.Duration(i)*source.Interval), value))
	}
	must(r.t, r.store.Readings.Append(records))
}

// savedPosition returns the position that summaries.db has.
func (r *rig) savedPosition() store.Position {
	r.t.Helper()
	var position store.Position
	must(r.t, r.writer.file.Do(func(db *sql.DB) (err error) {
		position, err = savedPosition(db)
		return err
	}))
	return position
}

// mondaysCells returns the cells that a report would find.
func (r *rig) mondaysCells(cuts ...Cut) map[Series][]Cell {
	r.t.Helper()
	reader := r.store.Reader()
	defer reader.Close()
	found := map[Series][]Cell{}
	q := Query{Select: func(Series) bool { return true }, Cuts: cuts}
	must(r.t, Read(r.t.Context(), reader, q, func(b *Book) (err error) {
		for series, e := range b.entries {
			found[series], err = b.Cells(nil, e, monday.UnixNano(), monday.UnixNano()+Day)
			if err != nil {
				return err
			}
		}
		return nil
	}))
	return found
}
