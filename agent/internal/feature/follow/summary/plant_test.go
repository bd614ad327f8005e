package summary

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// plant is devices whose first two points are counters, and of whose polls one in a hundred fails.
type plant struct {
	sources []*sdk.Source
	random  *rand.Rand
	counts  []int64
}

const plantCounters = 2

func newPlant(devices, points int, interval time.Duration) *plant {
	p := &plant{random: rand.New(rand.NewPCG(1, 4)), counts: make([]int64, devices*plantCounters)}
	list := make([]sdk.Point, points)
	for i := range list {
		list[i] = sdk.Point{Name: fmt.Sprint("p", i), Type: sdk.Float, Counter: i < plantCounters}
	}
	for i := range devices {
		source := meter(interval)
		source.Device = fmt.Sprintf("m%04d", i)
		source.Points = list
		p.sources = append(p.sources, source)
	}
	return p
}

// poll stores the readings of a period.
func (p *plant) poll(r *rig, from time.Time, period time.Duration) {
	const valuesPerCommit = 100_000
	var f frame.Frame
	for at := from; at.Before(from.Add(period)); at = at.Add(p.sources[0].Interval) {
		for device := range p.sources {
			p.addRow(&f, device, at.UnixNano())
		}
		if f.Values.Len() >= valuesPerCommit {
			must(r.t, r.store.Readings.AppendFrame(&f))
			f.Reset()
		}
	}
	must(r.t, r.store.Readings.AppendFrame(&f))
}

func (p *plant) addRow(f *frame.Frame, device int, slot int64) {
	source := p.sources[device]
	counts := p.counts[device*plantCounters:][:plantCounters]
	for i := range counts {
		counts[i] += 20 + p.random.Int64N(20)
	}
	row := f.Add(frame.Row{Source: source, Slot: slot, CollectedAt: slot, Revision: 1}, len(source.Points))
	if p.random.IntN(100) == 0 {
		row.Problems = []sdk.Problem{{Point: -1, Quality: sdk.BadTimeout, Reason: "no answer"}}
		return
	}
	for i := range source.Points {
		value := float64(2200+p.random.IntN(200)) / 10
		if i < plantCounters {
			value = float64(5_000_000+counts[i]) / 100
		}
		f.Values.Set(row.Start+i, sdk.FloatValue(value))
	}
}

func (r *rig) number(query string) (n int64) {
	r.t.Helper()
	must(r.t, r.writer.file.Do(func(db *sql.DB) error { return db.QueryRow(query).Scan(&n) }))
	return n
}

func (r *rig) exec(statement string) {
	r.t.Helper()
	must(r.t, r.writer.file.Do(func(db *sql.DB) error {
		_, err := db.Exec(statement)
		return err
	}))
}

// forget empties the summaries.
func (r *rig) forget() {
	r.exec("DELETE FROM bundles; DELETE FROM blocks; DELETE FROM recent; " + Schema.Tidy)
}

func (r *rig) history() aging.Part {
	coarsener := &Coarsener{Calendar: calendar.Calendar{Zone: time.UTC}}
	return newHistory(r.writer.file.Do, func() (*Coarsener, error) { return coarsener, nil })
}

// coarsen takes all steps of a level.
func (r *rig) coarsen(level aging.Level, before time.Time) {
	r.t.Helper()
	for {
		until, err := r.history().Coarsen(r.t.Context(), level, before)
		must(r.t, err)
		if until.IsZero() {
			return
		}
	}
}

func (r *rig) check() {
	r.t.Helper()
	must(r.t, r.writer.file.Do(Schema.Check))
}

func BenchmarkPass(b *testing.B) {
	const devices, points = 100, 100
	r := newRig(b, newStoppedClock(), ampleDisk)
	newPlant(devices, points, time.Second).poll(r, monday, time.Duration(Quarter))
	for b.Loop() {
		r.forget()
		must(b, r.writer.Update())
	}
	values := devices * points * Quarter / int64(time.Second)
	b.ReportMetric(float64(b.Elapsed())/float64(int64(b.N)*values), "ns/value")
}

// BenchmarkSize reports the bytes of a point's day at each level, without the room that SQLite takes around them.
func BenchmarkSize(b *testing.B) {
	const points, days = 10, 8
	for b.Loop() {
		r := newRig(b, newStoppedClock(), ampleDisk)
		newPlant(1, points, 10*time.Second).poll(r, monday, days*time.Duration(Day))
		must(b, r.writer.Update())
		for level := range aging.Counters + 1 {
			r.coarsen(level, monday.AddDate(1, 0, 0))
			const query = "SELECT sum(length(data)) FROM blocks JOIN bundles ON id = bundle WHERE counter = "
			b.ReportMetric(float64(r.number(query+"1"))/days/plantCounters, fmt.Sprintf("B/counter@%d", level))
			b.ReportMetric(float64(r.number(query+"0"))/days/(points-plantCounters), fmt.Sprintf("B/other@%d", level))
		}
	}
}

// BenchmarkReadingAMonth reads a counter of quarter hours, as a bill does.
func BenchmarkReadingAMonth(b *testing.B) {
	r := newRig(b, newStoppedClock(), ampleDisk)
	newPlant(1, 1, time.Duration(Quarter)).poll(r, monday, 40*time.Duration(Day))
	must(b, r.writer.Update())
	r.read(func(book *Book) (err error) {
		e := book.Entries(func(*Entry) bool { return true })[0]
		var cells []Cell
		for b.Loop() && err == nil {
			cells, _, err = book.CellsAround(cells[:0], e, e.First+Day, e.First+32*Day, 1)
		}
		return err
	})
}

func (r *rig) read(use func(*Book) error) {
	r.t.Helper()
	reader := r.store.Reader()
	defer reader.Close()
	must(r.t, Read(r.t.Context(), reader, Query{Select: func(Series) bool { return true }}, use))
}

// allCells returns every cell that a report would find.
func (r *rig) allCells() map[Series][]Cell {
	r.t.Helper()
	found := map[Series][]Cell{}
	r.read(func(b *Book) (err error) {
		for _, e := range b.Entries(func(*Entry) bool { return true }) {
			found[e.Series], err = b.Cells(nil, e, e.First, e.Last+1)
			if err != nil {
				return err
			}
		}
		return nil
	})
	return found
}

// keepAsReleased replaces the file's tables with those of the release, which then have some cells.
func (r *rig) keepAsReleased(all map[Series][]Cell) {
	for _, table := range []sqlite.Table{bundlesTable, blocksTable, recentTable} {
		r.exec("DROP VIEW checked_" + table.Name + "; DROP TABLE " + table.Name)
	}
	r.exec("PRAGMA user_version = 0; PRAGMA auto_vacuum = NONE; VACUUM")
	codec := newDayCodec()
	must(r.t, r.writer.file.Transact(func(tx *sql.Tx) error {
		must(r.t, releaseSeriesTable.Ensure(tx))
		must(r.t, releaseDaysTable.Ensure(tx))
		t := newTables(tx)
		for s, cells := range all {
			id, _, err := t.number("INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, 0) RETURNING id",
				s.Site, s.Input, s.Device, s.Point, s.Unit, s.Counter, cells[0].First, cells[len(cells)-1].Last())
			must(r.t, err)
			for day := Floor(cells[0].First, Day); day <= cells[len(cells)-1].First; day += Day {
				must(r.t, t.exec("INSERT INTO days VALUES (?, ?, ?)", id, day, codec.encode(s, day, cellsWithin(cells, day, day+Day))))
			}
		}
		return nil
	}))
}
