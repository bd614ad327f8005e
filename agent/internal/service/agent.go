package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/engine/plan"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/history"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/socket"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// healthTimeout is how long a health check waits for the poller to answer.
	healthTimeout = 5 * time.Second
	// blockedPollerTimeout is how long a status waits for a poller that may be held up.
	blockedPollerTimeout = time.Second
)

// The handlers about the running agent itself.
var (
	// LiveStatus returns what only a running agent knows. [Status] adds what the store knows.
	LiveStatus = NewHandler(Spec{Name: socket.StatusHandler, Scope: Owner, Needs: NeedsAgent}, liveStatus)
	// Health fails if the agent needs a restart. A dead device or database does not count, since no restart cures it.
	Health = NewHandler(Spec{Name: "health", Scope: Owner | Anyone, Needs: NeedsAgent}, health)
	// Sources returns every device of the running pipeline, whichever agent polls it.
	Sources = NewHandler(Spec{Name: "sources", Scope: Owner, Needs: NeedsAgent}, sources)
	// Reload reads the pipeline again and, if it is valid, changes over to it.
	Reload = NewHandler(Spec{Name: "reload", Scope: Owner, Needs: NeedsAgent}, reload)
	// Relay passes a command's call on to a peer.
	Relay = NewHandler(Spec{Name: "relay", Scope: Owner, Needs: NeedsAgent}, relay)
)

func liveStatus(ctx context.Context, s *Service, _ struct{}, _ api.Progress) (api.Status, error) {
	poller, err := pollerStatus(ctx, s.agent)
	running := s.pipeline()
	status := api.Status{
		PID:         os.Getpid(),
		Started:     s.agent.Started.UTC(),
		Concurrency: poller.Concurrency,
		Devices:     len(running.Devices),
		Plugins:     s.agent.Host.Status(),
		Failures:    map[string]string{},
		Vitals:      vitals(s),
		Alerts:      s.agent.Alerts.Firing(),
		Backfills:   s.agent.RecentFills.List(),
	}
	for _, slow := range s.agent.SlowStages(poller) {
		stage := api.SlowStage{Stage: string(slow.Stage), Name: slow.Name, Plugin: slow.Plugin, Reason: slow.Reason}
		status.SlowStages = append(status.SlowStages, stage)
	}
	if s.daemon != nil {
		status.Lapses = s.daemon.Owner.Lapses()
		status.Roster = s.site.Peers.Roster()
	}
	if keeper := s.agent.Keeper(); keeper != nil {
		status.History = new(keeper.State(history.StateRequest{}))
	}

	for _, source := range poller.Demoted {
		status.Demoted = append(status.Demoted, api.DeviceOf(source))
	}
	for _, in := range running.Streams {
		streamStatus := in.Status()
		for _, analyzer := range in.Analyzers {
			streamStatus.Processors = append(streamStatus.Processors, analyzer.Name)
		}
		status.Streams = append(status.Streams, streamStatus)
	}
	for name, delivery := range s.agent.Outputs.Deliveries() {
		status.Failures[name] = delivery.Failure()
	}
	return status, err
}

// pollerStatus returns the poller's status. If the poller is held up by a full queue, it returns an empty status, which
// lets the caller still report the cause.
func pollerStatus(ctx context.Context, agent *engine.Agent) (poll.Status, error) {
	for {
		brief, cancel := context.WithTimeout(ctx, blockedPollerTimeout)
		status, err := agent.Devices.Status(brief)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return status, err
		}
		if agent.Devices.IsHeldUp() {
			return poll.Status{}, nil
		}
	}
}

func vitals(s *Service) api.Vitals {
	liveHeap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(liveHeap)
	vitals := api.Vitals{
		ClockDoubt: s.agent.ClockGuard.Suspicion(),
		Goroutines: runtime.NumGoroutine(),
		HeapBytes:  liveHeap[0].Value.Uint64(),
	}
	if s.daemon != nil {
		vitals.ReloadFailure = s.daemon.ReloadFailure()
		vitals.StaleLists = s.pipeline().StaleLists
		describeAccess(s, &vitals)
		addForecast(s.agent.Store, &vitals)
	}
	return vitals
}

// addForecast adds nothing while the store fails, so that it cannot keep the status from saying so.
func addForecast(st *store.Store, vitals *api.Vitals) {
	if failure, _ := st.DiskState(); failure != "" {
		return
	}
	if forecasts, err := st.Forecast(); err == nil {
		vitals.OutageSeconds = forecasts.Readings.Seconds()
		vitals.StreamOutageSeconds = forecasts.Streams.Seconds()
	}
}

// describeAccess adds to the vitals how clients reach the console. It creates the token file and the certificate if
// they do not exist yet.
func describeAccess(s *Service, vitals *api.Vitals) {
	vitals.Console = s.daemon.ConsoleURL
	if vitals.Console == "" {
		return
	}
	settings := s.Settings()
	keeper := s.agent.Credentials
	if settings.Access.Token == "" {
		keeper.Token()
		vitals.TokenFile = keeper.TokenFile()
	}
	if !settings.Access.TLS {
		return
	}

	if settings.Access.Certificate == nil {
		vitals.AuthorityFile = keeper.AuthorityFile()
	}
	certificate, err := keeper.Certificate(settings, nil)
	if err != nil {
		s.agent.Log.Error("the console cannot be reached", "error", err)
		return
	}
	vitals.Fingerprint = peer.Fingerprint(certificate.Certificate[0])
}

// Healthy is the result of [Health].
type Healthy struct {
	OK bool `json:"ok"`
}

// health returns errors without details, since anyone may read them.
func health(ctx context.Context, s *Service, _ struct{}, _ api.Progress) (Healthy, error) {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	if s.agent.Store.Health().Failure != "" {
		return Healthy{}, errors.New("the store cannot be written")
	}
	if _, err := s.agent.Devices.Status(ctx); err != nil {
		return Healthy{}, errors.New("the poller does not answer")
	}
	return Healthy{OK: true}, nil
}

func sources(_ context.Context, s *Service, _ struct{}, _ api.Progress) ([]*sdk.Source, error) {
	return s.pipeline().Sources(), nil
}

// Reloaded says what a reload changed. If it has mistakes, nothing changed.
type Reloaded struct {
	Mistakes config.Mistakes `json:"mistakes,omitempty"`
	plan.Summary
}

func reload(_ context.Context, s *Service, _ struct{}, _ api.Progress) (Reloaded, error) {
	if s.daemon == nil {
		return Reloaded{}, api.ErrNotRunning
	}
	summary, err := s.daemon.Reload()
	if mistakes, ok := errors.AsType[config.Mistakes](err); ok {
		return Reloaded{Mistakes: mistakes}, nil
	}
	if err != nil {
		return Reloaded{}, fmt.Errorf("nothing has changed, and the running pipeline goes on: %w", err)
	}
	return Reloaded{Summary: summary}, nil
}

func relay(ctx context.Context, s *Service, call peer.Call, _ api.Progress) (json.RawMessage, error) {
	return s.site.Peers.Call(ctx, call)
}
