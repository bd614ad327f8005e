package ledger

import (
	"database/sql"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var meter = Key{Site: "s", Input: "meters", Device: "m1"}

func hour(n int64) time.Time { return time.Unix(3600*n, 0).UTC() }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// savedLedger has a run at each of the hours 0 to 9, of which only the last is in memory.
func savedLedger(t *testing.T) (*Ledger, *sql.DB) {
	path := filepath.Join(t.TempDir(), Schema.File)
	must(t, Schema.Create(path))
	db, err := sqlite.OpenForWriting(path, 1<<20)
	must(t, err)
	l, _, _, err := Load(db)
	must(t, err)
	t.Cleanup(func() {
		l.Close()
		must(t, db.Close())
	})
	for n := range int64(10) {
		must(t, l.Put(meter, Run{From: hour(n), To: hour(n).Add(time.Minute), Interval: time.Minute, Quality: sdk.Good, Layout: &Layout{Names: []string{"energy"}}}))
	}
	must(t, l.Save(1, 1))
	return l, db
}

func TestRunsAroundAPeriodHaveAMarginOnEachSide(t *testing.T) {
	l, _ := savedLedger(t)
	for _, c := range []struct {
		from, to int64
		want     []int64
	}{
		{4, 6, []int64{2, 3, 4, 5, 6, 7}},
		{4, 4, []int64{2, 3, 4, 5}},
		{-5, -4, []int64{0, 1}},
		{1, 2, []int64{0, 1, 2, 3}},
		{7, 8, []int64{5, 6, 7, 8, 9}},
		{20, 30, []int64{8, 9}},
	} {
		runs, err := l.RunsAround(meter, hour(c.from), hour(c.to), 2)
		must(t, err)
		var got []int64
		for _, run := range runs {
			got = append(got, run.From.Unix()/3600)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("from %d to %d: got %v, want %v", c.from, c.to, got, c.want)
		}
	}
}

func TestRunsAroundNoticesAnyRowThatIsMissing(t *testing.T) {
	for n := range int64(9) {
		l, db := savedLedger(t)
		_, err := db.Exec("DELETE FROM runs WHERE start = ?", hour(n).UnixNano())
		must(t, err)
		if _, err := l.RunsAround(meter, hour(n), hour(n+1), 1); !errors.Is(err, errMissing) {
			t.Errorf("without the run of hour %d, the error is %v", n, err)
		}
	}
}
