package ledger

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var meter = Key{Site: "s", Input: "meters", Device: "m1"}

func second(n int64) time.Time { return time.Unix(n, 0).UTC() }

func hour(n int64) time.Time { return second(3600 * n) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// meterEvery returns the meter with an interval in seconds, and the points a and b.
func meterEvery(seconds int64) *sdk.Source {
	return &sdk.Source{
		Site:     meter.Site,
		Input:    meter.Input,
		Device:   meter.Device,
		Interval: time.Duration(seconds) * time.Second,
		Points:   []sdk.Point{{Name: "a", Type: sdk.Float}, {Name: "b", Type: sdk.Float}},
	}
}

// polled returns a first reading whose points all have one quality.
func polled(source *sdk.Source, slot int64, quality sdk.Quality) *sdk.Reading {
	r := &sdk.Reading{Source: source, Slot: second(slot), Revision: 1}
	if quality != sdk.Good {
		r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: quality, Reason: fmt.Sprint("at ", slot)}}
	}
	return r
}

func backfilled(source *sdk.Source, slot int64) *sdk.Reading {
	r := polled(source, slot, sdk.Good)
	r.Flags = sdk.Backfilled
	return r
}

func outage(source *sdk.Source, from, to int64) *sdk.Outage {
	return &sdk.Outage{Source: source, From: second(from), To: second(to), Quality: sdk.BadOutOfService}
}

func addAll(t testing.TB, l *Ledger, records ...sdk.Record) {
	t.Helper()
	for _, record := range records {
		must(t, l.Add(record))
	}
}

// describe writes each run as "from-to/interval what", in seconds.
func describe(runs []Run) []string {
	var texts []string
	for _, r := range runs {
		what := "good"
		switch {
		case r.Outage:
			what = "outage"
		case r.Quality != sdk.Good:
			what = "bad"
		}
		if r.Joined {
			what += " joined"
		}
		texts = append(texts, fmt.Sprintf("%d-%d/%.0f %s", r.From.Unix(), r.To.Unix(), r.Interval.Seconds(), what))
	}
	return texts
}

func expectRuns(t *testing.T, l *Ledger, want ...string) {
	t.Helper()
	runs, err := l.Runs(meter, hour(-100), hour(100))
	must(t, err)
	if got := describe(runs); !slices.Equal(got, want) {
		t.Errorf("the runs are %q, want %q", got, want)
	}
}

func newDatabase(t testing.TB) *sql.DB {
	path := filepath.Join(t.TempDir(), Schema.File)
	must(t, Schema.Create(path))
	db, err := sqlite.OpenUnsynced(path, 1<<20)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func load(t testing.TB, db *sql.DB) *Ledger {
	t.Helper()
	l, _, _, err := Load(db)
	must(t, err)
	t.Cleanup(l.Close)
	return l
}

const daySeconds = 24 * 3600

// pollFlakily polls a device in [from, to), in seconds. One poll in a hundred times out.
func pollFlakily(t testing.TB, l *Ledger, source *sdk.Source, from, to int64) {
	random := rand.New(rand.NewPCG(uint64(from), uint64(len(source.Device))+uint64(source.Device[1])))
	timeout := []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "the device gave no answer within 3s"}}
	for slot := second(from).UnixNano(); slot < second(to).UnixNano(); slot += int64(source.Interval) {
		row := frame.Row{Source: source, Slot: slot, Revision: 1}
		if random.IntN(100) == 0 {
			row.Problems = timeout
		}
		if err := l.AddRow(&row); err != nil {
			t.Fatal(err)
		}
	}
}

// flakyLedger has saved the polls of every tenth second from 0 up to an end.
func flakyLedger(t *testing.T, end int64) (*Ledger, *sql.DB) {
	db := newDatabase(t)
	l := load(t, db)
	pollFlakily(t, l, meterEvery(10), 0, end)
	must(t, l.Save(1, 1))
	return l, db
}

// qualitiesOf returns the quality of each of the meter's slots, by its time in seconds.
func qualitiesOf(t *testing.T, l *Ledger) map[int64]sdk.Quality {
	qualities := map[int64]sdk.Quality{}
	must(t, l.History(meter).Walk(firstTime, lastTime, func(run Run) bool {
		for slot := run.From; slot.Before(run.To); slot = slot.Add(run.Interval) {
			qualities[slot.Unix()] = run.Quality
		}
		return true
	}))
	return qualities
}

func salvage(t *testing.T, db *sql.DB) *sql.DB {
	var path string
	must(t, db.QueryRow("SELECT file FROM pragma_database_list").Scan(&path))
	salvaged, err := Schema.SalvageInMemory(path)
	must(t, err)
	t.Cleanup(func() { must(t, salvaged.Close()) })
	must(t, Schema.Check(salvaged))
	return salvaged
}

func usedBytes(t *testing.T, db *sql.DB) int64 {
	bytes, err := sqlite.UsedBytes(db)
	must(t, err)
	return bytes
}
