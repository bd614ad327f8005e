package engine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/commit"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/credentials"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// service is the running agent, and answers the API.
type service struct {
	*Engine
	ctx         context.Context // ends at the stop
	writers     sync.WaitGroup  // all that may still store something
	poller      *poll.Poller
	pipe        *commit.Queue[sdk.Record]
	chain       check.Chain
	store       *store.Store
	reviser     *revise.Reviser
	recentFills backfill.RecentFills
	summaries   *summary.Writer
	alerts      *alert.Monitor
	streams     chan []stream.Wiring
	started     time.Time
	share       *share        // nil unless it is a running member of a fleet
	peers       *fleet.Client // nil without a fleet

	credentials *credentials.Keeper

	correcting sync.Mutex // held from a correction's check until it is stored

	changing      sync.Mutex // held for a reload
	generation    atomic.Pointer[generation]
	reloadFailure atomic.Pointer[string]
}

// generation is a pipeline at work.
type generation struct {
	*Pipeline
	deliveries  map[string]*delivery
	backfill    *backfill.Backfill
	stopErrands func()
}

func (e *Engine) service(st *store.Store) *service {
	s := &service{Engine: e, store: st, streams: make(chan []stream.Wiring, 1), started: e.clock.Now()}
	s.credentials = credentials.New(e.First.Config.Agent.DataDir, e.log)
	s.generation.Store(&generation{Pipeline: e.First, deliveries: map[string]*delivery{}})
	s.chain.Change(e.First.Steps, time.Time{})
	if c := e.First.Config; c.Fleet != nil {
		s.peers = fleet.Outside(c.Fleet, c.Agent)
	}
	return s
}

func (s *service) current() *generation { return s.generation.Load() }

func (s *service) vitals() api.Vitals {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	vitals := api.Vitals{
		Console:       s.console,
		ReloadFailure: *cmp.Or(s.reloadFailure.Load(), new(string)),
		ClockDoubt:    s.clockGuard.Suspicion(),
		Goroutines:    runtime.NumGoroutine(),
		HeapBytes:     live[0].Value.Uint64(),
	}
	if s.console != "" {
		s.describeAccess(&vitals)
	}
	return vitals
}

// pollerStatus does without the poller while that waits for a store that cannot be written, so that the status can say so.
func (s *service) pollerStatus(ctx context.Context) (poll.Status, error) {
	if failure, _ := s.store.Room(); failure == "" {
		return s.poller.Status(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	status, _ := s.poller.Status(ctx)
	return status, nil
}

func (s *service) Status(ctx context.Context) (api.Status, error) {
	roll, err := s.pollerStatus(ctx)
	status := api.Status{
		PID:         os.Getpid(),
		Started:     s.started.UTC(),
		Concurrency: roll.Concurrency,
		Plugins:     s.host.Status(),
		Failures:    map[string]string{},
		Vitals:      s.vitals(),
	}
	status.Alerts = s.alerts.Firing()
	status.Backfills = s.recentFills.List()
	if s.share != nil {
		status.Roster = new(s.peers.Roster())
		status.Lapses = s.share.lapses()
	}
	for _, source := range roll.Demoted {
		status.Demoted = append(status.Demoted, api.Device{Input: source.Input, Device: source.Device})
	}
	for _, in := range s.current().Streams {
		own := in.Status()
		for _, a := range in.Analyzers {
			own.Processors = append(own.Processors, a.Name)
		}
		status.Streams = append(status.Streams, own)
	}
	for name, d := range s.current().deliveries {
		status.Failures[name] = d.Failure()
	}
	return status, err
}

func (s *service) Read(ctx context.Context, q api.ReadRequest, _ api.Tell) (api.ReadResult, error) {
	if s.peers != nil {
		return s.readFleet(ctx, q)
	}
	return s.read(ctx, q, func(*Device) bool { return true })
}

func (s *service) read(ctx context.Context, q api.ReadRequest, own func(*Device) bool) (api.ReadResult, error) {
	var chosen []int
	var lead time.Duration
	selects := q.Matcher()
	for _, d := range s.current().Devices {
		if !selects(d.Source) || !own(d) {
			continue
		}
		chosen = append(chosen, d.ID)
		if d.Described.Lead > 0 {
			s.prepare(ctx, d)
			lead = max(lead, d.Described.Lead)
		}
	}
	s.wait(ctx, s.clock.Now().Add(lead))
	answers, err := s.poller.Read(ctx, chosen, q.Trace)
	var readings []*sdk.Reading
	var records []sdk.Record
	var trace strings.Builder
	for _, a := range answers {
		readings = append(readings, a.Reading)
		records = append(records, a.Reading)
		for line := range strings.Lines(a.Trace) {
			fmt.Fprintf(&trace, "%s  %s\n", a.Reading.Source.Device, strings.TrimSuffix(line, "\n"))
		}
	}
	s.chain.Check(records, false)
	result := api.NewReadResult(readings)
	result.Trace = trace.String()
	return result, err
}

func (s *service) Tool(ctx context.Context, q api.ToolRequest, tell api.Tell) (bool, error) {
	plugin := s.current().inputs[q.Input]
	if plugin == nil {
		return false, nil
	}
	return true, RunTool(ctx, plugin, q, tell, Guard(s.via, s.poller.Borrow))
}

// RunTool runs an input's own command. Mistakes in its flags are a wrong call.
func RunTool(ctx context.Context, in *host.Input, q api.ToolRequest, stdout io.Writer, borrow host.Borrow) error {
	mistakes, err := in.RunTool(ctx, &wire.ToolInput{Name: q.Tool, Settings: q.Settings, Json: q.JSON}, stdout, borrow)
	var lines []string
	for _, m := range mistakes {
		flag, _, _ := strings.Cut(m.Path, "[")
		lines = append(lines, fmt.Sprintf("--%s: %s", strings.ReplaceAll(flag, "_", "-"), m.Message))
	}
	if len(lines) > 0 {
		return api.WrongCall(strings.Join(lines, "\n"))
	}
	return err
}

func (s *service) Command(ctx context.Context, c api.StreamCommand, _ api.Tell) (api.StreamAnswer, error) {
	var names []string
	streams := s.current().Streams
	for _, in := range streams {
		names = append(names, in.Name)
		if in.Name == c.Input || c.Input == "" && len(streams) == 1 {
			run, err := in.Command(ctx, c.Start)
			return api.StreamAnswer{Input: in.Name, Run: run}, err
		}
	}
	if len(names) == 0 {
		return api.StreamAnswer{}, api.WrongCall("the running pipeline has no stream input")
	}
	return api.StreamAnswer{}, api.WrongCall("name a stream with --input: " + strings.Join(names, ", "))
}
