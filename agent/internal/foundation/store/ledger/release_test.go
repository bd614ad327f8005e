package ledger

import (
	"database/sql"
	"errors"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// releaseLedger returns a file of format 1, and a ledger in memory with the same runs. The devices have polls, an
// outage and imported rows.
func releaseLedger(t *testing.T) (*sql.DB, *Ledger) {
	want := New()
	for _, source := range plant(2, 10) {
		for slot := int64(-300 * 900); slot < 0; slot += 900 {
			addAll(t, want, backfilled(source, slot))
		}
		pollFlakily(t, want, source, 0, 13*daySeconds)
		addAll(t, want, outage(source, 1000, 2000))
	}

	db := newDatabase(t)
	must(t, sqlite.Transact(db, func(tx *sql.Tx) error {
		w := writer{tx: tx, prepared: map[string]*sql.Stmt{}}
		w.exec("DROP VIEW checked_chunks; DROP TABLE chunks; DROP VIEW checked_tails; DROP TABLE tails")
		w.ensure(releaseRunsTable)
		w.exec("INSERT INTO layouts VALUES (0, ?)", "a\nb")
		for id, key := range want.Keys() {
			var previous any
			for _, r := range allRuns(t, want, key) {
				w.exec("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?)",
					id+1, r.From.UnixNano(), r.To.UnixNano(), r.Interval, r.Quality, r.Points, r.Reason, r.Outage, previous)
				previous = r.From.UnixNano()
			}
			w.exec("INSERT INTO devices VALUES (?, ?, ?, ?, 0, 5, 0, 0, ?)", id+1, key.Site, key.Input, key.Device, previous)
		}
		return w.err
	}))
	_, err := db.Exec("PRAGMA auto_vacuum = NONE; VACUUM")
	must(t, err)
	return db, want
}

func allRuns(t *testing.T, l *Ledger, key Key) []Run {
	runs, err := l.Runs(key, firstTime, lastTime)
	must(t, err)
	for i := range runs {
		runs[i].Layout = &Layout{Names: runs[i].Layout.Names}
	}
	return runs
}

func expectSameRuns(t *testing.T, when string, got, want *Ledger) {
	t.Helper()
	for _, key := range want.Keys() {
		if !reflect.DeepEqual(allRuns(t, got, key), allRuns(t, want, key)) {
			t.Fatalf("%s:\n%s", when, cmp.Diff(describe(allRuns(t, want, key)), describe(allRuns(t, got, key))))
		}
	}
}

func TestALedgerOfFormat1IsWholeAtEachStepOfItsUpgrade(t *testing.T) {
	db, want := releaseLedger(t)
	must(t, Schema.Check(db))
	expectSameRuns(t, "before the upgrade", load(t, db), want)
	expectSameRuns(t, "salvaged before the upgrade", load(t, salvage(t, db)), want)
	reader := load(t, db)

	// This is what a crash leaves when one device has been moved.
	l := load(t, db)
	l.file.hasReleaseRuns = false
	must(t, upgrade(l))
	_, err := l.file.moveSomeDevices(l.devices.all[:1])
	must(t, err)
	must(t, Schema.Check(db))
	expectSameRuns(t, "halfway", load(t, db), want)
	expectSameRuns(t, "salvaged halfway", load(t, salvage(t, db)), want)

	l = load(t, db)
	for _, each := range []*Ledger{l, want} {
		addAll(t, each, backfilled(meterEvery(10), 1500), polled(meterEvery(10), 13*daySeconds, sdk.Uncertain))
	}
	must(t, l.Save(1, 1))
	must(t, Schema.Check(db))
	expectSameRuns(t, "in the writer", l, want)
	expectSameRuns(t, "after the upgrade", load(t, db), want)
	if runs := allRuns(t, reader, want.Keys()[0]); !reflect.DeepEqual(runs, allRuns(t, want, want.Keys()[0])) {
		t.Errorf("a reader from before the upgrade has %d runs", len(runs))
	}

	var pages, mode int
	must(t, db.QueryRow("SELECT * FROM pragma_page_count, pragma_auto_vacuum").Scan(&pages, &mode))
	if pages > 20 || mode == 0 {
		t.Errorf("the file has %d pages, and auto_vacuum is %d", pages, mode)
	}
}

func TestAMissingRunOfFormat1IsAnErrorAndNoGap(t *testing.T) {
	db, _ := releaseLedger(t)
	_, err := db.Exec("DELETE FROM runs WHERE start = ?", second(1000).UnixNano())
	must(t, err)
	l := load(t, db)
	if _, err := l.Runs(meter, second(1000), second(1010)); !errors.Is(err, ErrMissing) {
		t.Errorf("a question gives %v", err)
	}
	if err := l.Save(1, 1); !Schema.ConfirmsDamage(db, err) {
		t.Errorf("the upgrade gives %v", err)
	}
}
