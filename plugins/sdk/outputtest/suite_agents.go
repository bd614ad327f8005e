package outputtest

import (
	"maps"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// twoAgents has a slot for each way in which two points can be Good or not at each of two
// agents, under each relation of their revisions. The values tell who read them.
func twoAgents(c caseEnv) {
	var first, second, want, wantAfterReplay []sdk.Record
	problems := map[Anomaly]bool{}
	for _, revisions := range [][2]int{{1, 1}, {1, 7}, {7, 1}} {
		for goodBits := range int64(16) {
			n := len(first)
			good := func(bit int) int64 { return goodBits >> bit & 1 }
			early := Revised(n, revisions[0], 11*good(0), 12*good(1))
			late := Revised(n, revisions[1], 21*good(2), 22*good(3))
			first = append(first, early)
			second = append(second, late)
			switch {
			case c.LastWriteWins:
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
	// Each agent's failure is on record, and one that both had is there once.
	anomalies := slices.Collect(maps.Keys(problems))
	c.Store(first...)
	c.Open().Store(second...)
	c.expectContents(Contents{Values: valuesOf(want...), Anomalies: anomalies})
	c.Store(first...)
	c.expectContents(Contents{Values: valuesOf(wantAfterReplay...), Anomalies: anomalies})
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

func outageOverReadings(c caseEnv) {
	other := c.Open()
	before := []sdk.Record{Revised(0, 1, 1), Revised(1, 1, 2)}
	after := []sdk.Record{Revised(10, 1, 3), Revised(11, 1, 4)}
	c.Store(before...)
	other.Store(Outage(0, 5), Outage(10, 15))
	c.Store(after...)

	// Both were down from the same slot, for different times.
	c.Store(Outage(20, 22), Outage(30, 39))
	other.Store(Outage(20, 29), Outage(30, 32))
	want := Contents{
		Values:  valuesOf(slices.Concat(before, after)...),
		Outages: []Period{period(0, 5), period(10, 15), period(20, 29), period(30, 39)},
	}
	if c.LastWriteWins {
		want.Outages[3] = period(30, 32)
	}
	c.expectContents(want)
}

// racingAgents has several agents write at once. Each has a Good value for a different point of every slot, and half of
// them write the slots in reverse order.
func racingAgents(c caseEnv) {
	const agents, slots = 4, 200
	var all []sdk.Record
	var group sync.WaitGroup
	start := make(chan struct{})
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
		w := c.Open()
		group.Go(func() {
			<-start
			if refused, err := w.Try(records...); err != nil || len(refused) > 0 {
				c.t.Errorf("the error is %v, and refused are %v", err, refused)
			}
		})
	}
	close(start)
	group.Wait()
	expect(c, c.Read().Values, valuesOf(all...))
}
