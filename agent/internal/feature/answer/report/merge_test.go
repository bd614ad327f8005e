package report

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

func (r *rig) excerpts(q Request) []Excerpt {
	r.t.Helper()
	reader, err := store.OpenReader(r.dir)
	must(r.t, err)
	defer reader.Close()
	q.Select = func(Series) bool { return true }
	excerpts, err := Excerpts(r.t.Context(), reader, q)
	must(r.t, err)
	return excerpts
}

// faultyCounter is a counter that also dips, spikes, is reset, and goes unread.
func faultyCounter(r *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	count := 5000.0
	for i := range values {
		count += float64(r.IntN(5))
		values[i] = count
		switch r.IntN(60) {
		case 0:
			values[i] = 0
		case 1:
			values[i] = 9e6
		case 2, 3:
			values[i] = none
		case 4:
			if r.IntN(4) == 0 {
				count = 0
			}
		}
	}
	return values
}

// divideSlots returns which slots each of so many stores has. Some handovers are on
// the hour, and after some the store that had the meter goes on recording for a while.
func divideSlots(r *rand.Rand, stores, slots int) [][]bool {
	has := make([][]bool, stores)
	for i := range has {
		has[i] = make([]bool, slots)
	}

	for from := 0; from < slots; {
		to := min(slots, from+1+r.IntN(70))
		if r.IntN(3) == 0 {
			to = min(slots, (from/60+1)*60)
		}
		holder := r.IntN(stores)
		for n := from; n < min(slots, to+max(0, r.IntN(50)-20)); n++ {
			has[holder][n] = true
		}
		from = to
	}
	return has
}

func TestSeveralStoresReportWhatOneWouldHave(t *testing.T) {
	const (
		slots  = 300
		meters = 100
	)
	whole := newRig(t)
	parts := []*rig{newRig(t), newRig(t), newRig(t)}
	for seed := range meters {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		source := meter(time.Minute)
		source.Device = string(rune('A' + seed))
		values := faultyCounter(r, slots)
		whole.add(series(source, monday, 1, values...))

		has := divideSlots(r, len(parts), slots)
		for m, part := range parts {
			records := series(source, monday, 1, values...)
			for n := slots - 1; n >= 0; n-- {
				if !has[m][n] {
					records = slices.Delete(records, n, n+1)
				}
			}
			part.add(records)
		}
	}

	parts[1].update() // so that one answers from its summaries
	for _, q := range []Request{
		{By: byHour},
		{By: byDay},
		{By: byHour, From: monday.Add(2 * time.Hour), To: monday.Add(3 * time.Hour)},
	} {
		want := lines(whole.rows(q))
		for m, part := range parts {
			second := parts[(m+1)%3]
			third := parts[(m+2)%3]
			q.Slots = part.slots(q, second, third)
			q.Others = slices.Concat(second.excerpts(q), third.excerpts(q))
			if diff := cmp.Diff(want, lines(part.rows(q))); diff != "" || len(want) < meters {
				t.Fatalf("by %v from %v, on store %d (-want +got):\n%s", q.By, q.From, m, diff)
			}
		}
	}
}

func TestTwoValuesOfOneSlotAddNothing(t *testing.T) {
	a := newRig(t)
	b := newRig(t)
	source := meter(time.Minute)
	a.add(series(source, monday, 1, 100, 110, 120, 130))
	b.add(series(source, monday.Add(2*time.Minute), 1, 121, 131, 140, 150)) // read a moment later
	for _, pair := range [][2]*rig{{a, b}, {b, a}} {
		row := pair[0].rows(Request{
			By:     byHour,
			Others: pair[1].excerpts(Request{}),
			Slots:  pair[0].slots(Request{}, pair[1]),
		})[0]
		if row.Consumption.String() != "50" || row.Good != 6 {
			t.Errorf("consumption %v in %d Good slots, want 50 in 6", row.Consumption, row.Good)
		}
	}
}

func TestAMeanIsEstimatedOnlyWhereTwoStoresOverlapInPart(t *testing.T) {
	tests := []struct {
		first     int // the slot in which the second store begins
		mean      float64
		good      int64
		estimated bool
	}{
		{first: 4, mean: 4.5, good: 8},
		{first: 0, mean: 2.5, good: 4},
		{first: 2, mean: 23.0 / 6, good: 6, estimated: true},
	}
	for _, test := range tests {
		a := newRig(t)
		b := newRig(t)
		source := thermometer(time.Minute)
		a.add(series(source, monday, 1, 1, 2, 3, 4))
		b.add(series(source, monday.Add(time.Duration(test.first)*time.Minute), 1, 5, 6, 7, 8))
		q := Request{By: byHour, Now: monday.Add(time.Duration(test.first+4) * time.Minute), Others: b.excerpts(Request{})}
		q.Slots = a.slots(q, b)
		row := a.rows(q)[0]
		if math.Abs(*row.Mean-test.mean) > 1e-6 || row.Good != test.good || row.Estimated != test.estimated {
			t.Errorf("the second from slot %d: mean %v of %d, estimated %v; want %+v",
				test.first, *row.Mean, row.Good, row.Estimated, test)
		}
	}
}
