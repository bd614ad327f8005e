package report

import (
	"bytes"
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// erratic makes a counter with every kind of fault.
func erratic(random *rand.Rand, n int) (values []float64) {
	level := []int{0, 300, 64000, 5_000_000}[random.IntN(4)]
	rarity := 30 + random.IntN(1000)
	for len(values) < n {
		level += random.IntN(4)
		value := float64(level)
		times := 1
		switch random.IntN(rarity) {
		case 0:
			value = none
			times = 1 + random.IntN(60)
		case 1:
			value = 0
			times = 1 + random.IntN(60)
		case 2:
			value--
		case 3:
			value = float64(random.IntN(9_000_000))
			times = 1 + random.IntN(3)
		case 4:
			level = random.IntN(3)
		case 5:
			level = int(float64(level) * (0.97 + 0.06*random.Float64()))
		case 6:
			level %= 1 << 16
		}
		values = append(values, slices.Repeat([]float64{value / 10}, times)...)
	}
	return values
}

func TestTheOrderOfArrivalDoesNotMatter(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 3))
		m := meter(200 * time.Second)
		m.Points = append(m.Points, sdk.Point{Name: "power", Type: sdk.Float})
		values := erratic(random, 600)
		tidy := newRig(t, m)
		messy := newRig(t, m)
		tidy.add(series(m, monday, 1, values...))

		messy.add(series(m, monday, 1, slices.Repeat([]float64{none, 77, 12}, len(values))[:len(values)]...))
		revised := series(m, monday, 2, values...)
		for i, v := range values {
			if math.IsNaN(v) { // a Good value is only ever replaced by a Good one
				revised[i] = series(m, monday.Add(time.Duration(i)*m.Interval), 2, 5)[0]
				tidy.add(revised[i : i+1])
			}
		}
		pieces := slices.Collect(slices.Chunk(revised, 47))
		for _, i := range random.Perm(len(pieces)) {
			if random.IntN(2) == 0 {
				messy.update()
			}
			messy.add(pieces[i])
		}
		messy.add(series(m, monday, 1, 999)) // the clock stepped back: revision 0

		want := lines(tidy.report(Request{By: ByHour}))
		if diff := cmp.Diff(want, lines(messy.report(Request{By: ByHour}))); diff != "" {
			t.Fatalf("seed %d (-in order +revised):\n%s", seed, diff)
		}
		messy.stop()
		must(t, os.Remove(filepath.Join(messy.dir, summary.Schema.File)))
		messy.start(m)
		messy.update()
		messy.expect(Request{By: ByHour}, want...)
	}
}

// storedOnMonday counts that day's readings.
func (r *rig) storedOnMonday() (n int) {
	reader := r.store.Reader()
	defer reader.Close()
	q := store.Query{From: monday, To: monday.AddDate(0, 0, 1), Source: func(*sdk.Source) bool { return true }}
	must(r.t, reader.Readings.Query(q, func(record sdk.Record) error {
		if record.Kind() == sdk.KindReading {
			n++
		}
		return nil
	}))
	return n
}

func TestSummariesOutliveRetention(t *testing.T) {
	s := thermometer(time.Minute)
	r := newRig(t, s)
	r.add(series(s, monday, 1, 1, 2, 3, none, none, 6))
	r.start() // closes the segment
	r.now = monday.AddDate(0, 0, 10)
	r.retention = 24 * time.Hour
	for range 3 { // a jump of the clock counts for only half the retention
		r.start()
		r.now = r.now.AddDate(0, 0, 1)
	}
	if n := r.storedOnMonday(); n != 6 {
		t.Fatalf("retention left %d of 6 readings that were not summarized", n)
	}
	r.update()
	r.start(s)
	if n := r.storedOnMonday(); n != 0 {
		t.Fatalf("retention left %d summarized readings", n)
	}
	r.expect(Request{By: ByHour}, "01-05T00:00Z 1 3 6 4/6")

	// An import fills the gap, and repeats a slot on each side of it.
	r.add(series(s, monday.Add(2*time.Minute), 2, 3, 4, 5, 6))
	r.expect(Request{By: ByHour}, "01-05T00:00Z 1 3.5 6 6/6")
	r.update()
	r.expect(Request{By: ByHour}, "01-05T00:00Z 1 3.5 6 6/6")
}

func TestDamageIsNeverServedAndStopsNothing(t *testing.T) {
	m := meter(time.Hour)
	r := newRig(t, m)
	r.add(series(m, monday, 1, 1, 2))
	r.update()
	r.exec(fmt.Sprint("UPDATE days SET start = start + ", day))
	if rows, err := r.tryReport(Request{By: ByDay}); err == nil {
		t.Errorf("a day in the wrong place gives %q, %v", lines(rows), err)
	}
	r.stop()
	must(t, os.WriteFile(filepath.Join(r.dir, summary.Schema.File), slices.Repeat([]byte("junk"), 2000), 0o600))
	r.start(m)
	r.update()
	r.expect(Request{By: ByDay}, "01-05T00:00Z 1 2/2 estimated")
}

// summariesDB opens the summaries beside their writer. The caller closes it.
func (r *rig) summariesDB() *sql.DB {
	r.t.Helper()
	db, err := sqlite.OpenForWriting(filepath.Join(r.dir, summary.Schema.File), 1<<20)
	must(r.t, err)
	return db
}

func (r *rig) exec(statement string, args ...any) {
	r.t.Helper()
	db := r.summariesDB()
	defer db.Close()
	_, err := db.Exec(statement, args...)
	must(r.t, err)
}

// The readings are gone, so what a repair keeps can come only from the damaged file.
func TestAFlippedBitCostsTheSummariesOneRowAtMost(t *testing.T) {
	m := meter(time.Hour)
	r := newRig(t, m)
	for i := range 3 {
		r.add(series(m, monday.AddDate(0, 0, i), 1, float64(10*i), float64(10*i+1)))
	}
	r.update()
	r.retention = time.Hour
	for range 5 {
		r.now = r.now.AddDate(0, 0, 1)
		r.start()
	}
	want := lines(r.report(Request{By: ByDay}))
	path := filepath.Join(r.dir, summary.Schema.File)
	var last []byte
	db := r.summariesDB()
	must(t, db.QueryRow("SELECT data FROM days ORDER BY start DESC").Scan(&last))
	must(t, db.Close())
	if r.storedOnMonday() > 0 {
		t.Fatal("the readings are still there")
	}
	r.stop()
	file, err := os.ReadFile(path)
	must(t, err)
	file[bytes.Index(file, last)+5] ^= 4
	must(t, os.WriteFile(path, file, 0o600))
	if rows, err := r.tryReport(Request{By: ByDay}); err == nil || len(rows) > 0 {
		t.Errorf("a damaged day gives %q, %v", lines(rows), err)
	}
	r.start()
	reader := r.store.Reader()
	defer reader.Close()
	made, err := Make(t.Context(), reader,
		Request{By: ByDay, Slots: r.slots(Request{}), Now: longAfter, Select: func(Series) bool {
			return true
		}})
	must(t, err)
	got, losses := lines(made.Rows), r.store.Losses()
	if got[0] != want[0] || slices.Equal(got, want) || len(losses) != 1 || losses[0].File != summary.Schema.File {
		t.Errorf("before %q, after %q, losses %+v", want, got, losses)
	}
}

func fleet(interval time.Duration) (sources []*sdk.Source) {
	for i := range 200 {
		m := meter(interval)
		m.Device = fmt.Sprintf("m%03d", i)
		m.Points = append(m.Points, sdk.Point{Name: "power", Type: sdk.Float}, sdk.Point{Name: "volts", Type: sdk.Float})
		sources = append(sources, m)
	}
	return sources
}

func (r *rig) collect(sources []*sdk.Source, period time.Duration) (readings int) {
	random := rand.New(rand.NewPCG(1, 4))
	var records []sdk.Record
	for slot := range int(period / sources[0].Interval) {
		for _, s := range sources {
			reading := series(s, monday.Add(time.Duration(slot)*s.Interval), 1,
				float64(2200+random.IntN(200))/10)[0].(*sdk.Reading)
			reading.SetFloat(0, float64(5_000_000+slot*10+random.IntN(10))/100)
			records = append(records, reading)
		}
		readings += len(sources)
		if len(records) >= 20_000 {
			r.add(records)
			records = nil
		}
	}
	r.add(records)
	return readings
}

// A quarter hour's summary is as large for three slots as for ninety.
func BenchmarkDailyReportOfAMonth(b *testing.B) {
	sources := fleet(5 * time.Minute)
	r := newRig(b, sources...)
	r.collect(sources, 30*24*time.Hour)
	r.update()
	for b.Loop() {
		if rows := r.report(Request{By: ByDay}); len(rows) != 30*600 {
			b.Fatalf("got %d rows", len(rows))
		}
	}
	r.stop()
	info, err := os.Stat(filepath.Join(r.dir, summary.Schema.File))
	must(b, err)
	b.ReportMetric(float64(info.Size())/1e6, "MB")
}
