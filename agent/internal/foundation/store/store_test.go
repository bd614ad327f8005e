package store

import (
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/outputdb"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)



var epoch = time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func seconds(t time.Time) int { return int(t.Sub(epoch) / time.Second) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func source(name string, interval time.Duration) *sdk.Source {
	return &sdk.Source{Site: "s", Input: "env", Device: name, Interval: interval, Tags: map[string]string{"room": "A"},
		Points: []sdk.Point{{Name: "v", Type: sdk.Float, Unit: "°C"}}}
}

// reading has its slot's number as its value.
func reading(s *sdk.Source, slot int, q sdk.Quality) *sdk.Reading {
	r := &sdk.Reading{Source: s, Slot: at(slot), CollectedAt: at(slot), Revision: 1, Values: make([]sdk.Value, 1)}
	if q == sdk.Good {
		r.SetFloat(0, float64(slot))
	} else {
		r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: q, Reason: "why"}}
	}
	return r
}

// rig is a store that can be stopped, crashed and started again, at any time.
type rig struct {
	*Store
	t       *testing.T
	dir     string
	now     time.Time
	options Options
}

func (r *rig) Now() time.Time              { return r.now }
func (r *rig) Nap(time.Time) time.Duration { return 0 }

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: filepath.Join(t.TempDir(), "a data folder? #1")}
	r.options = Options{Limits: Limits{Retention: 1000 * time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30}, Clock: r, Log: slog.New(slog.DiscardHandler)}
	t.Cleanup(r.crash)
	return r
}

// start returns the first slots.
func (r *rig) start(now int, sources ...*sdk.Source) (first []int) {
	r.t.Helper()
	r.now = at(now)
	var err error
	r.Store, err = Open(r.dir, r.options)
	must(r.t, err)
	roll := r.begin(sources)
	r.awaitRepairs()
	for _, e := range roll {
		first = append(first, seconds(e.First))
	}
	return first
}

// begin picks the first slots as an agent does.
func (r *rig) begin(sources []*sdk.Source) (roll []ledger.Enrollment) {
	r.t.Helper()
	must(r.t, r.Readings.LockLedger(func(l *ledger.Ledger) (err error) {
		roll, err = l.SkipTaken(ledger.NewRoll(sources, r.now, nil))
		return err
	}))
	must(r.t, r.Begin(roll))
	return roll
}

// crash lets go of the files and saves nothing.
func (r *rig) crash() {
	if r.Store != nil {
		r.release()
	}
}

func (r *rig) add(records ...sdk.Record) {
	r.t.Helper()
	must(r.t, r.Readings.Append(records))
}

func short(record sdk.Record) string {
	if o, ok := record.(*sdk.Outage); ok {
		return fmt.Sprintf("%s out %d-%d/%v", o.Source.Device, seconds(o.From), seconds(o.To), o.Source.Interval)
	}
	r := record.(*sdk.Reading)
	return fmt.Sprintf("%s %d r%d %v", r.Source.Device, seconds(r.Slot), r.Revision, r.Quality())
}

func (r *rig) query(from, to int, device string) (got []string) {
	r.t.Helper()
	reader, err := OpenReader(r.dir)
	must(r.t, err)
	defer reader.Close()
	must(r.t, reader.Readings.Query(Query{From: at(from), To: at(to), Source: func(s *sdk.Source) bool { return device == "" || s.Device == device }}, func(record sdk.Record) error {
		got = append(got, short(record))
		return nil
	}))
	return got
}

func (r *rig) expect(want ...string) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.query(-1e6, 1e6, "")); diff != "" {
		r.t.Error(diff)
	}
}

func (r *rig) runs(s *sdk.Source) (runs []ledger.Run) {
	r.t.Helper()
	reader := r.Reader()
	defer reader.Close()
	must(r.t, reader.Readings.Ledger(func(l *ledger.Ledger) (err error) {
		runs, err = l.Runs(ledger.KeyOf(s), at(-1e6), at(1e6))
		return err
	}))
	return runs
}

func TestDowntimeIsAnOutageAfterACrashOrAStop(t *testing.T) {
	r := newRig(t)
	a := source("a", 10*time.Second)
	b := source("b", 10*time.Second)
	r.start(0, a, b)
	r.add(reading(a, 0, sdk.Good), reading(a, 10, sdk.BadTimeout))
	r.crash()
	r.start(52, a, b)
	r.add(reading(a, 50, sdk.Good), reading(b, 50, sdk.Good))
	must(t, r.Close())
	r.start(77, a, b)
	r.expect("a 0 r1 Good", "b out 0-50/10s", "a 10 r1 BadTimeout", "a out 20-50/10s", "a 50 r1 Good", "b 50 r1 Good", "a out 60-80/10s", "b out 60-80/10s")
}

func TestARestartWithinASlotPollsOnlyThoseWithoutAReading(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Minute)
	b := source("b", time.Minute)
	r.start(0, a, b)
	r.add(reading(a, 0, sdk.Good))
	r.crash()
	if first := r.start(5, a, b); !slices.Equal(first, []int{60, 0}) {
		t.Errorf("first slots %v", first)
	}
	r.expect("a 0 r1 Good")
}

func TestChangesToTheRollMakeNoFalseOutage(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Minute)
	b := source("b", time.Minute)
	r.start(0, a, b)
	r.add(reading(a, 0, sdk.Good), reading(b, 0, sdk.Good))
	r.crash()
	faster := source("a", time.Second)
	r.start(50, faster) // within a's slot, and without b
	r.add(reading(faster, 50, sdk.Good))
	r.crash()
	r.start(600, a, b, source("new", time.Minute))
	r.expect("a 0 r1 Good", "b 0 r1 Good", "a 50 r1 Good", "a out 51-600/1s")
}

func TestRestartsWithOtherIntervalsAccountForEachSlotOnce(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 3))
		r := newRig(t)
		now := 0
		want := map[int]bool{} // the slots that were configured when they began
		for range 12 {
			interval := []int{1, 2, 10, 60}[random.IntN(4)]
			a := source("a", time.Duration(interval)*time.Second)
			slot, stop := r.start(now, a)[0], now+random.IntN(12)
			for now = stop + 1 + random.IntN(12); slot < now; slot += interval {
				want[slot] = true
				if slot <= stop {
					r.add(reading(a, slot, sdk.Good))
				}
			}
			r.crash()
		}
		a := source("a", time.Second)
		r.start(now, a)
		got := map[int]int{}
		reader := r.Reader()
		must(t, reader.Readings.Query(Query{From: at(-100), To: at(1e6), Source: func(*sdk.Source) bool { return true }}, func(record sdk.Record) error {
			from := startOf(record)
			to := startOf(record).Add(1)
			if o, ok := record.(*sdk.Outage); ok {
				to = o.To
			}
			for ; from.Before(to); from = from.Add(readinglog.SourceOf(record).Interval) {
				got[seconds(from)]++
				if got[seconds(from)] > 1 || seconds(from) >= now || record.Kind() == sdk.KindReading && record.(*sdk.Reading).Revision == 0 {
					t.Errorf("seed %d: %s doubles a slot or lies in the future", seed, short(record))
				}
			}
			return nil
		}))
		reader.Close()
		for slot := range want {
			// A longer interval's first slot can begin before the restart, and stands for the slots in it.
			if got[slot] == 0 && !slices.ContainsFunc(r.runs(a), func(run ledger.Run) bool { return !at(slot).Before(run.From) && at(slot).Before(run.To) }) {
				t.Errorf("seed %d: slot %d is not accounted for", seed, slot)
			}
		}
	}
}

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
	if got := r.query(0, 1e6, ""); len(got) != 6 || got[0] != "a 0 r1 Good" || err != nil || progress[0].Backlog != 1 || !progress[0].Removed {
		t.Errorf("kept %v; progress %+v, %v", got, progress, err)
	}
}

func TestALostCursorIsSavedAgainInASeriesThatHasNotMoved(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.start(0, a)
	cursor, err := r.Outputs.Cursor("db", Readings, Events)
	must(t, err)
	must(t, r.Events.Record(nil, []*sdk.Event{eventlog.NewEvent(r.beginRun("1", sdk.Int16).Run, "flaw", "a", epoch, nil)}))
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

func TestASlotKeepsItsReadingWhenTheClockStepsBack(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.start(0, a)
	r.add(reading(a, 0, sdk.Good), reading(a, 1, sdk.Good), reading(a, 3, sdk.Good))
	r.add(reading(a, 0, sdk.Good), &sdk.Outage{Source: a, From: at(1), To: at(6), Quality: sdk.BadOutOfService})
	r.expect("a 0 r1 Good", "a 0 r0 Uncertain", "a 1 r1 Good", "a out 2-3/1s", "a 3 r1 Good", "a out 4-6/1s")
	if run := r.runs(a)[0]; run.Quality != sdk.Good || run.Slots() != 2 {
		t.Errorf("the ledger has %+v", run)
	}
}

func TestAQueryGivesTheLatestRevisionInOrder(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	b := source("b", time.Second)
	r.start(0, b, a)
	r.add(reading(b, 0, sdk.Good), reading(b, 1, sdk.Good), reading(b, 2, sdk.Good))
	r.add(reading(a, 0, sdk.Good), reading(a, 1, sdk.BadTimeout), reading(a, 2, sdk.Good))
	must(t, r.Readings.Rotate())
	revised := reading(a, 1, sdk.Good)
	revised.Revision = 2
	r.add(revised)
	if diff := cmp.Diff([]string{"a 1 r2 Good", "b 1 r1 Good"}, r.query(1, 2, "")); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"a 0 r1 Good", "a 1 r2 Good", "a 2 r1 Good"}, r.query(0, 9, "a")); diff != "" {
		t.Error(diff)
	}
}

func TestTheLedgerAgreesWithTheRecordsThroughSavesAndCrashes(t *testing.T) {
	const slots = 60
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t)
		a := source("a", time.Second)
		r.start(0, a)
		want := make([]sdk.Quality, slots)
		for range 150 {
			slot := random.IntN(slots)
			record := reading(a, slot, []sdk.Quality{sdk.Good, sdk.Good, sdk.BadTimeout}[random.IntN(3)])
			record.Revision, want[slot] = 2, record.Quality()
			r.add(record)
			switch random.IntN(20) {
			case 0:
				r.crash()
				r.start(-10, a)
			case 1, 2, 3:
				must(t, r.Readings.SaveLedger())
			}
		}
		got := make([]sdk.Quality, slots)
		runs := r.runs(a)
		for i, run := range runs {
			if i > 0 && runs[i-1].To.Equal(run.From) && runs[i-1].Quality == run.Quality {
				t.Errorf("seed %d: two runs where one would do, at %v", seed, run.From)
			}
			for slot := seconds(run.From); slot < seconds(run.To); slot++ {
				got[slot] = run.Quality
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("seed %d:\n got %v\nwant %v", seed, got, want)
		}
	}
}

func TestTheLedgerIsRebuiltFromTheSegments(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.start(0, a)
	suspect := reading(a, 1, sdk.Good)
	suspect.SetProblem(0, sdk.UncertainEngineeringUnitsExceeded, "above 0")
	r.add(reading(a, 0, sdk.Good), suspect)
	must(t, r.Close())
	r.start(9, a)
	want := r.runs(a)
	must(t, r.Close())
	must(t, os.Remove(filepath.Join(r.dir, ledger.Schema.File)))
	r.start(9, a)
	if diff := cmp.Diff(want, r.runs(a)); diff != "" || len(want) != 3 || want[1].Points != `{"v":"UncertainEngineeringUnitsExceeded"}` {
		t.Errorf("runs %+v\n%s", want, diff)
	}
}

func TestRetentionSparesWhatAnOutputNeedsAndTheLedger(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Hour)
	r.options.Limits.Retention = 4 * time.Hour
	r.start(0, a)
	cursor, err := r.Outputs.Cursor("db", Readings)
	must(t, err)
	hour := 0
	collectUntil := func(end int) {
		for ; hour < end; hour++ {
			r.now = at(hour * 3600)
			r.add(reading(a, hour*3600, sdk.Good))
		}
	}
	collectUntil(10)
	if len(r.query(0, 1e6, "")) != 10 {
		t.Fatal("records that the output needs were removed")
	}
	end, _ := r.Ends()
	must(t, cursor.Advance(end, 10, nil))
	collectUntil(11)
	if got := r.query(0, 1e6, ""); len(got) != 5 || got[0] != "a 21600 r1 Good" {
		t.Errorf("kept %v", got)
	}
	if runs := r.runs(a); len(runs) != 1 || runs[0].Slots() != 11 {
		t.Errorf("the ledger has %+v", runs)
	}
}

func TestMaxDiskRemovesTheOldest(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.options.Limits.MaxDisk = 1 << 20
	a.Points[0].Type = sdk.String
	r.start(0, a)
	random := rand.NewChaCha8([32]byte{})
	noise := make([]byte, 40_000)
	for slot := range 60 {
		_, _ = random.Read(noise)
		record := reading(a, slot, sdk.Good)
		record.SetString(0, fmt.Sprintf("%x", noise))
		r.add(record)
	}
	must(t, r.Close())
	got := r.query(0, 60, "")
	if size := r.Reader().Size(); size > r.options.Limits.MaxDisk || len(got) < 5 || got[len(got)-1] != "a 59 r1 Good" {
		t.Errorf("%d bytes hold %v", size, got)
	}
}

func TestAFailedCommitIsTriedAgainAndStoresEachRecordOnce(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.start(0, a)
	_, err := r.segment().DB.Exec("PRAGMA max_page_count = 1") // SQLite's own full disk
	must(t, err)
	long := reading(a, 0, sdk.BadTimeout)
	long.Problems[0].Reason = noiseText(20_000)
	if r.Readings.Append([]sdk.Record{long}) == nil {
		t.Fatal("the commit did not fail")
	}
	outside, err := OpenReader(r.dir)
	must(t, err)
	if !strings.Contains(outside.Health().Failure, "full") || r.Health().Failure == "" {
		t.Errorf("health %+v", outside.Health())
	}
	_, err = r.segment().DB.Exec("PRAGMA max_page_count = 100000")
	must(t, err)
	r.now = at(5)
	r.add()
	if failure := outside.Health().Failure; failure != "" {
		t.Errorf("the failure is still %q", failure)
	}
	r.expect("a 0 r1 BadTimeout")
}

func TestASecondAgentAndANewerFormatAreRefused(t *testing.T) {
	r := newRig(t)
	r.start(0, source("a", time.Second))
	if _, err := Open(r.dir, r.options); err == nil || !strings.Contains(err.Error(), "another agent") {
		t.Errorf("a second agent: %v", err)
	}
	newer := t.TempDir()
	must(t, os.WriteFile(filepath.Join(newer, "store.json"), []byte(`{"format":2}`), 0o600))
	_, err := Open(newer, r.options)
	if files, _ := os.ReadDir(newer); err == nil || !strings.Contains(err.Error(), "newer Rollcall") || len(files) != 1 {
		t.Errorf("a newer store: %v, and it holds %v", err, files)
	}
}

func (r *rig) path(names ...string) string { return datadir.Dir(r.dir).Path(names...) }

// segment returns the open segment of readings.
func (r *rig) segment() *seglog.Segment { return r.folder.Writer(Readings).Segment() }

func (r *rig) awaitRepairs() { r.repairs.task.Wait() }

// eventsOf returns the events of one type, in the order in which they were stored.
func (r *rig) eventsOf(eventType string) ([]*sdk.Event, error) {
	reader := r.Reader()
	defer reader.Close()
	events, err := reader.Events.Latest(eventType, math.MaxInt32)
	slices.Reverse(events)
	return events, err
}

// eachRecord yields the readings and outages from a position on.
func eachRecord(reader *Reader, from Position, yield func(sdk.Record) error) error {
	for {
		first, records, err := reader.Next(Readings, from)
		if err != nil || len(records) == 0 {
			return err
		}
		for _, record := range records {
			if err := yield(record); err != nil {
				return err
			}
		}
		from = first.Add(len(records))
	}
}

func anySource(*sdk.Source) bool { return true }

// startOf returns the first slot of a reading or an outage.
func startOf(record sdk.Record) time.Time {
	if outage, ok := record.(*sdk.Outage); ok {
		return outage.From
	}
	return record.(*sdk.Reading).Slot
}
