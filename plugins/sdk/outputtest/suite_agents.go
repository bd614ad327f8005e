package outputtest

import (
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// twoAgents has a slot for each way in which two points can fare at each of two
// agents, under each relation of their revisions. The values tell who read them.
func twoAgents(x trial) {
	var first, second, want, wantAfterReplay []sdk.Record
	problems := map[Anomaly]bool{}
	for _, revisions := range [][2]int{{1, 1}, {1, 7}, {7, 1}} {
		for fares := range int64(16) {
			n := len(first)
			good := func(bit int) int64 { return fares >> bit & 1 }
			early := Revised(n, revisions[0], 11*good(0), 12*good(1))
			late := Revised(n, revisions[1], 21*good(2), 22*good(3))
			first = append(first, early)
			second = append(second, late)
			switch {
			case x.LastWriteWins:
				want = append(want, fill(late, early))
				wantAfterReplay = append(wantAfterReplay, fill(early, late))
			case late.Revision > early.Revision:
				want = append(want, fill(late, early))
				wantAfterReplay = append(wantAfterReplay, fill(late, early))
			default:
				want = append(want, fill(early, late))
				wantAfterReplay = append(wantAfterReplay, fill(early, late))
			}
			for _, p := range slices.Concat(early.Problems, late.Problems) {
				point := map[int]string{0: "a", 1: "b"}[p.Point]
				problems[Anomaly{
					Device:  "d",
					Point:   point,
					Slot:    Slot(n),
					Quality: p.Quality.String(),
					Reason:  p.Reason,
				}] = true
			}
		}
	}
	var anomalies []Anomaly // each agent's failure is on record, and one that both had is there once
	for a := range problems {
		anomalies = append(anomalies, a)
	}
	x.Store(first...)
	x.Open().Store(second...)
	x.expectContents(Contents{Values: valuesOf(want...), Anomalies: anomalies})
	x.Store(first...)
	x.expectContents(Contents{Values: valuesOf(wantAfterReplay...), Anomalies: anomalies})
}

// fill returns the values of r, and those of other where r has none.
func fill(r, other *sdk.Reading) *sdk.Reading {
	filled := *r
	filled.Values = slices.Clone(r.Values)
	for i, v := range r.Values {
		if v.IsZero() {
			filled.Values[i] = other.Values[i]
		}
	}
	return &filled
}

func outageOverReadings(x trial) {
	other := x.Open()
	before, after := []sdk.Record{Revised(0, 1, 1), Revised(1, 1, 2)}, []sdk.Record{Revised(10, 1, 3), Revised(11, 1, 4)}
	x.Store(before...)
	other.Store(Outage(0, 5), Outage(10, 15))
	x.Store(after...)

	// Both were down from the same slot, for different times.
	x.Store(Outage(20, 22), Outage(30, 39))
	other.Store(Outage(20, 29), Outage(30, 32))
	want := Contents{
		Values:  valuesOf(slices.Concat(before, after)...),
		Outages: []Period{period(0, 5), period(10, 15), period(20, 29), period(30, 39)},
	}
	if x.LastWriteWins {
		want.Outages[3] = period(30, 32)
	}
	x.expectContents(want)
}

// racingAgents each have one point of every slot, and go through the slots in opposite directions.
func racingAgents(x trial) {
	const agents, slots = 4, 200
	var all []sdk.Record
	var group sync.WaitGroup
	together := make(chan struct{})
	for agent := range agents {
		var records []sdk.Record
		for n := range slots {
			numbers := make([]int64, agents)
			numbers[agent] = int64(n + 1)
			records = append(records, Revised(n, 1+(n+agent)%2, numbers...))
		}
		all = append(all, records...)
		if agent%2 == 1 {
			slices.Reverse(records)
		}
		w := x.Open()
		group.Go(func() {
			<-together
			if refused, err := w.Try(records...); err != nil || len(refused) > 0 {
				x.t.Errorf("the error is %v, and refused are %v", err, refused)
			}
		})
	}
	close(together)
	group.Wait()
	expect(x, x.Read().Values, valuesOf(all...))
}
