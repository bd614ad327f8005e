package engine_test

import (
	"context"
	"fmt"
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
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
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
	limits := store.Limits{Retention: time.Hour, MaxDisk: 1 << 30}
	s, err := store.Open(dir, store.Options{Limits: limits, Clock: clock.System{}, Log: quiet})
	if err != nil {
		panic(err)
	}
	if err := s.Begin(nil); err != nil {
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

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lateClock is a bubble's clock, with timers that fire late, as real ones do.
type lateClock struct {
	skew atomic.Int64
	// detectsSteps makes it wake every second to notice a step, as the machine's clock does.
	detectsSteps bool
}

const lateness = 3 * time.Millisecond

func (c *lateClock) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

func (c *lateClock) Nap(t time.Time) time.Duration {
	if c.detectsSteps {
		return min(t.Sub(c.Now()), time.Second) + lateness
	}
	return t.Sub(c.Now()) + lateness
}

// world simulates devices on one link, and has a data folder for agents that come and go.
// A device's one value is the Unix time of the slot that it is asked in.
type world struct {
	t        *testing.T
	dir      string
	settings config.Backfill
	sources  []*sdk.Source
	// logEvery is, by device, the time between the records of its log, or 0.
	logEvery []time.Duration
	// outputs names the outputs that have cursors, and to which nothing is delivered.
	outputs  []string
	answers  chan *host.Answers
	clock    lateClock
	earliest time.Time
	// check is a processor of every point, if there is one.
	check check.Checker
	// logAhead is how far ahead the logs' clocks are.
	logAhead time.Duration
	// measure, if set, replaces the value at a time.
	measure func(time.Time) int64

	mu sync.Mutex // guards the fields below
	// cut makes the devices fail.
	cut bool
	// busy is set while a request holds the link.
	busy bool
	// maxPollDelay is the longest that a poll has started after its slot.
	maxPollDelay time.Duration
	// fetched has the time at which each log record was read.
	fetched []time.Time
	// logAttempts counts the attempts to read a log.
	logAttempts int
}

const answerTime = 20 * time.Millisecond

// newWorld has one device for each logEvery. They are named d0, d1 and so on.
func newWorld(t *testing.T, dir string, interval time.Duration, logEvery ...time.Duration) *world {
	w := &world{
		t:        t,
		dir:      dir,
		logEvery: logEvery,
		logAhead: time.Second,
		settings: config.Backfill{Window: 24 * time.Hour, Rate: 50, MaxAttempts: 3, OnConflict: "best_quality"},
	}

	for i := range logEvery {
		w.sources = append(w.sources, &sdk.Source{
			Site:     "s",
			Input:    "env",
			Device:   "d" + strconv.Itoa(i),
			Interval: interval,
			Points:   []sdk.Point{{Name: "v", Type: sdk.Int}},
		})
	}
	return w
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// useLink holds the link for one request, and reports whether it was answered.
func (w *world) useLink() (answered bool) {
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
		w.locked(func() { w.maxPollDelay = max(w.maxPollDelay, time.Since(slot)) })
		go func() {
			reading := host.FailedReading(1, sdk.BadNoCommunication, "cut off")
			if w.useLink() {
				reading = &sdk.Reading{Values: []sdk.Value{w.valueAt(slot)}}
			}
			w.answers <- &host.Answers{Devices: []int{r.Device}, Frame: frame.Of(reading)}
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
func (w *world) History(_ context.Context, device int, _ time.Duration, request host.LogRequest) (host.LogPage, error) {
	var page host.LogPage
	if !w.useLink() {
		return page, os.ErrDeadlineExceeded
	}

	// Each attempt looks once for records from the future.
	if request.Cursor == "" && request.From.After(time.Now()) {
		w.locked(func() { w.logAttempts++ })
	}
	at := clock.Schedule{Interval: w.logEvery[device]}.Ceil(request.From.Add(-w.logAhead))
	if request.Cursor != "" {
		var err error
		at, err = time.Parse(time.RFC3339, request.Cursor)
		if err != nil {
			return page, err
		}
	}

	holds := func(at time.Time) bool { return at.Add(w.logAhead).Before(request.To) && !at.After(time.Now()) }
	for ; len(page.Records) < request.Limit && holds(at); at = at.Add(w.logEvery[device]) {
		stamp := at.Add(w.logAhead)
		page.Records = append(page.Records, &sdk.Reading{
			Slot:       stamp,
			DeviceTime: stamp,
			Values:     []sdk.Value{w.valueAt(at)},
		})
		w.locked(func() { w.fetched = append(w.fetched, time.Now()) })
	}

	page.Cursor = at.Format(time.RFC3339)
	page.Done = !holds(at)
	return page, nil
}

// engine returns an engine whose devices are the world's.
func (w *world) engine() *engine.Engine {
	w.answers = make(chan *host.Answers, len(w.sources))
	settings := config.Agent{
		DataDir:   w.dir,
		Retention: 1e6 * time.Hour,
		MaxDisk:   1 << 30,
		Timezone:  time.UTC,
		Backfill:  w.settings,
	}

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

// collect starts an agent, calls body while it runs, and stops it.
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

// runOffline calls body as a command runs while no agent is running.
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

// always is the query for every record.
var always = store.Query{From: time.Unix(-1e6, 0), To: time.Unix(1<<32, 0), Source: func(*sdk.Source) bool { return true }}

// records returns all readings and outages, as a query gives them.
func (w *world) records() (records []sdk.Record) {
	reader := w.reader()
	defer reader.Close()
	must(w.t, reader.Readings.Query(always, func(record sdk.Record) error {
		records = append(records, record)
		return nil
	}))
	return records
}

// gaps returns the gaps of all time, with their outlooks.
func (w *world) gaps() (report gaps.Report) {
	reader := w.reader()
	defer reader.Close()
	progress := &backfill.Progress{Window: w.settings.Window, MaxAttempts: w.settings.MaxAttempts}
	attempts := w.reader()
	defer attempts.Close()
	must(w.t, progress.Load(attempts))
	must(w.t, reader.Readings.Ledger(func(l *ledger.Ledger) (err error) {
		query := completeness.Query{From: always.From, To: always.To, Now: w.clock.Now()}
		report, err = gaps.Compute(l, nil, gaps.Query{Query: gaps.WithOutlooks(query, progress)})
		return err
	}))
	return report
}

// cutFor cuts the link to the devices, and restores it after d.
func (w *world) cutFor(d time.Duration) {
	w.locked(func() { w.cut = true })
	time.Sleep(d)
	w.locked(func() { w.cut = false })
}

// outlooks describes each of a device's gaps by its slots, quality and outlook.
func outlooks(d gaps.Device) (all []string) {
	for _, g := range d.Gaps {
		all = append(all, fmt.Sprint(g.Slots, " ", g.Quality, " ", g.Outlook))
	}
	return all
}
