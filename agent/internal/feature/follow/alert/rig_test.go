package alert

import (
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const interval = 10 * time.Second

var quiet = slog.New(slog.DiscardHandler)

// rig is a monitor on a real store, with a clock that moves when told.
type rig struct {
	*Monitor
	clockGuard clock.Guard
	t          testing.TB
	now        time.Time
	settings   config.Alerting
	polled     []Device
	outputs    []Output
	plugins    []host.Status
	// stores says whether readings go to the store too.
	stores bool
	read   store.Position
}

func (r *rig) Now() time.Time                { return r.now }
func (r *rig) Nap(t time.Time) time.Duration { return t.Sub(r.now) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRig has a device d0, d1, ... on each of the links.
func newRig(t testing.TB, rules []*config.Rule, links ...string) *rig {
	r := &rig{
		t:        t,
		now:      time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		settings: config.Alerting{OutputAfter: 10 * time.Second, Rules: rules},
	}
	var sources []*sdk.Source
	for i, link := range links {
		source := &sdk.Source{
			Site:     "s",
			Input:    "env",
			Device:   fmt.Sprint("d", i),
			Interval: interval,
			Tags:     map[string]string{"room": "A"},
			Points:   []sdk.Point{{Name: "t", Type: sdk.Float, Unit: "°C"}, {Name: "label", Type: sdk.String}},
		}
		sources = append(sources, source)
		r.polled = append(r.polled, Device{Source: source, Link: link, DownAfterPolls: 3})
	}

	limits := store.Limits{Retention: 1e4 * time.Hour, MaxDisk: 1 << 30}
	s, err := store.Open(t.TempDir(), store.Options{Site: "s", Limits: limits, Clock: r, Guard: &r.clockGuard, Log: quiet})
	must(t, err)
	t.Cleanup(func() {
		r.events.consumer.Close()
		must(t, s.Close())
	})
	err = s.Begin(ledger.NewRoll(sources, r.now, nil))
	must(t, err)
	r.open(s)
	return r
}

func (r *rig) open(s *store.Store) {
	var err error
	r.Monitor, err = Open(s, Options{Site: "s", Clock: r, Guard: &r.clockGuard, Log: quiet})
	must(r.t, err)
	r.reload()
}

// crash loses all that is not in the store.
func (r *rig) crash() {
	r.events.consumer.Close()
	r.open(r.store)
}

func (r *rig) reload() { r.Configure(r.settings, r.polled, []string{"hoist"}) }

// advance lets time go by, and has the monitor check and store.
func (r *rig) advance(d time.Duration) {
	r.now = r.now.Add(d)
	must(r.t, r.check(func() ([]Output, []host.Status) { return r.outputs, r.plugins }))
	must(r.t, r.storeEvents())
}

func (r *rig) reading(device int, answer any) *sdk.Reading {
	reading := &sdk.Reading{Values: []sdk.Value{sdk.FloatValue(20), sdk.StringValue("x")}}
	switch a := answer.(type) {
	case float64:
		reading.SetFloat(0, a)
	case sdk.Quality:
		if a.IsBad() {
			reading = host.FailedReading(2, a, "no answer")
		} else if a != sdk.Good {
			reading.SetProblem(0, a, "rose by 50")
		}
	}
	reading.Source = r.polled[device].Source
	reading.Slot = r.now
	reading.CollectedAt = r.now
	reading.Revision = 1
	return reading
}

// slots feeds the given number of slots, in which each device gives its answer: a value or a quality. Devices beyond
// the last answer give that last answer.
func (r *rig) slots(n int, answers ...any) {
	for range n {
		var records []sdk.Record
		for i := range r.polled {
			records = append(records, r.reading(i, answers[min(i, len(answers)-1)]))
		}
		if r.stores {
			must(r.t, r.store.Readings.Append(records))
		}
		r.ObserveFrame(frame.Of(records...))
		r.advance(interval)
	}
}

// newEvents returns the events of type alert that have been stored since the last call.
func (r *rig) newEvents() (events []*sdk.Event) {
	must(r.t, r.storeEvents())
	reader := r.store.Reader()
	defer reader.Close()
	for {
		at, records, err := reader.Next(store.Events, r.read)
		must(r.t, err)
		if len(records) == 0 {
			return events
		}
		r.read = at.Add(len(records))
		for _, record := range records {
			if e := record.(*sdk.Event); e.Type == EventType {
				events = append(events, e)
			}
		}
	}
}

// expect wants exactly these new events, each given by the beginning of "state name subject: summary".
func (r *rig) expect(want ...string) []*sdk.Event {
	r.t.Helper()
	events := r.newEvents()
	var got []string
	same := len(events) == len(want)
	for i, e := range events {
		f := e.Fields
		got = append(got, fmt.Sprintf("%s %s %s: %s", f["state"], f["name"], f["subject"], f["summary"]))
		same = same && strings.HasPrefix(got[i], want[i])
	}
	if !same {
		r.t.Fatalf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return events
}

func above(limit, hysteresis float64, hold time.Duration) []*config.Rule {
	return []*config.Rule{{
		Name:       "hot",
		Kind:       config.Threshold,
		Severity:   Warning,
		Above:      limit,
		Below:      math.Inf(-1),
		Hysteresis: hysteresis,
		For:        hold,
	}}
}

const (
	good = sdk.Good
	dead = sdk.BadTimeout
)
