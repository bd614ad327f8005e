package engine_test

import (
	"context"
	"log/slog"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var quiet = slog.New(slog.DiscardHandler)

// The store's compressors are made once, and hold channels. They must be made
// outside any synctest bubble to serve more than one.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "rollcall-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	s, err := store.Open(dir, store.Options{Limits: store.Limits{Retention: time.Hour, MaxDisk: 1 << 30}, Clock: clock.System{}, Log: quiet})
	if err == nil {
		err = s.Begin(nil)
	}
	if err != nil {
		panic(err)
	}
	reader := s.Reader()
	if _, err := reader.Readings.LastRoll(); err != nil {
		panic(err)
	}
	reader.Close()
	s.Close()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lateClock is a bubble's clock, with timers that fire late, as real ones do.
type lateClock struct {
	skew atomic.Int64
	// watchful looks every second for a step, as the machine's clock does.
	watchful bool
}

const lateness = 3 * time.Millisecond

func (c *lateClock) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

func (c *lateClock) Nap(t time.Time) time.Duration {
	if c.watchful {
		return min(t.Sub(c.Now()), time.Second) + lateness
	}
	return t.Sub(c.Now()) + lateness
}

// world is devices on one link, and a data folder for agents that come and go.
// A device's one value is the Unix time of the slot that it is asked in.
type world struct {
	t        *testing.T
	dir      string
	settings config.Backfill
	sources  []*sdk.Source
	// logEvery is, by device, the time between the records of its log, or 0.
	logEvery []time.Duration
	outputs  []string // that have cursors, and are not delivered to
	answers  chan []host.PollAnswer
	clock    lateClock
	earliest time.Time
	// check is a processor of every point, if there is one.
	check check.Checker
	// logAhead is how far ahead the logs' clocks are.
	logAhead time.Duration
	// measure, if set, replaces the value at a time.
	measure func(time.Time) int64

	mu        sync.Mutex
	cut, busy bool
	latest    time.Duration // that a poll has started after its slot
	fetched   []time.Time   // when each log record was read
	walks     int
}

const answerTime = 20 * time.Millisecond

func newWorld(t *testing.T, dir string, interval time.Duration, logEvery ...time.Duration) *world {
	w := &world{t: t, dir: dir, logEvery: logEvery, logAhead: time.Second, settings: config.Backfill{Window: 24 * time.Hour, Rate: 50, MaxAttempts: 3, OnConflict: "best_quality"}}
	for i := range logEvery {
		w.sources = append(w.sources, &sdk.Source{Site: "s", Input: "env", Device: "d" + strconv.Itoa(i), Interval: interval, Points: []sdk.Point{{Name: "v", Type: sdk.Int}}})
	}
	return w
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// ask holds the link for one request, and reports whether it was answered.
func (w *world) ask() (answered bool) {
	w.locked(func() {
		if w.busy {
			w.t.Error("two requests at once")
		}
		w.busy = true
		answered = !w.cut
	})
	time.Sleep(answerTime)
	w.locked(func() { w.busy = false })
	return answered
}

func (*world) Disconnect(...int) {}

func (w *world) Poll(requests []host.PollRequest) error {
	for _, r := range requests {
		source := w.sources[r.Device]
		slot := clock.Schedule{Interval: source.Interval, Offset: source.Offset}.Slot(time.Now())
		w.locked(func() { w.latest = max(w.latest, time.Since(slot)) })
		go func() {
			reading := host.FailedReading(1, sdk.BadNoCommunication, "cut off")
			if w.ask() {
				reading = &sdk.Reading{Values: []sdk.Value{w.valueAt(slot)}}
			}
			w.answers <- []host.PollAnswer{{Device: r.Device, Reading: reading}}
		}()
	}
	return nil
}

func (w *world) Prepare(context.Context, int, time.Duration) error { return nil }

func (w *world) Restored(int) bool { return false }
func (w *world) Remove(...int)     {}

func (w *world) valueAt(t time.Time) sdk.Value {
	if w.measure != nil {
		return sdk.IntValue(w.measure(t))
	}
	return sdk.IntValue(t.Unix())
}

// History serves a log that reaches up to the present, and does not correct its clock.
func (w *world) History(_ context.Context, device int, _ time.Duration, step host.LogRequest) (found host.LogPage, err error) {
	if !w.ask() {
		return found, os.ErrDeadlineExceeded
	}
	at := clock.Schedule{Interval: w.logEvery[device]}.Ceil(step.From.Add(-w.logAhead))
	if step.Cursor == "" {
		// Each attempt looks once for records from the future.
		if step.From.After(time.Now()) {
			w.locked(func() { w.walks++ })
		}
	} else if at, err = time.Parse(time.RFC3339, step.Cursor); err != nil {
		return found, err
	}
	holds := func(at time.Time) bool { return at.Add(w.logAhead).Before(step.To) && !at.After(time.Now()) }
	for ; len(found.Records) < step.Limit && holds(at); at = at.Add(w.logEvery[device]) {
		stamp := at.Add(w.logAhead)
		found.Records = append(found.Records, &sdk.Reading{Slot: stamp, DeviceTime: stamp, Values: []sdk.Value{w.valueAt(at)}})
		w.locked(func() { w.fetched = append(w.fetched, time.Now()) })
	}
	found.Cursor = at.Format(time.RFC3339)
	found.Done = !holds(at)
	return found, nil
}

// engine returns an engine whose devices are the world's.
func (w *world) engine() *engine.Engine {
	w.answers = make(chan []host.PollAnswer, len(w.sources))
	settings := config.Agent{DataDir: w.dir, Retention: 1e6 * time.Hour, MaxDisk: 1 << 30, Timezone: time.UTC, Backfill: w.settings}
	p := &pipeline.Pipeline{Config: &config.Config{Agent: settings}}
	if w.check != nil {
		p.Config.Inputs = []*config.Input{{Interval: w.sources[0].Interval}}
		p.Steps = []*check.Step{{Name: "check", Checker: w.check, Selects: func(*sdk.Source) []int { return []int{0} }}}
	}
	for i, source := range w.sources {
		d := &pipeline.Device{Plugin: w}
		d.Device = poll.Device{ID: i, Source: source, Link: "gateway", Timeout: time.Second, DemoteAfter: 3, Input: w}
		d.Multiplies = source.Meter != nil
		if w.logEvery[i] > 0 {
			d.Described.Logged = []int{0}
		}
		p.Devices = append(p.Devices, d)
	}
	return &engine.Engine{
		Pipeline:   p,
		Loader:     &pipeline.Loader{Answers: w.answers},
		Clock:      &w.clock,
		ClockGuard: &clock.Guard{Earliest: w.earliest},
		Log:        quiet,
	}
}

// testAgent is an agent with its use cases.
type testAgent struct {
	*service.Service
	agent *engine.Agent
}

// collect is one life of a running agent.
func (w *world) collect(body func(*testAgent)) {
	w.t.Helper()
	w.collectWith(w.engine(), body)
}

func (w *world) collectWith(e *engine.Engine, body func(*testAgent)) {
	w.t.Helper()
	st, err := e.OpenStore()
	must(w.t, err)
	w.addIdleCursors(st)
	daemon, err := e.Start(st, "")
	must(w.t, err)
	body(&testAgent{Service: service.New(daemon), agent: daemon.Agent})
	must(w.t, daemon.Stop())
	must(w.t, st.Close())
}

// runOffline is one command while no agent is running.
func (w *world) runOffline(body func(*testAgent)) {
	w.t.Helper()
	w.runOfflineWith(w.engine(), body)
}

func (w *world) runOfflineWith(e *engine.Engine, body func(*testAgent)) {
	w.t.Helper()
	st, err := e.OpenStore()
	must(w.t, err)
	w.addIdleCursors(st)
	agent, err := e.StartOffline(st)
	must(w.t, err)
	body(&testAgent{Service: service.NewOffline(agent), agent: agent})
	must(w.t, agent.Stop())
	must(w.t, st.Close())
}

func (w *world) addIdleCursors(st *store.Store) {
	for _, name := range w.outputs {
		_, err := st.Outputs.Cursor(name, store.Readings)
		must(w.t, err)
	}
}

func (w *world) reader() *store.Reader {
	reader, err := store.OpenReader(w.dir)
	must(w.t, err)
	return reader
}

var always = store.Query{From: time.Unix(-1e6, 0), To: time.Unix(1<<32, 0), Source: func(*sdk.Source) bool { return true }}

// records returns what a query gives.
func (w *world) records() (records []sdk.Record) {
	reader := w.reader()
	defer reader.Close()
	must(w.t, reader.Readings.Query(always, func(record sdk.Record) error {
		records = append(records, record)
		return nil
	}))
	return records
}

func (w *world) gaps() (report gaps.Report) {
	reader := w.reader()
	prospects := &backfill.Progress{Window: w.settings.Window, MaxAttempts: w.settings.MaxAttempts}
	defer reader.Close()
	attempts := w.reader()
	defer attempts.Close()
	must(w.t, prospects.Load(attempts))
	must(w.t, reader.Readings.Ledger(func(l *ledger.Ledger) (err error) {
		report, err = gaps.Compute(l, nil, gaps.Query{Query: gaps.WithOutlooks(completeness.Query{From: always.From, To: always.To, Now: w.clock.Now()}, prospects)})
		return err
	}))
	return report
}
