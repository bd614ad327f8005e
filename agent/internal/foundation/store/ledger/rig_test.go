package ledger

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var meter = Key{Site: "s", Input: "meters", Device: "m1"}

func second(n int64) time.Time { return time.Unix(n, 0).UTC() }

func hour(n int64) time.Time { return second(3600 * n) }

func must(t *testing.T, err error) {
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

func addAll(t *testing.T, l *Ledger, records ...sdk.Record) {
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

func newDatabase(t *testing.T) *sql.DB {
	path := filepath.Join(t.TempDir(), Schema.File)
	must(t, Schema.Create(path))
	db, err := sqlite.OpenForWriting(path, 1<<20)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func load(t *testing.T, db *sql.DB) *Ledger {
	t.Helper()
	l, _, _, err := Load(db)
	must(t, err)
	t.Cleanup(l.Close)
	return l
}

// savedLedger has a run at each of the hours 0 to 9, of which only the last is in memory.
func savedLedger(t *testing.T) (*Ledger, *sql.DB) {
	db := newDatabase(t)
	l := load(t, db)
	layout := &Layout{Names: []string{"energy"}}
	for n := range int64(10) {
		run := Run{From: hour(n), To: hour(n).Add(time.Minute), Interval: time.Minute, Quality: sdk.Good, Layout: layout}
		must(t, l.Put(meter, run))
	}
	must(t, l.Save(1, 1))
	return l, db
}
