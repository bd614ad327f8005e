package revise

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// switchableCheck passes every value while it is up.
type switchableCheck struct {
	down atomic.Bool
	seen sync.Map // the values that it has passed
}

func (c *switchableCheck) Check(_ context.Context, request host.CheckRequest) ([]host.Verdict, error) {
	if c.down.Load() {
		return nil, errors.New("it is down")
	}
	for i := range request.Readings.Values.Len() {
		if value := request.Readings.Values.At(i); !value.IsZero() {
			c.seen.Store(value, true)
		}
	}
	return nil, nil
}

func (*switchableCheck) Forget(func(*sdk.Source) bool) {}

// uncheckedReason is what the agent writes while that check is down.
const uncheckedReason = "not checked by rate: it is down"

var (
	twoPoints = &sdk.Source{
		Device:   "a",
		Interval: time.Second,
		Points:   []sdk.Point{{Name: "first", Type: sdk.Int}, {Name: "second", Type: sdk.Int}},
	}
	discardLog = slog.New(slog.DiscardHandler)
)

// testAgent is a store, a reviser, and one check of both points.
type testAgent struct {
	t       *testing.T
	reviser *Reviser
	check   switchableCheck
	slot    time.Time
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withAgent runs body in a bubble, as one life of an agent on a data folder.
func withAgent(t *testing.T, dir string, body func(*testAgent)) {
	synctest.Test(t, func(t *testing.T) {
		a := &testAgent{t: t, slot: time.Now().Add(-time.Minute)}
		rechecks := &RecheckQueue{}
		s, err := store.Open(dir, store.Options{
			Limits:    store.Limits{Retention: time.Hour, MaxDisk: 1 << 30},
			Clock:     clock.System{},
			Log:       discardLog,
			OnProblem: rechecks.Observe,
		})
		must(t, err)
		defer s.Close()
		must(t, s.Begin(nil))
		must(t, rechecks.Load(s))

		chain := &check.Chain{}
		step := &check.Step{Name: "rate", Checker: &a.check, Selects: func(*sdk.Source) []int { return []int{0, 1} }}
		chain.Change([]*check.Step{step}, time.Time{})
		a.reviser = &Reviser{Store: s, Chain: chain, Clock: clock.System{}, Rechecks: rechecks, OtherAgents: noOtherAgents{}}
		body(a)
	})
}

func (a *testAgent) newReading(first, second int64) *sdk.Reading {
	values := []sdk.Value{sdk.IntValue(first), sdk.IntValue(second)}
	return &sdk.Reading{Source: twoPoints, Slot: a.slot, CollectedAt: a.slot, Revision: 1, Values: values}
}

func (a *testAgent) storePolled(reading *sdk.Reading) {
	records := []sdk.Record{reading}
	a.reviser.Chain.Check(records, true)
	must(a.t, a.reviser.Store.Readings.Append(records))
}

func (a *testAgent) storeImported(reading *sdk.Reading) {
	offer := Offer{Readings: []*sdk.Reading{reading}, Flag: sdk.Imported, Policy: KeepFirst}
	must(a.t, a.reviser.Revise(offer, &Tally{}))
}

// recheck gives the rechecks a minute.
func (a *testAgent) recheck() {
	ctx, cancel := context.WithTimeout(a.t.Context(), time.Minute)
	defer cancel()
	a.reviser.Recheck(ctx, discardLog)
}

// stored returns the slot's latest revision.
func (a *testAgent) stored() *sdk.Reading {
	var latest *sdk.Reading
	window := Window{Device: ledger.KeyOf(twoPoints), From: a.slot, To: a.slot.Add(time.Second)}
	must(a.t, Archive{Store: a.reviser.Store}.Read([]Window{window}, func(r *sdk.Reading) { latest = r }))
	if latest == nil {
		a.t.Fatal("the slot has no reading")
	}
	return latest
}

var waysIn = map[string]func(*testAgent, *sdk.Reading){
	"polled":   (*testAgent).storePolled,
	"imported": (*testAgent).storeImported,
}

func TestWhatADeviceReportsItselfIsNeverRechecked(t *testing.T) {
	for way, storeReading := range waysIn {
		for _, quality := range []sdk.Quality{sdk.Uncertain, sdk.UncertainSensorNotAccurate, sdk.BadDeviceFailure} {
			dir := t.TempDir()
			expectUnchanged := func(a *testAgent) {
				a.recheck()
				got := a.stored()
				_, checked := a.check.seen.Load(sdk.IntValue(1))
				if checked || got.Revision != 1 || got.Quality() != quality || got.Problems[0].Reason != uncheckedReason {
					t.Errorf("%s as %v: a processor saw it: %v, and it is now %s", way, quality, checked, got.AppendJSON(nil))
				}
				// The spike alert goes by this flag.
				if quality.IsUncertain() && !got.Problems[0].Has(sdk.DeviceReported) {
					t.Errorf("%s as %v: it is not flagged as the device's own", way, quality)
				}
			}

			withAgent(t, dir, func(a *testAgent) {
				reading := a.newReading(1, 2)
				reading.SetProblem(0, quality, uncheckedReason)
				storeReading(a, reading)
				expectUnchanged(a)
			})
			withAgent(t, dir, expectUnchanged)
		}
	}
}

func TestARecheckTellsADevicesValueFromAnUncheckedOneThatLooksTheSame(t *testing.T) {
	for way, storeReading := range waysIn {
		dir := t.TempDir()
		withAgent(t, dir, func(a *testAgent) {
			a.check.down.Store(true)
			reading := a.newReading(1, 2)
			reading.SetProblem(0, sdk.Uncertain, uncheckedReason)
			storeReading(a, reading)

			problems := a.stored().Problems
			if len(problems) != 2 || problems[0].Quality != problems[1].Quality || problems[0].Reason != problems[1].Reason {
				t.Fatalf("%s: the problems are %+v, and should look alike", way, problems)
			}
		})

		// The second restart shows that the revision has kept the flag.
		for range 2 {
			withAgent(t, dir, func(a *testAgent) {
				a.recheck()
				got := a.stored()
				if got.Revision != 2 || !got.Values[0].IsZero() || got.Values[1] != sdk.IntValue(2) {
					t.Errorf("%s: after a recheck it is %s", way, got.AppendJSON(nil))
				}
			})
		}
	}
}

// storeAsCommit9ec556b stores an unchecked value and one that its device reported as Uncertain.
// Problems without flags are written byte for byte as that release wrote them.
func storeAsCommit9ec556b(a *testAgent) {
	reading := a.newReading(1, 2)
	reading.SetProblem(0, sdk.Uncertain, uncheckedReason)
	reading.SetProblem(1, sdk.Uncertain, "warming up")
	must(a.t, a.reviser.Store.Readings.Append([]sdk.Record{reading}))
}

func TestAValueThatAnEarlierReleaseLeftUncheckedIsRechecked(t *testing.T) {
	dir := t.TempDir()
	withAgent(t, dir, storeAsCommit9ec556b)
	withAgent(t, dir, func(a *testAgent) {
		a.recheck()
		got := a.stored()
		if got.Revision != 2 || got.Values[0] != sdk.IntValue(1) || !got.Values[1].IsZero() {
			t.Errorf("after a recheck it is %s", got.AppendJSON(nil))
		}
	})
}

func TestAValueThatAnEarlierReleaseLeftUncheckedIsOutranked(t *testing.T) {
	dir := t.TempDir()
	withAgent(t, dir, storeAsCommit9ec556b)
	withAgent(t, dir, func(a *testAgent) {
		a.storeImported(a.newReading(7, 8))
		a.recheck()
		got := a.stored()
		if got.Revision != 2 || got.Values[0] != sdk.IntValue(7) || got.Values[1] != sdk.IntValue(8) {
			t.Errorf("after an import under keep_first it is %s", got.AppendJSON(nil))
		}
	})
}

// noOtherAgents is the [OtherAgents] of an agent that works alone.
type noOtherAgents struct{}

func (noOtherAgents) Exist() bool { return false }

// Runs returns none.
func (noOtherAgents) Runs([]ledger.Key, time.Time, time.Time, bool) (map[ledger.Key][]ledger.Run, error) {
	return nil, nil
}

func (noOtherAgents) Readings([]Window) ([]*sdk.Reading, error) { return nil, nil }
