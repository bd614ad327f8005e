package outputtest

import (
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func period(from, to int) Period {
	return Period{Device: "d", From: Slot(from), To: Slot(to), Quality: "BadOutOfService", Reason: "off"}
}

func sameContents(c caseEnv) {
	good := Poll(0,
		sdk.FloatValue(21.9), sdk.IntValue(math.MinInt64), sdk.UintValue(math.MaxInt64),
		sdk.BoolValue(false), sdk.StringValue(""),
		sdk.FloatValue(0), sdk.FloatValue(math.MaxFloat64), sdk.FloatValue(math.SmallestNonzeroFloat64),
		sdk.FloatValue(0.30000000000000004), sdk.IntValue(1<<53+1))
	good.Source.Tags = map[string]string{"room": "A"}
	elsewhere := Poll(0, sdk.FloatValue(1))
	partly := Poll(1, sdk.FloatValue(20), sdk.IntValue(120))
	elsewhere.Source.Site = "t"
	partly.Slot = partly.Slot.Add(100 * time.Millisecond)
	partly.SetProblem(1, sdk.UncertainEngineeringUnitsExceeded, "above 85")
	flaw := func(id string, at time.Time) sdk.Record {
		return &sdk.Event{
			Type:   "flaw",
			ID:     id,
			Site:   "s",
			Input:  "hoist",
			Time:   at,
			Fields: map[string]sdk.Value{"peak": sdk.FloatValue(4.5)},
		}
	}
	records := []sdk.Record{
		good,
		elsewhere,
		partly,
		Revised(2, 1, 0, 0),
		Outage(3, 60),
		flaw("f1", Start),
		flaw("f2", Start.Add(1)),
	}
	want := Contents{
		Values: valuesOf(records...),
		Anomalies: []Anomaly{
			{
				Device:  "d",
				Point:   "b",
				Slot:    partly.Slot,
				Quality: "UncertainEngineeringUnitsExceeded",
				Reason:  "above 85",
				Suspect: 120,
			},
			{Device: "d", Slot: Slot(2), Quality: "BadTimeout", Reason: "no answer"},
		},
		Outages: []Period{period(3, 60)},
		Events: []Event{
			{Type: "flaw", ID: "f1", Time: Start, Peak: 4.5},
			{Type: "flaw", ID: "f2", Time: Start.Add(1), Peak: 4.5},
		},
	}
	c.Store(records...)
	c.expectContents(want)

	// Replay changes nothing: after a restart, twice in one batch, or one by one.
	c.Open().Store(slices.Concat(records, records)...)
	for _, r := range slices.Backward(records) {
		c.Store(r)
	}
	c.expectContents(want)
}

func longBatch(c caseEnv) {
	var records []sdk.Record
	for n := range 3000 {
		records = append(records, Revised(n, 1, int64(n+1), -1))
	}
	c.Store(records[5 : len(records)-5]...)
	c.Store(records...)
	expect(c, c.Read().Values, valuesOf(records...))
}

func revisionWins(c caseEnv) {
	orders := [][]int{{0, 1, 2}, {1, 0, 2}, {0, 2, 1}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}}
	if c.LastWriteWins {
		orders = orders[:2] // an agent sends a slot's revisions in order, and replays only the last
	}
	var want []Value
	for i, order := range orders {
		for n, batchSize := range map[int]int{2 * i: 1, 2*i + 1: 3} {
			revisions := []sdk.Record{Revised(n, 1, 0, 0), Revised(n, 2, 1, 0), Revised(n, 3, 2, 3)}
			shuffled := []sdk.Record{revisions[order[0]], revisions[order[1]], revisions[order[2]]}
			for batch := range slices.Chunk(shuffled, batchSize) {
				c.Store(batch...)
			}
			want = append(want, valuesOf(revisions[2])...)
		}
	}
	got := c.Read()
	expect(c, got.Values, want)
	if len(got.Anomalies) != len(want) { // two for each slot, which stay as its history
		c.t.Errorf("there are %d anomalies, want %d", len(got.Anomalies), len(want))
	}
}

func goodStays(c caseEnv) {
	var want []Value
	for _, q := range sdk.AllQualities()[1:] {
		n := int(q)
		good := Revised(n, 1, 1, 2)
		worse := Revised(n, 2, 9, 2)
		worse.SetProblem(0, q, "worse")
		c.Store(good, worse)
		c.Store(worse, Revised(n, 3, 0, 0))
		want = append(want, valuesOf(good)...)
	}
	expect(c, c.Read().Values, want)
}

func suspectClock(c caseEnv) {
	partly := Revised(0, 1, 7, 0)
	records := []sdk.Record{partly}
	want := Contents{
		Values:    valuesOf(partly),
		Anomalies: []Anomaly{{Device: "d", Point: "b", Slot: Start, Quality: "BadSensorFailure", Reason: "no value"}},
	}
	for i, slot := range []int{0, 0, 1} { // a board without a clock passes the same slots at every boot
		r := Revised(slot, 0, 9, 9)
		r.Flags = sdk.ClockSuspect
		r.CollectedAt = Start.Add(time.Duration(i) * time.Millisecond)
		for point, p := range r.Source.Points {
			r.SetProblem(point, sdk.Uncertain, "wrong clock")
			want.Anomalies = append(want.Anomalies, Anomaly{
				Device:       "d",
				Point:        p.Name,
				Slot:         r.Slot,
				Quality:      "Uncertain",
				Reason:       "wrong clock",
				Suspect:      9,
				ClockSuspect: true,
			})
		}
		records = append(records, r)
	}
	c.Store(slices.Concat(records, records)...)
	c.expectContents(want)
}
