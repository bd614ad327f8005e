package correction

import (
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type fixedClock time.Time

func (c fixedClock) Now() time.Time            { return time.Time(c) }
func (fixedClock) Nap(time.Time) time.Duration { return time.Hour }

// record starts a store that keeps records for an hour, as an agent does, and stops it again.
func record(t *testing.T, dir string, at time.Time, list ...Correction) {
	t.Helper()
	limits := store.Limits{Retention: time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30}
	s, err := store.Open(dir, store.Options{Limits: limits, Clock: fixedClock(at), Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	err = s.Begin(nil)
	must(t, err)
	must(t, s.Events.Record(nil, []*sdk.Event{{
		Type: "alert",
		ID:   "correction/of a site with that name/" + at.String(),
		Time: at,
	}}))
	for _, c := range list {
		must(t, s.Events.RecordCorrections(c.Event()))
	}
	must(t, s.Close())
}

func load(t *testing.T, dir string) (List, error) {
	t.Helper()
	reader, err := store.OpenReader(dir)
	must(t, err)
	defer reader.Close()
	list, err := Load(reader)
	return list, errors.Join(err, reader.Damage())
}

func edit(t *testing.T, dir, statement string) {
	t.Helper()
	db, err := sqlite.OpenForWriting(filepath.Join(dir, "events.db"), 1<<20)
	must(t, err)
	defer db.Close()
	must(t, sqlite.Transact(db, func(tx *sql.Tx) error {
		_, err := tx.Exec(statement)
		return err
	}))
}

func undoneCopy(c Correction) Correction {
	c.Undone = &Undoing{Reason: "a slip", By: "li", Address: "10.0.0.7", Recorded: now.Add(time.Hour)}
	return c
}

func TestCorrectionsOutliveRetentionAndARestore(t *testing.T) {
	dir := t.TempDir()
	exchange := mustParse(t, "a", Request{Kind: Exchange, Point: "电能", At: "90m", Old: "123456789012345.678", New: "0"})
	exchange.Site = "plant/1"
	exchange.By = "wang"
	scale := mustParse(t, "b", Request{Kind: Scale, From: "0h", To: "24h", Factor: "4/3"})
	want := List{exchange, undoneCopy(scale), renaming(t, "m1", "m2", "5h")}
	record(t, dir, now, exchange, scale, want[1], want[2])
	for year := range 4 {
		record(t, dir, now.AddDate(year+1, 0, 0))
	}

	restored := filepath.Join(t.TempDir(), "copy")
	must(t, store.Backup(dir, restored))
	record(t, restored, now.AddDate(5, 0, 0))

	for _, folder := range []string{dir, restored} {
		got, err := load(t, folder)
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	}
}

func TestALostCorrectionIsAnErrorUntilItIsUndone(t *testing.T) {
	for name, damage := range map[string]func(t *testing.T, dir string){
		"its row is gone":  func(t *testing.T, dir string) { edit(t, dir, "DELETE FROM events WHERE id LIKE '%/gone'") },
		"the file is gone": func(t *testing.T, dir string) { must(t, os.Remove(filepath.Join(dir, "events.db"))) },
		"a byte is changed": func(t *testing.T, dir string) {
			path := filepath.Join(dir, "events.db")
			text, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(text), "4/3", "4/7")), 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			record(t, dir, now, mustParse(t, "gone", Request{Kind: Scale, From: "0h", To: "24h", Factor: "4/3"}))
			damage(t, dir)
			_, err := load(t, dir)
			expectError(t, err, "gone, of m1 in meters")

			record(t, dir, now.Add(time.Minute)) // which repairs the file
			_, err = load(t, dir)
			lost, ok := errors.AsType[Lost](err)
			if !ok {
				t.Fatalf("after the repair, the error is %v", err)
			}

			undone, err := List(lost).Undo(UndoRequest{ID: "gone"}, now)
			must(t, err)
			record(t, dir, now.Add(2*time.Minute), undone)
			list, err := load(t, dir)
			if err != nil || len(list) != 1 || len(list.Standing()) != 0 {
				t.Errorf("once it is given up, the list is %+v, with the error %v", list, err)
			}
		})
	}
}

func TestALostUndoDoesNotBringItsCorrectionBack(t *testing.T) {
	dir := t.TempDir()
	c := mustParse(t, "a", Request{Kind: Accept, At: "1h"})
	record(t, dir, now, c, undoneCopy(c))
	edit(t, dir, "DELETE FROM events WHERE id LIKE '%/undo'")
	record(t, dir, now.Add(time.Minute))
	list, err := load(t, dir)
	if err != nil || len(list) != 1 || list[0].Kind != Accept || list[0].Undone == nil {
		t.Errorf("got %+v and %v", list, err)
	}
}

func TestTheLossOfOtherEventsStopsNoReport(t *testing.T) {
	dir := t.TempDir()
	record(t, dir, now, mustParse(t, "a", Request{Kind: Accept, At: "1h"}))
	edit(t, dir, "DELETE FROM events WHERE type = 'alert'")
	record(t, dir, now.Add(time.Minute))
	if list, err := load(t, dir); err != nil || len(list.Standing()) != 1 {
		t.Errorf("got %+v and %v", list, err)
	}
}
