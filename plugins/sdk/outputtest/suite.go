package outputtest

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Suite is what every database output must pass, against its real server.
type Suite struct {
	// New makes an empty database.
	New func(t *testing.T) Database
	// LastWriteWins is for a database that cannot compare what it is sent with
	// what it has. Of two Good values, or two outages from one slot, it keeps the later.
	LastWriteWins bool
	// MayRefuse reports whether the database's documentation lets it refuse this as a name.
	MayRefuse func(name string) bool
}

// Database is one database on a real server.
type Database struct {
	// Open opens an output on it, as one more agent would.
	Open func() Writer
	// Read returns all that it holds, doubles included, through the server's own queries.
	Read func() Contents
}

// Contents is what a database holds, in any order. Times are in UTC.
type Contents struct {
	Values    []Value
	Anomalies []Anomaly
	Outages   []Period
	Events    []Event
}

// Value is a Good value. An integer that fits is an Int.
type Value struct {
	Site, Input, Device, Point string
	Slot                       time.Time
	Tags                       map[string]string
	Value                      sdk.Value
}

// Anomaly is a problem. Point is empty if the whole poll failed, and Suspect 0 if there is none.
type Anomaly struct {
	Device, Point   string
	Slot            time.Time
	Quality, Reason string
	Suspect         float64
	ClockSuspect    bool
}

// Period is an outage.
type Period struct {
	Device          string
	From, To        time.Time
	Quality, Reason string
}

// Event is an event with its field "peak".
type Event struct {
	Type, ID string
	Time     time.Time
	Peak     float64
}

// trial is one case's database, with one agent's output open.
type trial struct {
	Suite
	Database
	Writer
	t *testing.T
}

// Run runs each case on a database of its own.
func (s Suite) Run(t *testing.T) {
	cases := map[string]func(trial){
		"the same records give the same contents":    sameContents,
		"a long batch arrives whole":                 longBatch,
		"a revision wins":                            revisionWins,
		"nothing worse replaces a Good value":        goodStays,
		"a suspect clock overwrites nothing":         suspectClock,
		"two agents poll the same slots":             twoAgents,
		"one agent's outage spans another's reading": outageOverReadings,
		"agents that race":                           racingAgents,
	}
	if !s.LastWriteWins {
		cases["a restored store wins"] = restoredStore
	}
	for place := range places {
		cases["awkward words as "+place] = func(x trial) { awkwardWords(x, place) }
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			db := s.New(t)
			cases[name](trial{s, db, db.Open(), t})
		})
	}
}

func expect[T any](x trial, got, want []T) {
	x.t.Helper()
	// By their text, so that the order does not count and a double does.
	index := func(list []T) map[string][]T {
		byText := map[string][]T{}
		for _, item := range list {
			text := fmt.Sprint(item)
			byText[text] = append(byText[text], item)
		}
		return byText
	}
	if diff := cmp.Diff(index(want), index(got), cmpopts.EquateEmpty(), cmpopts.EquateComparable(sdk.Value{})); diff != "" {
		x.t.Fatalf("- wanted, + stored:\n%s", diff)
	}
}

func (x trial) expectContents(want Contents) {
	x.t.Helper()
	got := x.Read()
	expect(x, got.Values, want.Values)
	expect(x, got.Anomalies, want.Anomalies)
	expect(x, got.Outages, want.Outages)
	expect(x, got.Events, want.Events)
}

// valuesOf lists the Good values of the readings among records.
func valuesOf(records ...sdk.Record) (values []Value) {
	for _, record := range records {
		r, ok := record.(*sdk.Reading)
		for i := 0; ok && i < len(r.Values); i++ {
			v := r.Values[i]
			s := r.Source
			if v.Type() == sdk.Uint {
				v = sdk.IntValue(int64(v.Uint()))
			}
			if !v.IsZero() {
				values = append(values, Value{s.Site, s.Input, s.Device, s.Points[i].Name, r.Slot, s.Tags, v})
			}
		}
	}
	return values
}

func period(from, to int) Period {
	return Period{"d", Slot(from), Slot(to), "BadOutOfService", "off"}
}

func sameContents(x trial) {
	good := Poll(0, sdk.FloatValue(21.9), sdk.IntValue(math.MinInt64), sdk.UintValue(math.MaxInt64), sdk.BoolValue(false), sdk.StringValue(""),
		sdk.FloatValue(0), sdk.FloatValue(math.MaxFloat64), sdk.FloatValue(math.SmallestNonzeroFloat64), sdk.FloatValue(0.30000000000000004), sdk.IntValue(1<<53+1))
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
	records := []sdk.Record{good, elsewhere, partly, Revised(2, 1, 0, 0), Outage(3, 60), flaw("f1", Start), flaw("f2", Start.Add(1))}
	want := Contents{
		Values: valuesOf(records...),
		Anomalies: []Anomaly{
			{Device: "d", Point: "b", Slot: partly.Slot, Quality: "UncertainEngineeringUnitsExceeded", Reason: "above 85", Suspect: 120},
			{Device: "d", Slot: Slot(2), Quality: "BadTimeout", Reason: "no answer"}},
		Outages: []Period{period(3, 60)},
		Events:  []Event{{"flaw", "f1", Start, 4.5}, {"flaw", "f2", Start.Add(1), 4.5}},
	}
	x.Store(records...)
	x.expectContents(want)

	// Replay changes nothing: after a restart, twice in one batch, or one by one.
	x.Open().Store(slices.Concat(records, records)...)
	for _, r := range slices.Backward(records) {
		x.Store(r)
	}
	x.expectContents(want)
}

func longBatch(x trial) {
	var records []sdk.Record
	for n := range 3000 {
		records = append(records, Revised(n, 1, int64(n+1), -1))
	}
	x.Store(records[5 : len(records)-5]...)
	x.Store(records...)
	expect(x, x.Read().Values, valuesOf(records...))
}

func revisionWins(x trial) {
	orders := [][]int{{0, 1, 2}, {1, 0, 2}, {0, 2, 1}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}}
	if x.LastWriteWins {
		orders = orders[:2] // an agent sends a slot's revisions in order, and replays only the last
	}
	var want []Value
	for i, order := range orders {
		for n, batchSize := range map[int]int{2 * i: 1, 2*i + 1: 3} {
			revisions := []sdk.Record{Revised(n, 1, 0, 0), Revised(n, 2, 1, 0), Revised(n, 3, 2, 3)}
			for batch := range slices.Chunk([]sdk.Record{revisions[order[0]], revisions[order[1]], revisions[order[2]]}, batchSize) {
				x.Store(batch...)
			}
			want = append(want, valuesOf(revisions[2])...)
		}
	}
	got := x.Read()
	expect(x, got.Values, want)
	if len(got.Anomalies) != len(want) { // two for each slot, which stay as its history
		x.t.Errorf("there are %d anomalies, want %d", len(got.Anomalies), len(want))
	}
}

func goodStays(x trial) {
	var want []Value
	for _, q := range sdk.AllQualities()[1:] {
		n := int(q)
		good := Revised(n, 1, 1, 2)
		worse := Revised(n, 2, 9, 2)
		worse.SetProblem(0, q, "worse")
		x.Store(good, worse)
		x.Store(worse, Revised(n, 3, 0, 0))
		want = append(want, valuesOf(good)...)
	}
	expect(x, x.Read().Values, want)
}

func suspectClock(x trial) {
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
			want.Anomalies = append(want.Anomalies, Anomaly{"d", p.Name, r.Slot, "Uncertain", "wrong clock", 9, true})
		}
		records = append(records, r)
	}
	x.Store(slices.Concat(records, records)...)
	x.expectContents(want)
}
