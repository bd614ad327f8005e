package store

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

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

// crashRepeatedly runs a device with one interval after another. It returns
// the slots that were configured when they began, and the time of the next start.
func crashRepeatedly(r *rig, random *rand.Rand) (configured map[int]bool, now int) {
	configured = map[int]bool{}
	for range 12 {
		interval := []int{1, 2, 10, 60}[random.IntN(4)]
		a := source("a", time.Duration(interval)*time.Second)
		first := r.start(now, a)[0]
		crashTime := now + random.IntN(12)
		now = crashTime + 1 + random.IntN(12)
		for slot := first; slot < now; slot += interval {
			configured[slot] = true
			if slot <= crashTime {
				r.add(reading(a, slot, sdk.Good))
			}
		}
		r.crash()
	}
	return configured, now
}

func TestRestartsWithOtherIntervalsAccountForEachSlotOnce(t *testing.T) {
	for seed := range uint64(6) {
		r := newRig(t)
		configured, now := crashRepeatedly(r, rand.New(rand.NewPCG(seed, 3)))
		a := source("a", time.Second)
		r.start(now, a)

		records := map[int]int{} // by slot
		reader := r.Reader()
		err := reader.Readings.Query(queryOf(-100, 1e6, ""), func(record sdk.Record) error {
			reading, isReading := record.(*sdk.Reading)
			displaced := isReading && reading.Revision == 0
			from, to := slotsOf(record)
			for slot := from; slot < to; slot += int(readinglog.SourceOf(record).Interval / time.Second) {
				records[slot]++
				if records[slot] > 1 || slot >= now || displaced {
					t.Errorf("seed %d: %s doubles a slot or lies in the future", seed, describe(record))
				}
			}
			return nil
		})
		must(t, err)
		reader.Close()

		runs := r.runs(a)
		for slot := range configured {
			// A longer interval's first slot can begin before the restart, and stands for the slots in it.
			covers := func(run ledger.Run) bool { return !at(slot).Before(run.From) && at(slot).Before(run.To) }
			if records[slot] == 0 && !slices.ContainsFunc(runs, covers) {
				t.Errorf("seed %d: slot %d is not accounted for", seed, slot)
			}
		}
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
			record.Revision = 2
			want[slot] = record.Quality()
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
	diff := cmp.Diff(want, r.runs(a))
	if diff != "" || len(want) != 3 || want[1].Points != `{"v":"UncertainEngineeringUnitsExceeded"}` {
		t.Errorf("runs %+v\n%s", want, diff)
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
	must(t, os.WriteFile(filepath.Join(newer, "store.json"), []byte(`{"format":3}`), 0o600))
	_, err := Open(newer, r.options)
	if files, _ := os.ReadDir(newer); err == nil || !strings.Contains(err.Error(), "newer Rollcall") || len(files) != 1 {
		t.Errorf("a newer store: %v, and it holds %v", err, files)
	}
}

func TestAReaderOfTheLedgerOutlastsASaveThatChangesOldRuns(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.start(0, a)
	r.add(reading(a, 0, sdk.Good), reading(a, 1, sdk.BadTimeout), reading(a, 2, sdk.Good), reading(a, 3, sdk.BadTimeout))
	must(t, r.Readings.SaveLedger())

	// Backfill joins three runs into one, after the reader has loaded them and before it asks for them.
	backfill := sync.OnceFunc(func() {
		revised := reading(a, 1, sdk.Good)
		revised.Revision = 2
		r.add(revised)
		must(t, r.Readings.SaveLedger())
	})
	reader := r.Reader()
	defer reader.Close()
	var runs []ledger.Run
	err := reader.Readings.Ledger(func(l *ledger.Ledger) (err error) {
		backfill()
		runs, err = l.Runs(ledger.KeyOf(a), at(0), at(4))
		return err
	})
	if err != nil || len(runs) != 4 || runs[1].Quality != sdk.BadTimeout || len(r.Losses()) > 0 {
		t.Errorf("the reader gets %+v, %v, and the losses are %+v", runs, err, r.Losses())
	}
}
