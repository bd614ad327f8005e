package backfill

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var meter = &sdk.Source{Tags: map[string]string{"room": "first"}, Points: []sdk.Point{{Name: "v", Type: sdk.Int}}}

func holding(source *sdk.Source, q sdk.Quality, v int64) *sdk.Reading {
	r := &sdk.Reading{Source: source, Revision: 1, Values: make([]sdk.Value, len(source.Points))}
	if !q.IsBad() {
		r.SetInt(0, v)
	}
	if q != sdk.Good {
		r.SetProblem(0, q, "why")
	}
	return r
}

func TestWhichValueStands(t *testing.T) {
	const good, unchecked, outOfRange, tooFast = sdk.Good, sdk.Uncertain, sdk.UncertainEngineeringUnitsExceeded, sdk.UncertainSensorNotAccurate
	for _, c := range []struct {
		old, offered      sdk.Quality
		best, first, last bool
	}{
		{sdk.BadTimeout, good, true, true, true},
		{sdk.BadSensorFailure, outOfRange, true, true, true},
		{unchecked, outOfRange, true, true, true},
		{outOfRange, good, true, false, true},
		{tooFast, outOfRange, true, false, false},
		{outOfRange, outOfRange, false, false, false},
		{good, good, false, false, true},
		{good, outOfRange, false, false, false},
		{good, unchecked, false, false, false},
		{sdk.BadTimeout, sdk.BadSensorFailure, false, false, false},
	} {
		for policy, admitted := range map[Policy]bool{BestQuality: c.best, KeepFirst: c.first, KeepLast: c.last} {
			next := settle(holding(meter, c.old, 1), []*sdk.Reading{holding(meter, c.offered, 2)}, policy, &Tally{})
			if next != nil != admitted || admitted && (next.Revision != 2 || cellsOf(next)[0] != cellsOf(holding(meter, c.offered, 2))[0]) {
				t.Errorf("%s: %v offered for %v gives %+v", policy, c.offered, c.old, next)
			}
		}
	}
}

func TestARevisionKeepsTheFirstsTagsAndTypes(t *testing.T) {
	now := &sdk.Source{Tags: map[string]string{"room": "later"}, Points: []sdk.Point{{Name: "added", Type: sdk.Int}, {Name: "v", Type: sdk.Float}}}
	offer := holding(now, sdk.Good, 7)
	tally := Tally{}
	offer.SetFloat(1, 1.5)
	next := settle(holding(meter, sdk.Good, 1), []*sdk.Reading{offer}, KeepLast, &tally)
	if next.Source.Tags["room"] != "first" || next.Values[0].Int() != 1 || next.Source.Points[1].Name != "added" || next.Values[1].Int() != 7 ||
		tally.Added != 1 || tally.Refused["the point had another type then"] != 1 || len(meter.Points) != 1 {
		t.Errorf("revision %+v, tally %+v", next, tally)
	}
}

func TestAttemptsAreCountedForEachSlot(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var periods []tries
	var want [40]int
	for range 25 {
		from := random.IntN(len(want))
		to := from + 1 + random.IntN(min(12, len(want)-from))
		periods = count(periods, attempt{from: time.Unix(int64(from), 0), to: time.Unix(int64(to), 0)})
		for slot := from; slot < to; slot++ {
			want[slot]++
		}
		var got [len(want)]int
		for i, p := range periods {
			if i > 0 && p.from.Before(periods[i-1].to) {
				t.Fatalf("out of order: %v", periods)
			}
			for slot := p.from.Unix(); slot < p.to.Unix(); slot++ {
				got[slot] = p.count
			}
		}
		if got != want {
			t.Fatalf("\n got %v\nwant %v", got, want)
		}
	}
}
