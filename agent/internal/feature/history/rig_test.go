package history

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const testSite = "plant"

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testFleet is keepers on real stores, which call each other within the process.
type testFleet struct {
	t      *testing.T
	site   string
	timing timing

	// mu is read-locked by each call, and guards the rest.
	mu      sync.RWMutex
	roster  map[string]bool
	running map[string]*testMember
	// refuse fails a call, unless it returns nil.
	refuse func(caller string, call peer.Call) error
}

type testMember struct {
	*Keeper
	fleet  *testFleet
	name   string
	dir    string
	store  *store.Store
	alerts *board
	source *sdk.Source
	next   time.Time
	// calls is read-locked by each call that the member answers.
	calls sync.RWMutex
	end   func()
}

// newTestFleet never replaces a keeper or deletes a copy, unless the test shortens those limits before it starts members.
func newTestFleet(t *testing.T) *testFleet {
	t.Parallel()
	f := &testFleet{t: t, site: testSite, timing: defaultTiming, roster: map[string]bool{}, running: map[string]*testMember{}}
	f.timing.pull = 50 * time.Millisecond
	f.timing.survey = 50 * time.Millisecond
	return f
}

func (f *testFleet) change(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

// add starts a member with a new data folder, which has a few readings.
func (f *testFleet) add(name string) *testMember {
	m := &testMember{fleet: f, name: name, dir: f.t.TempDir(), alerts: newBoard()}
	m.source = &sdk.Source{
		Site:     f.site,
		Input:    "meters",
		Device:   "of-" + name,
		Interval: time.Millisecond,
		Points:   []sdk.Point{{Name: "energy", Type: sdk.Float}},
	}
	f.t.Cleanup(m.kill)
	m.start()
	m.record()
	return m
}

func (m *testMember) start() {
	t := m.fleet.t
	var err error
	options := store.Options{Site: m.fleet.site, Limits: store.Limits{MaxDisk: 1 << 30}, Clock: clock.System{}, Log: quiet}
	m.store, err = store.Open(m.dir, options)
	must(t, err)
	roll := ledger.NewRoll([]*sdk.Source{m.source}, time.Now(), nil)
	must(t, m.store.Begin(roll))
	m.next = roll[0].First
	set, err := copies.Open(m.store, copies.Options{Member: m.name, Summaries: summary.ForCopies})
	must(t, err)
	m.Keeper = NewKeeper(Options{DataDir: m.dir, Copies: set, Peers: m, Alerts: m.alerts, Log: quiet})
	m.timing = m.fleet.timing

	m.fleet.change(func() {
		m.fleet.roster[m.name] = true
		m.fleet.running[m.name] = m
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { m.Run(ctx) })
	m.end = func() {
		cancel()
		running.Wait()
		m.calls.Lock()
		defer m.calls.Unlock()
		must(t, errors.Join(set.Close(), m.store.Close()))
	}
}

// kill stops the member without a handover.
func (m *testMember) kill() {
	if m.end != nil {
		m.fleet.change(func() { delete(m.fleet.running, m.name) })
		m.end()
		m.end = nil
	}
}

func (m *testMember) record() {
	reading := &sdk.Reading{
		Source:      m.source,
		Slot:        m.next,
		CollectedAt: m.next,
		Revision:    1,
		Values:      []sdk.Value{sdk.FloatValue(1)},
	}
	m.next = m.next.Add(m.source.Interval)
	must(m.fleet.t, m.store.Readings.Append([]sdk.Record{reading}))
	must(m.fleet.t, m.store.Readings.Flush())
}

func (m *testMember) own() copies.Info { return m.options.Copies.Own() }

// keeps reports whether the member has a copy with all of some records.
func (m *testMember) keeps(records copies.Info) bool {
	info, ok := findCopy(m.options.Copies.List(), records.Store)
	return ok && info.Compare(records) >= 0
}

func (m *testMember) awaitCopy(records copies.Info) {
	m.fleet.t.Helper()
	testserver.Eventually(m.fleet.t, m.name+" to copy the store of "+records.Member, func() bool { return m.keeps(records) })
}

// awaitPlan waits until the member plans a store for these keepers, and knows that they have it.
func (m *testMember) awaitPlan(id string, keepers ...string) {
	m.fleet.t.Helper()
	testserver.Eventually(m.fleet.t, m.name+" to know the keepers", func() bool {
		where := m.currentPlan()[id]
		return where != nil && slices.Equal(where.keepers, keepers) && len(where.places) >= len(keepers)
	})
}

func (m *testMember) Roster() peer.Roster {
	m.fleet.mu.RLock()
	defer m.fleet.mu.RUnlock()
	roster := peer.Roster{Self: m.name, Trouble: "there is no etcd"}
	for _, name := range slices.Sorted(maps.Keys(m.fleet.roster)) {
		roster.Peers = append(roster.Peers, peer.Peer{Name: name})
	}
	return roster
}

func (m *testMember) Call(ctx context.Context, call peer.Call) (json.RawMessage, error) {
	target, err := m.fleet.connect(m.name, call)
	if err != nil {
		return nil, err
	}
	defer target.calls.RUnlock()
	switch call.Name {
	case CallState:
		return answer(call, func(request StateRequest) (State, error) { return target.State(request), nil })
	case CallPiece:
		return answer(call, func(request copies.Request) (copies.Piece, error) { return target.Piece(ctx, request) })
	}
	return answer(call, func(request CatchUpRequest) (struct{}, error) { return struct{}{}, target.CatchUp(ctx, request) })
}

// connect returns the member that a call is for, with its calls read-locked.
func (f *testFleet) connect(caller string, call peer.Call) (*testMember, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.refuse != nil {
		if err := f.refuse(caller, call); err != nil {
			return nil, err
		}
	}
	target := f.running[call.Member]
	if target == nil {
		return nil, errors.New("connection refused")
	}
	target.calls.RLock()
	return target, nil
}

func answer[Request, Result any](call peer.Call, handle func(Request) (Result, error)) (json.RawMessage, error) {
	var request Request
	if err := json.Unmarshal(call.Question, &request); err != nil {
		return nil, err
	}
	result, err := handle(request)
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}
