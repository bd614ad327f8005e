package store

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAPointThatIsAddedDuringAStopHasMissedNothing(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	wider := source("a", time.Second)
	wider.Points = append(wider.Points, sdk.Point{Name: "w", Type: sdk.Int})
	r.start(0, a)
	r.add(reading(a, 0, sdk.Good))
	r.crash()
	r.start(5, wider)
	runs := r.runs(a)
	if len(runs) != 2 || !runs[1].Outage || !slices.Equal(runs[1].Layout.Names, []string{"v"}) {
		t.Errorf("the ledger has %+v", runs)
	}
}

func TestTheRollOfAReloadSurvivesACrash(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	b := source("b", time.Second)
	c := source("c", time.Second)
	r.start(0, a, b)
	r.add(reading(a, 0, sdk.Good))
	must(t, r.Readings.Enroll([]ledger.Enrollment{{Source: a, First: at(0)}, {Source: c, First: at(1)}}))
	r.add(reading(b, 0, sdk.Good)) // its last poll was still in flight
	r.crash()
	r.start(5, a, b, c)
	r.expect("a 0 r1 Good", "b 0 r1 Good", "a out 1-5/1s", "c out 1-5/1s")
}

func TestACrashAfterAReloadLeavesNoLastSlotWithoutARecord(t *testing.T) {
	r := newRig(t)
	answered := source("a", time.Second)
	late := source("b", time.Second)
	slowed := source("c", time.Second)
	slower := source("c", 2*time.Second)
	r.start(0, answered, late, slowed)
	r.add(reading(late, 0, sdk.Good), reading(slowed, 0, sdk.Good))
	for range 2 { // a second reload forgets nothing
		must(t, r.Readings.Reenroll([]ledger.Enrollment{{Source: slower, First: at(2)}}, at(1)))
	}
	r.add(reading(answered, 0, sdk.Good), reading(answered, 1, sdk.Good))
	for range 2 { // nor does a second start double anything
		r.crash()
		r.start(6, slower)
	}
	r.expect("a 0 r1 Good", "b 0 r1 Good", "c 0 r1 Good", "a 1 r1 Good", "b out 1-2/1s", "c out 1-2/1s", "c out 2-6/2s")
	reader := r.Reader()
	defer reader.Close()
	roll, err := reader.Readings.RollOf(r.segment().ID)
	must(t, err)
	if len(roll) != 1 {
		t.Errorf("the roll still has %+v", roll)
	}
}

func TestADeviceThatIsBackWithinItsLastSlotIsPolledForIt(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Minute)
	r.start(0, a)
	must(t, r.Readings.Reenroll(nil, at(1)))
	r.crash()
	if first := r.start(5, a); first[0] != 0 {
		t.Errorf("it begins at %v", first)
	}
	r.expect()
}

func TestAShorterIntervalOwesItsSlotsWithinTheLastLongOne(t *testing.T) {
	hourly := source("a", time.Hour)
	quick := source("a", 10*time.Second)
	cases := map[string]func(*rig){
		"by a reload": func(r *rig) {
			must(r.t, r.Readings.Reenroll([]ledger.Enrollment{{Source: quick, First: at(20)}}, at(15)))
		},
		"by a restart": func(r *rig) {
			r.crash()
			r.start(18, quick)
		},
	}
	for name, shorten := range cases {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.start(0, hourly)
			r.add(reading(hourly, 0, sdk.Good))
			shorten(r)
			for range 2 { // a second start doubles nothing
				r.crash()
				r.start(60, quick)
			}
			r.expect("a 0 r1 Good", "a out 20-60/10s")
			if runs := r.runs(quick); len(runs) != 2 || runs[0].Slots() != 1 || runs[1].Slots() != 4 {
				t.Errorf("the ledger has %+v", runs)
			}
		})
	}
}

func TestARollThatTheDiskRefusedIsStoredAfterTheNextCommit(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	b := source("b", time.Second)
	r.start(0, a)

	// A folder in the place of its draft keeps the next segment from being made.
	next := catalog.Name{Series: Readings, ID: r.segment().ID + 1}
	obstacle := r.path(next.File() + sqlite.DraftSuffix)
	must(t, os.Mkdir(obstacle, 0o700))
	roll := []ledger.Enrollment{{Source: a, First: at(0)}, {Source: b, First: at(1)}}
	if err := r.Readings.Reenroll(roll, at(0)); err == nil {
		t.Fatal("the segment was not refused")
	}
	r.add(reading(a, 0, sdk.Good))
	must(t, os.Remove(obstacle))
	r.add(reading(a, 1, sdk.Good))

	r.crash()
	r.start(5, a, b)
	r.expect("a 0 r1 Good", "a 1 r1 Good", "b out 1-5/1s", "a out 2-5/1s")
}

func TestTheLedgerIsStillSavedWhileTheDiskRefusesANewSegment(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.start(0, a)
	next := catalog.Name{Series: Readings, ID: r.segment().ID + 1}
	must(t, os.Mkdir(r.path(next.File()+sqlite.DraftSuffix), 0o700))
	if err := r.Readings.Rotate(); err == nil {
		t.Fatal("the segment was not refused")
	}

	const enoughForASave = 50_000
	records := make([]sdk.Record, enoughForASave)
	for slot := range records {
		records[slot] = reading(a, slot, sdk.Good)
	}
	r.add(records...)

	saved, err := r.Readings.LoadLedger()
	must(t, err)
	if saved.Sequence != enoughForASave {
		t.Errorf("the ledger is saved up to %+v", saved)
	}
}
