package store

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestARemovedOutputHoldsOnlyTheBacklogThatItLeft(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Hour)
	r.options.Limits.Retention = 4 * time.Hour
	r.start(0, a)
	_, err := r.Outputs.Cursor("old", Readings)
	must(t, err)
	r.add(reading(a, 0, sdk.Good))
	must(t, r.Close())
	r.start(3600, a)
	for hour := 1; hour <= 10; hour++ {
		r.now = at(hour * 3600)
		r.add(reading(a, hour*3600, sdk.Good))
	}
	reader := r.Reader()
	defer reader.Close()
	progress, err := reader.Outputs.Progress()
	got := r.query(0, 1e6, "")
	if len(got) != 6 || got[0] != "a 0 r1 Good" || err != nil || progress[0].Backlog != 1 || !progress[0].Removed {
		t.Errorf("kept %v; progress %+v, %v", got, progress, err)
	}
}

func TestALostCursorIsSavedAgainInASeriesThatHasNotMoved(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.start(0, a)
	cursor, err := r.Outputs.Cursor("db", Readings, Events)
	must(t, err)
	flaw := eventlog.NewEvent(r.beginRun("1", sdk.Int16).Run, "flaw", "a", epoch, nil)
	must(t, r.Events.Record(nil, []*sdk.Event{flaw}))
	for slot := range 2 {
		r.add(reading(a, slot, sdk.Good))
		if slot == 1 {
			for _, ending := range []string{"", "-wal", "-shm"} {
				must(t, os.RemoveAll(r.path(outputdb.Schema.File+ending)))
			}
		}
		ends, _ := r.Ends()
		must(t, cursor.Advance(ends, 1, nil))
	}
	reader := r.Reader()
	defer reader.Close()
	if progress, err := reader.Outputs.Progress(); err != nil || progress[0].Backlog != 0 {
		t.Errorf("an output that has everything has the progress %+v, %v", progress, err)
	}
}

func TestDeadLettersAreBoundedAndCounted(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.options.Limits.MaxDisk = 2 << 20
	r.start(0, a)
	cursor, err := r.Outputs.Cursor("db", Readings)
	must(t, err)
	for round := range 5 {
		var letters []DeadLetter
		for slot := 100 * round; slot < 100*round+100; slot++ {
			letters = append(letters, DeadLetter{
				Position: Position{Segment: 1, Sequence: int64(slot)},
				Record:   reading(a, slot, sdk.Good),
				Reason:   fmt.Sprint("not ", slot),
			})
		}
		must(t, cursor.Advance(cursor.At, 0, letters))
	}
	reader := r.Reader()
	defer reader.Close()
	progress, err := reader.Outputs.Progress()
	must(t, err)
	letters, err := reader.Outputs.Refusals("db")
	p := progress[0]
	if err != nil || p.DeadLetters+p.Dropped != 500 || p.DeadLetters > 150 || len(letters) != int(p.DeadLetters) ||
		letters[len(letters)-1].Reason != "not 499" {
		t.Errorf("%+v with %d letters, %v", p, len(letters), err)
	}
}

func progressOf(t *testing.T, s *Store) []Progress {
	t.Helper()
	reader := s.Reader()
	defer reader.Close()
	progress, err := reader.Outputs.Progress()
	must(t, err)
	return progress
}

func TestATakeOverNeverLetsAnOutputSkipTheBacklog(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.startWithOutputs(0, []*sdk.Source{a}, "old", "drained")
	r.add(reading(a, 0, sdk.Good))
	set := func(spec OutputSpec) error {
		spec.Series = []Series{Readings}
		_, err := r.SetOutputs([]OutputSpec{spec})
		return err
	}
	// The heir starts at the present, and so is ahead of the backlog.
	must(t, set(OutputSpec{Name: "heir"}))
	before := progressOf(t, r.Store)

	err := set(OutputSpec{Name: "heir", TakesOver: "old"})
	if err == nil || !strings.Contains(err.Error(), "already been sent later records") {
		t.Errorf("an output with marks takes over with %v", err)
	}
	if diff := cmp.Diff(before, progressOf(t, r.Store)); diff != "" {
		t.Errorf("the refusal has left: %s", diff)
	}

	must(t, set(OutputSpec{Name: "heir", TakesOver: "old", Idempotent: true}))
	want := []Progress{{Output: "drained", Backlog: 1, Removed: true}, {Output: "heir", Backlog: 1}}
	if diff := cmp.Diff(want, progressOf(t, r.Store)); diff != "" {
		t.Errorf("an idempotent output takes over with: %s", diff)
	}

	// A new output must not go by the mark of an earlier one that had its name.
	staleMark := r.path(datadir.OutputsDir, "reused", "mark")
	must(t, os.MkdirAll(filepath.Dir(staleMark), datadir.DirMode))
	must(t, os.WriteFile(staleMark, nil, 0o600))
	must(t, set(OutputSpec{Name: "reused", TakesOver: "drained"}))
	if datadir.Exists(staleMark) || !datadir.Exists(filepath.Dir(staleMark)) {
		t.Error("a new output that takes over does not start with an empty folder")
	}
}

func TestSetOutputsChangesEveryCursorOrNone(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	kept := r.startWithOutputs(0, []*sdk.Source{a}, "kept", "old", "removed")["kept"]
	r.add(reading(a, 0, sdk.Good))
	before := progressOf(t, r.Store)
	specs := []OutputSpec{
		{Name: "kept", Cursor: kept.Cursor},
		{Name: "heir", Series: []Series{Readings}, TakesOver: "old"},
		{Name: "new", Series: []Series{Readings}},
	}

	// The file refuses the last output, after the take-over has been made in the same transaction.
	exec := func(statement string) {
		must(t, r.folder.File(outputdb.Schema.File).Do(func(db *sql.DB) error {
			_, err := db.Exec(statement)
			return err
		}))
	}
	exec("CREATE TEMP TRIGGER refuse BEFORE INSERT ON cursors WHEN new.output = 'new' BEGIN SELECT raise(ABORT, 'refused'); END")
	if _, err := r.SetOutputs(specs); err == nil {
		t.Fatal("the change did not fail")
	}
	if diff := cmp.Diff(before, progressOf(t, r.Store)); diff != "" {
		t.Errorf("a failed change has left: %s", diff)
	}
	if datadir.Exists(r.path(datadir.OutputsDir, "heir")) || !errors.Is(r.Outputs.Discard("removed"), ErrNotRemoved) {
		t.Error("a failed change has left a folder, or has taken an output out of the pipeline")
	}

	exec("DROP TRIGGER refuse")
	cursors, err := r.SetOutputs(specs)
	must(t, err)
	if cursors[0] != kept.Cursor || !cursors[1].TookOver || cursors[2].TookOver {
		t.Errorf("the cursors are %+v, %+v and %+v", cursors[0], cursors[1], cursors[2])
	}
	r.add(reading(a, 1, sdk.Good))
	want := []Progress{
		{Output: "heir", Backlog: 2},
		{Output: "kept", Backlog: 2},
		{Output: "new", Backlog: 1},
		{Output: "removed", Backlog: 1, Removed: true},
	}
	if diff := cmp.Diff(want, progressOf(t, r.Store)); diff != "" {
		t.Error(diff)
	}
}
