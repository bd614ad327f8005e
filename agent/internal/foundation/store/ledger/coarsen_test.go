package ledger

import (
	"maps"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func coarsenAll(t *testing.T, l *Ledger, c Coarsening) {
	for {
		oldest, err := c.Oldest(l)
		must(t, err)
		until, err := c.Step(l)
		must(t, err)
		if until.IsZero() != oldest.IsZero() {
			t.Fatalf("the oldest time is %s, and a step reaches %s", oldest, until)
		}
		if until.IsZero() {
			return
		}
	}
}

// tally counts the meter's slots in [from, to) by their qualities. It returns nil if that is not known.
func tally(t *testing.T, l *Ledger, from, to int64) map[sdk.Quality]int64 {
	counts := map[sdk.Quality]int64{}
	must(t, l.History(meter).WalkFolded(second(from), second(to), func(run Run) bool {
		if run.Mix == nil {
			counts[run.Quality] += run.Slots()
			return true
		}
		slots, known := run.ShareSlots()
		if !known {
			counts = nil
			return false
		}
		for i, share := range run.Mix.Shares {
			counts[share.Quality] += slots[i]
		}
		return true
	}))
	return counts
}

func TestOldGapsLoseTheirReasonsButOutagesKeepTheirs(t *testing.T) {
	l, db := flakyLedger(t, 30*daySeconds)
	down := outage(meterEvery(10), 1000, 2000)
	down.Reason = NotRunning
	addAll(t, l, down)
	must(t, l.Save(1, 2))
	want := qualitiesOf(t, l)

	coarsenAll(t, l, Coarsening{Level: aging.Hours, Periods: []Period{{From: firstTime, To: second(20 * daySeconds)}}})
	l = load(t, db)
	if !maps.Equal(qualitiesOf(t, l), want) {
		t.Error("the qualities have changed")
	}
	must(t, l.History(meter).Walk(firstTime, lastTime, func(run Run) bool {
		mustBeDropped := run.Quality == sdk.BadTimeout && run.To.Before(second(10*daySeconds))
		mustBeKept := run.Outage || run.To.After(second(20*daySeconds))
		if dropped := run.Reason == DroppedReason; dropped && mustBeKept || !dropped && mustBeDropped {
			t.Fatalf("the run is %+v", run)
		}
		return true
	}))
}

func TestCountedDaysAreExactInUTCAndInTheSitesZone(t *testing.T) {
	const days, offset = 300, 8 * 3600
	fine, _ := flakyLedger(t, days*daySeconds)
	l, db := flakyLedger(t, days*daySeconds)
	before := usedBytes(t, db)
	kept := Period{From: second(100 * daySeconds), To: second(101 * daySeconds)}
	coarsenAll(t, l, Coarsening{
		Level:   aging.Days,
		Periods: []Period{{From: firstTime, To: kept.From}, {From: kept.To, To: lastTime}},
		NextCut: func(_ Key, t time.Time) time.Time {
			return t.Add(offset * time.Second).Truncate(day).Add(day - offset*time.Second)
		},
	})
	must(t, Schema.Check(db))
	l = load(t, db)

	for n := range int64(days) {
		for _, from := range []int64{n * daySeconds, n*daySeconds - offset} {
			got := tally(t, l, from, from+daySeconds)
			want := tally(t, fine, from, from+daySeconds)
			if !maps.Equal(got, want) {
				t.Fatalf("the day from %d has %v, want %v", from, got, want)
			}
		}
	}
	if got := tally(t, l, 3600, 7200); got != nil {
		t.Errorf("an hour of a counted day has %v", got)
	}
	if tally(t, l, kept.From.Unix()+3600, kept.From.Unix()+7200) == nil {
		t.Error("the time whose readings are kept has been counted")
	}
	if freed := before - usedBytes(t, db); freed < 70*days {
		t.Errorf("%d bytes of %d are free", freed, before)
	}

	// A copy can be told of a revision that its store could still make.
	addAll(t, l, backfilled(meterEvery(10), 5*daySeconds+500))
	must(t, l.Save(1, 2))
	if got := tally(t, load(t, db), 5*daySeconds, 6*daySeconds); got != nil {
		t.Errorf("a counted day that has been revised has %v", got)
	}
}
