package report

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
)

// coarsen takes the first step of a level. others are corrections that only another store has.
func coarsen(r *rig, level aging.Level, others ...correction.Correction) {
	r.t.Helper()
	file, err := r.store.OpenFile(summary.Schema)
	must(r.t, err)
	defer file.Close()
	part := summary.ForCopiesWith(func(reader *store.Reader) (*summary.Coarsener, error) {
		return NewCoarsener(reader, calendar.Calendar{}, nil, others...)
	}).History(r.dir, file.Do)
	_, err = part.Coarsen(r.t.Context(), level, longAfter)
	must(r.t, err)
}

// dropReadings restarts with a short retention until that has removed the readings.
func dropReadings(r *rig) {
	r.t.Helper()
	r.start()
	r.now = monday.AddDate(0, 0, 10)
	r.retention = 24 * time.Hour
	for range 4 {
		r.start()
		r.now = r.now.AddDate(0, 0, 1)
	}
	if n := r.storedOnMonday(); n != 0 {
		r.t.Fatalf("retention left %d readings", n)
	}
}

func TestAFilledHoleReachesACoarseDayWhoseReadingsRemain(t *testing.T) {
	source := thermometer(time.Hour)
	r := newRig(t, source)
	values := slices.Repeat([]float64{10}, 48)
	values[5] = none
	r.add(series(source, monday, 1, values...))
	r.update()

	coarsen(r, aging.Days)
	if rows := r.rows(Request{By: byHour}); !rows[1].TooCoarse {
		t.Fatalf("the day is not coarse: %v", lines(rows))
	}

	r.add(series(source, monday.Add(5*time.Hour), 2, 34))
	q := Request{By: byDay, To: monday.AddDate(0, 0, 1)}
	r.expect(q, "01-05T00:00Z 10 11 34 24/24")
	r.update()
	r.expect(q, "01-05T00:00Z 10 11 34 24/24")
}

func TestAnImportIntoAHiddenGapMakesStatisticsAnEstimateAndDoublesNothing(t *testing.T) {
	counter := meter(time.Hour)
	other := thermometer(time.Hour)
	r := newRig(t, counter, other)
	counts := counting(1000, 49)
	counts[12] = none
	values := slices.Repeat([]float64{10}, 49)
	values[12] = none
	r.add(slices.Concat(series(counter, monday, 1, counts...), series(other, monday, 1, values...)))
	r.update()
	coarsen(r, aging.Counters)
	dropReadings(r)

	noon := monday.Add(12 * time.Hour)
	r.add(slices.Concat(series(counter, noon, 2, 1012), series(other, noon, 2, 34)))
	q := Request{By: byDay, To: monday.AddDate(0, 0, 1)}
	for range 2 {
		r.expect(q, "01-05T00:00Z 10 10 10 24/24 estimated", "01-05T00:00Z 24 24/24")
		r.update()
	}
}

func TestACorrectionThatOnlyAnotherStoreHasKeepsItsEffectOnACoarseDay(t *testing.T) {
	source := thermometer(time.Hour)
	r := newRig(t, source)
	r.add(series(source, monday, 1, counting(0, 48)...))
	r.update()
	exclude := correction.Correction{
		ID: "c", Kind: correction.Exclude, Site: "s", Input: "env", Device: "t1",
		From: monday.Add(5 * time.Hour), To: monday.AddDate(0, 0, 1),
	}
	q := Request{By: byDay, To: exclude.To, Corrections: correction.List{exclude}}
	want := lines(r.rows(q))
	coarsen(r, aging.Days, exclude)
	dropReadings(r)
	r.expect(q, want...)
}
