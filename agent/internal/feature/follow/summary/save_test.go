package summary

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func (r *rig) expectCells(when string, want map[Series][]Cell) {
	r.t.Helper()
	if got := r.allCells(); len(want) == 0 || !reflect.DeepEqual(got, want) {
		r.t.Fatalf("%s, the cells are\n%.2000v\nwant\n%.2000v", when, got, want)
	}
	r.check()
}

func TestQuarterHoursAreAppendedAndJoinedOnceTheirDayEnds(t *testing.T) {
	r := newRig(t, newStoppedClock(), ampleDisk)
	p := newPlant(2, 3, 10*time.Second)
	const bundles = 4
	at := monday.Add(23 * time.Hour)
	p.poll(r, at, time.Minute)
	// Each pass finds a minute of the next quarter hour too.
	for i, want := range [][2]int64{{2, 0}, {3, 0}, {4, 0}, {1, 1}, {2, 1}} {
		p.poll(r, at.Add(time.Minute+time.Duration(int64(i)*Quarter)), time.Duration(Quarter))
		unsaved := r.allCells()
		must(t, r.writer.Update())
		r.expectCells("once saved", unsaved)
		got := [2]int64{r.number("SELECT count(*) FROM recent") / bundles, r.number("SELECT count(*) FROM blocks") / bundles}
		if got != want {
			t.Errorf("after pass %d a bundle has %v recent rows and blocks, want %v", i, got, want)
		}
	}
	inSteps := r.allCells()
	r.forget()
	r.expectCells("computed at once", inSteps)

	must(t, r.writer.Update())
	p.sources = p.sources[:1]
	p.poll(r, monday.AddDate(0, 0, 3), time.Minute)
	must(t, r.writer.Update())
	if left := r.number("SELECT count(*) FROM recent"); left != 2 {
		t.Errorf("with one device gone, there are %d recent rows", left)
	}
	r.check()
}

func TestAReadingInTheFutureDoesNotMakeEachPassRewriteItsDay(t *testing.T) {
	r := newRig(t, newStoppedClock(), ampleDisk)
	source := meter(time.Duration(Quarter))
	r.add(source, monday.AddDate(1, 0, 0), 100)
	must(t, r.writer.Update())
	for i := range int64(3) {
		r.add(source, monday.Add(time.Duration(i*Quarter)), float64(i))
		unsaved := r.allCells()
		must(t, r.writer.Update())
		r.expectCells("once saved", unsaved)
	}
	if recent := r.number("SELECT count(*) FROM recent"); recent != 3 {
		t.Errorf("three quarter hours have %d recent rows", recent)
	}
}

func TestAnUpdateThatEndsAfterAnyTransactionLosesAndDoublesNothing(t *testing.T) {
	r := newRig(t, newStoppedClock(), ampleDisk)
	// The devices need more than one pass for a day.
	newPlant(3, 50, time.Hour).poll(r, monday.Add(time.Hour), 24*time.Hour)
	want := r.allCells()
	errCrash := errors.New("crash")
	for allowed := 1; ; allowed++ {
		left := allowed
		s := saver{do: r.writer.file.Do, beforeSave: func() error {
			left--
			if left < 0 {
				return errCrash
			}
			return nil
		}}
		err := s.update(t.Context(), r.writer.consumer.Reader())
		r.expectCells("after an update", want)
		if !errors.Is(err, errCrash) {
			must(t, err)
			if allowed < 4 {
				t.Errorf("it took only %d transactions", allowed)
			}
			return
		}
	}
}

func TestReadingsThatComeOutOfOrderOrTwiceCountOnce(t *testing.T) {
	source := meter(time.Minute)
	source.Points[0].Counter = false
	r := newRig(t, newStoppedClock(), ampleDisk)
	r.add(source, monday.Add(2*time.Minute), 4, 8)
	must(t, r.writer.Update())
	r.add(source, monday, 1, 2)
	revised := newReading(source, monday.Add(3*time.Minute), 16)
	revised.Revision = 2
	must(t, r.store.Readings.Append([]sdk.Record{revised}))
	must(t, r.writer.Update())
	cells := r.mondaysCells()[SeriesOf(source, source.Points[0])]
	if len(cells) != 1 || cells[0].Count != 4 || cells[0].Sum != 23 {
		t.Errorf("the cells are %+v", cells)
	}
}

func TestAnOlderDayTouchesOnlyItsOwnRowsAndDevices(t *testing.T) {
	r := newRig(t, newStoppedClock(), ampleDisk)
	p := newPlant(2, 1, time.Hour)
	p.poll(r, monday, 25*time.Hour)
	must(t, r.writer.Update())
	from := r.savedPosition()
	const newer = "SELECT sum(rowid) FROM blocks WHERE start >= 1767571200000000000" // from monday on
	before := r.number(newer)

	p.poll(r, monday.Add(25*time.Hour), time.Hour)
	p.sources = p.sources[:1]
	p.poll(r, monday.AddDate(-1, 0, 0), 2*time.Hour)
	s := summarizer{reader: r.writer.consumer.Reader(), wanted: func(Series) bool { return true }}
	found, err := s.scanRound(t.Context(), from)
	must(t, err)
	if plan := found.plan(); len(plan) != 2 || len(plan[0].devices) != 1 || plan[1].to-plan[1].from != Quarter {
		t.Errorf("the plan is %+v", plan)
	}
	must(t, r.writer.Update())
	if after := r.number(newer); after != before || before == 0 {
		t.Errorf("the rowids of the newer days add up to %d, and did to %d", after, before)
	}
}

func TestTheReleasesFileGivesTheSameCellsAtEachStepOfItsMigration(t *testing.T) {
	origin := newRig(t, newStoppedClock(), ampleDisk)
	newPlant(2, 3, 6*time.Hour).poll(origin, monday, 20*time.Duration(Day))
	want := origin.allCells()
	r := newRig(t, newStoppedClock(), ampleDisk) // It has no readings, as after retention.
	r.keepAsReleased(want)
	r.expectCells("before", want)
	if _, migrating, err := r.history().Size(); err != nil || !migrating {
		t.Errorf("migrating is %v, with the error %v", migrating, err)
	}

	for range 5 {
		must(t, r.writer.file.Transact(func(tx *sql.Tx) error {
			_, err := (&editor{tables: newTables(tx)}).migrateSome(newDayCodec())
			return err
		}))
		r.expectCells("meanwhile", want)
	}
	must(t, r.writer.Update())
	r.expectCells("afterwards", want)
	if r.number("SELECT count(*) FROM sqlite_schema WHERE name = 'days'") != 0 || r.number("PRAGMA auto_vacuum") == 0 {
		t.Error("the file has its old tables, or cannot shrink")
	}
}

func TestOldDaysGetCoarserOldestFirstAndAreRemembered(t *testing.T) {
	r := newRig(t, newStoppedClock(), ampleDisk)
	p := newPlant(2, 3, 20*time.Minute)
	p.poll(r, monday, 20*time.Duration(Day))
	must(t, r.writer.Update())
	before := monday.AddDate(0, 0, 18)
	coarsener := &Coarsener{}
	coarsener.Calendar.Zone = time.UTC
	want := map[Series][]Cell{}
	for s, cells := range r.allCells() {
		for day := monday.UnixNano(); day < before.UnixNano(); day += Day {
			want[s] = append(want[s], coarsener.Coarsen(s, cellsWithin(cells, day, day+Day), aging.Days)...)
		}
		want[s] = append(want[s], cells[indexOfTime(cells, before.UnixNano()):]...)
	}
	expectOldest := func(level aging.Level, want time.Time) {
		t.Helper()
		if got, err := r.history().Oldest(level); err != nil || !got.Equal(want) {
			t.Errorf("the oldest below level %d is %v, %v, want %v", level, got, err, want)
		}
	}

	expectOldest(aging.Days, monday)
	r.coarsen(aging.Days, before)
	r.expectCells("afterwards", want)
	expectOldest(aging.Hours, before)
	expectOldest(aging.Days, before)
	expectOldest(aging.Counters, monday)
	if blocks := r.number("SELECT count(*) FROM blocks") / 4; blocks != 4 {
		t.Errorf("a bundle has %d blocks, want two coarse ones and two days", blocks)
	}

	r.exec("DELETE FROM blocks WHERE rowid = (SELECT min(rowid) FROM blocks)")
	reader, err := store.OpenReader(r.store.Reader().Dir())
	must(t, err)
	defer reader.Close()
	err = Read(t.Context(), reader, Query{Select: func(Series) bool { return true }}, func(b *Book) (err error) {
		for _, e := range b.entries {
			_, failure := b.Cells(nil, e, e.First, e.First+1)
			err = errors.Join(err, failure)
		}
		return err
	})
	if err == nil {
		t.Error("a missing block goes unnoticed")
	}
}

func TestThePaceRestsAsLongAsItWorkedUnlessSomebodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waiting atomic.Int32
		needsRoom := make(chan struct{}, 1)
		p := &pacer{waiting: &waiting, needsRoom: needsRoom, workingSince: time.Now()}
		expectRest := func(ctx context.Context, when string, want time.Duration) {
			time.Sleep(time.Second)
			start := time.Now()
			err := p.pause(ctx)
			if got := time.Since(start); got != want || !errors.Is(err, ctx.Err()) {
				t.Errorf("%s it rests for %v, with the error %v", when, got, err)
			}
		}
		expectRest(t.Context(), "usually", time.Second)
		waiting.Add(1)
		expectRest(t.Context(), "for an import", 0)
		waiting.Add(-1)
		stopped, stop := context.WithCancel(t.Context())
		stop()
		expectRest(stopped, "at a stop", 0)
		p.rested = maxRest
		expectRest(t.Context(), "after much rest", 0)
		p.rested = 0
		needsRoom <- struct{}{}
		expectRest(t.Context(), "when the store needs room", 0)
		expectRest(t.Context(), "from then on", 0)
	})
}
