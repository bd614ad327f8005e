package outputtest

import (
	"fmt"
	"maps"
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

// caseEnv is one case's database, with one agent's output open.
type caseEnv struct {
	Suite
	Database
	Writer
	t *testing.T
}

// Run runs each case on a database of its own.
func (s Suite) Run(t *testing.T) {
	cases := map[string]func(caseEnv){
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
	for position := range wordSetters {
		cases["awkward words as "+position] = func(c caseEnv) { awkwardWords(c, position) }
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			db := s.New(t)
			cases[name](caseEnv{Suite: s, Database: db, Writer: db.Open(), t: t})
		})
	}
}

func expect[T any](c caseEnv, got, want []T) {
	c.t.Helper()
	// Items are grouped by their text, so that the order is ignored but a duplicate is detected.
	index := func(list []T) map[string][]T {
		byText := map[string][]T{}
		for _, item := range list {
			text := fmt.Sprint(item)
			byText[text] = append(byText[text], item)
		}
		return byText
	}
	if diff := cmp.Diff(index(want), index(got), cmpopts.EquateEmpty(), cmpopts.EquateComparable(sdk.Value{})); diff != "" {
		c.t.Fatalf("- wanted, + stored:\n%s", diff)
	}
}

func (c caseEnv) expectContents(want Contents) {
	c.t.Helper()
	got := c.Read()
	expect(c, got.Values, want.Values)
	expect(c, got.Anomalies, want.Anomalies)
	expect(c, got.Outages, want.Outages)
	expect(c, got.Events, want.Events)
}

// valuesOf lists the Good values of the readings among records.
func valuesOf(records ...sdk.Record) []Value {
	var values []Value
	for _, record := range records {
		r, ok := record.(*sdk.Reading)
		if !ok {
			continue
		}
		for i, v := range r.Values {
			if v.IsZero() {
				continue
			}
			if v.Type() == sdk.Uint {
				v = sdk.IntValue(int64(v.Uint()))
			}
			values = append(values, Value{
				Site:   r.Source.Site,
				Input:  r.Source.Input,
				Device: r.Source.Device,
				Point:  r.Source.Points[i].Name,
				Slot:   r.Slot,
				Tags:   r.Source.Tags,
				Value:  v,
			})
		}
	}
	return values
}
