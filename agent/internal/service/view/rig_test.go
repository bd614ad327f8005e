package view

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var (
	eastern  = time.FixedZone("east", 8*3600)
	firstDay = time.Date(2026, 3, 1, 0, 0, 0, 0, eastern)
	someKWh  = sdk.Point{Name: "energy", Type: sdk.Float, Unit: "kWh", Counter: true}
	someVar  = sdk.Point{Name: "reactive", Type: sdk.Float, Unit: "kvarh", Counter: true}
	someVolt = sdk.Point{Name: "voltage", Type: sdk.Float, Unit: "V"}
	someHz   = sdk.Point{Name: "frequency", Type: sdk.Float, Unit: "Hz"}
)

// testAgent is an agent's store. It is also the store's clock, and reaches its peers without a network.
type testAgent struct {
	t        *testing.T
	name     string
	folder   Folder
	pipeline []*sdk.Source
	peers    []*testAgent
	down     bool
	now      time.Time
	copies   *copies.Set
	// released says that it has a version which keeps no copies.
	released bool
	// missedCalls counts the calls to it while it was down.
	missedCalls atomic.Int64
}

func (a *testAgent) Now() time.Time            { return a.now }
func (*testAgent) Nap(time.Time) time.Duration { return time.Hour }

func hourlyMeter(name string, points ...sdk.Point) *sdk.Source {
	return &sdk.Source{Site: "s", Input: "meters", Device: name, Interval: time.Hour, Points: points}
}

func newTestAgent(t *testing.T, name string, pipeline ...*sdk.Source) *testAgent {
	a := &testAgent{t: t, name: name, pipeline: pipeline, now: firstDay}
	limits := store.Limits{Retention: 1e5 * time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30}
	options := store.Options{Site: "s", Limits: limits, Clock: a, Log: slog.New(slog.DiscardHandler)}
	dir := t.TempDir()
	s, err := store.Open(dir, options)
	a.must(err)
	t.Cleanup(func() { a.must(s.Close()) })
	err = s.Begin(ledger.NewRoll(pipeline, a.now, nil))
	a.must(err)
	a.now = firstDay.AddDate(0, 1, 0)
	a.folder = Folder{
		Store:    s,
		Settings: func() config.Agent { return config.Agent{Site: "s", Timezone: eastern, DataDir: dir} },
		Billing:  func() (config.Billing, error) { return config.Billing{}, nil },
		Sources:  func(context.Context) ([]*sdk.Source, error) { return pipeline, nil },
		Live:     func(context.Context) (api.Status, error) { return api.Status{}, api.ErrNotRunning },
	}
	return a
}

func (a *testAgent) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// store gives every point of a device the same value, in the hours [from, to) since the first day began.
func (a *testAgent) store(s *sdk.Source, from, to int, value func(hour float64) float64) {
	var records []sdk.Record
	for hour := from; hour < to; hour++ {
		slot := firstDay.Add(time.Duration(hour) * time.Hour)
		r := &sdk.Reading{Source: s, Slot: slot, CollectedAt: slot, Revision: 1, Values: make([]sdk.Value, len(s.Points))}
		for i := range s.Points {
			r.SetFloat(i, value(float64(hour)))
		}
		records = append(records, r)
	}
	a.must(a.folder.Store.Readings.Append(records))
}

func tenAnHourFrom(first float64) func(float64) float64 {
	return func(hour float64) float64 { return first + 10*hour }
}

func (a *testAgent) site() Site { return Site{Folder: a.folder, Peers: a} }

// Roster implements [peer.Group].
func (a *testAgent) Roster() peer.Roster {
	roster := peer.Roster{Self: a.name}
	for _, member := range a.peers {
		roster.Peers = append(roster.Peers, peer.Peer{Name: member.name})
	}
	return roster
}

// Call implements [peer.Group].
func (a *testAgent) Call(ctx context.Context, call peer.Call) (json.RawMessage, error) {
	member := a.peers[slices.IndexFunc(a.peers, func(m *testAgent) bool { return m.name == call.Member })]
	if member.down {
		member.missedCalls.Add(1)
		return nil, errors.New("it is down")
	}
	folder := member.folder
	if call.Store != "" {
		var err error
		folder, err = folder.Copy(call.Store)
		if err != nil {
			return nil, err
		}
	}
	switch call.Name {
	case peer.CallStores:
		if member.released {
			return nil, errors.New(`it does not know the call "stores"; run the same version on all members`)
		}
		return json.Marshal(peer.ReadHoldings(folder.Settings().DataDir))
	case CallAlerts:
		return answerCall(ctx, call, folder.Alerts)
	case CallDevice:
		return answerCall(ctx, call, folder.DevicePart)
	case CallKeepCorrection:
		return answerCall(ctx, call, folder.KeepCorrection)
	case CallCorrections:
		return answerCall(ctx, call, func(ctx context.Context, _ any) (Corrections, error) {
			return folder.Corrections(ctx)
		})
	case CallStatus:
		return answerCall(ctx, call, func(ctx context.Context, _ any) (Status, error) { return folder.Status(ctx) })
	case CallTracks:
		return answerCall(ctx, call, folder.Tracks)
	}
	return answerCall(ctx, call, folder.Excerpts)
}

func answerCall[Request, Result any](
	ctx context.Context, call peer.Call, handle func(context.Context, Request) (Result, error),
) (json.RawMessage, error) {
	var request Request
	if err := json.Unmarshal(call.Question, &request); err != nil {
		return nil, err
	}
	result, err := handle(ctx, request)
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

// joinMembers makes them each other's peers.
func joinMembers(members ...*testAgent) {
	for _, member := range members {
		member.peers = members
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openStore returns an empty store on the system's clock.
func openStore(t *testing.T, limits store.Limits) *store.Store {
	t.Helper()
	options := store.Options{Limits: limits, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)}
	st, err := store.Open(t.TempDir(), options)
	must(t, err)
	t.Cleanup(func() { st.Close() })
	return st
}
