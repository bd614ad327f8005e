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

// erraticCounter makes a counter with every kind of fault.
func erraticCounter(random *rand.Rand, n int) (values []float64) {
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
		values := erraticCounter(random, 600)
		orderedRig := newRig(t, m)
		revisedRig := newRig(t, m)
		orderedRig.add(series(m, monday, 1, values...))

		revisedRig.add(series(m, monday, 1, slices.Repeat([]float64{none, 77, 12}, len(values))[:len(values)]...))
		revised := series(m, monday, 2, values...)
		for i, v := range values {
			if math.IsNaN(v) { // a Good value is only ever replaced by a Good one
				revised[i] = series(m, monday.Add(time.Duration(i)*m.Interval), 2, 5)[0]
				orderedRig.add(revised[i : i+1])
			}
		}
		pieces := slices.Collect(slices.Chunk(revised, 47))
		for _, i := range random.Perm(len(pieces)) {
			if random.IntN(2) == 0 {
				revisedRig.update()
			}
			revisedRig.add(pieces[i])
		}
		revisedRig.add(series(m, monday, 1, 999)) // the clock stepped back: revision 0

		want := lines(orderedRig.rows(Request{By: byHour}))
		if diff := cmp.Diff(want, lines(revisedRig.rows(Request{By: byHour}))); diff != "" {
			t.Fatalf("seed %d (-in order +revised):\n%s", seed, diff)
		}
		revisedRig.stop()
		must(t, os.Remove(filepath.Join(revisedRig.dir, summary.Schema.File)))
		revisedRig.start(m)
		revisedRig.update()
		revisedRig.expect(Request{By: byHour}, want...)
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
	r.expect(Request{By: byHour}, "01-05T00:00Z 1 3 6 4/6")

	// An import fills the gap, and repeats a slot on each side of it.
	r.add(series(s, monday.Add(2*time.Minute), 2, 3, 4, 5, 6))
	r.expect(Request{By: byHour}, "01-05T00:00Z 1 3.5 6 6/6")
	r.update()
	r.expect(Request{By: byHour}, "01-05T00:00Z 1 3.5 6 6/6")
}

func TestDamageIsNeverServedAndStopsNothing(t *testing.T) {
	m := meter(time.Hour)
	r := newRig(t, m)
	r.add(series(m, monday, 1, 1, 2))
	r.update()
	r.exec(fmt.Sprint("UPDATE recent SET start = start + ", day))
	if rows, err := r.tryRows(Request{By: byDay}); err == nil {
		t.Errorf("a day in the wrong place gives %q, %v", lines(rows), err)
	}
	r.stop()
	must(t, os.WriteFile(filepath.Join(r.dir, summary.Schema.File), slices.Repeat([]byte("junk"), 2000), 0o600))
	r.start(m)
	r.update()
	r.expect(Request{By: byDay}, "01-05T00:00Z 1 2/2 estimated")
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

	want := lines(r.rows(Request{By: byDay}))

	path := filepath.Join(r.dir, summary.Schema.File)
	var last []byte
	db := r.summariesDB()
	must(t, db.QueryRow("SELECT data FROM recent ORDER BY start DESC").Scan(&last))
	must(t, db.Close())
	if r.storedOnMonday() > 0 {
		t.Fatal("the readings are still there")
	}

	r.stop()
	file, err := os.ReadFile(path)
	must(t, err)
	file[bytes.Index(file, last)+5] ^= 4
	must(t, os.WriteFile(path, file, 0o600))
	if rows, err := r.tryRows(Request{By: byDay}); err == nil || len(rows) > 0 {
		t.Errorf("a damaged day gives %q, %v", lines(rows), err)
	}

	r.start()
	reader := r.store.Reader()
	defer reader.Close()
	made, err := Make(t.Context(), reader,
		Request{By: byDay, Slots: r.slots(Request{}), Now: longAfter, Select: func(Series) bool {
			return true
		}})
	must(t, err)
	got := lines(made.Rows)
	losses := r.store.Losses()
	if got[0] != want[0] || slices.Equal(got, want) || len(losses) != 1 || losses[0].File != summary.Schema.File {
		t.Errorf("before %q, after %q, losses %+v", want, got, losses)
	}
}
