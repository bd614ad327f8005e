// Package service holds the agent's use cases.
package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Service answers for a running agent, or for one that stands in for it during a command.
type Service struct {
	agent *engine.Agent
	// daemon is nil during a command.
	daemon *engine.Daemon

	correcting sync.Mutex    // held from a correction's check until it is stored
	looking    chan struct{} // has a place for each peer whose question it is answering
}

// New returns the service of a running agent.
func New(daemon *engine.Daemon) *Service {
	s := &Service{agent: daemon.Agent, daemon: daemon, looking: make(chan struct{}, 3)}
	s.describeAccess(&api.Vitals{}) // so that the files are there before a client looks for them
	return s
}

// NewOffline returns the service of an agent that runs for one command.
func NewOffline(agent *engine.Agent) *Service {
	return &Service{agent: agent}
}

// Local looks at this agent's own store.
func (s *Service) Local() view.Local {
	return view.Local{
		Settings: func() config.Agent { return s.agent.Pipeline().Config.Agent },
		Billing:  func() (config.Billing, error) { return s.agent.Pipeline().Config.Billing, nil },
		Present:  func(context.Context) ([]*sdk.Source, error) { return s.agent.Pipeline().Sources(), nil },
		Live:     s.Status,
		Store:    s.agent.Store,
		MostRows: 200_000,
	}
}

// Tail returns nil if there is no such stream.
func (s *Service) Tail(input string) *stream.Tail {
	for _, in := range s.agent.Pipeline().Streams {
		if in.Name == input {
			return &in.Tail
		}
	}
	return nil
}

// Sources returns every device of the running pipeline, whoever polls it.
func (s *Service) Sources(context.Context, struct{}, api.Tell) ([]*sdk.Source, error) {
	return s.agent.Pipeline().Sources(), nil
}

// Reload reads the pipeline again and, if it is valid, changes over to it.
func (s *Service) Reload(context.Context, struct{}, api.Tell) (api.Reloaded, error) {
	if s.daemon == nil {
		return api.Reloaded{}, api.ErrNotRunning
	}
	summary, err := s.daemon.Reload()
	if mistakes, ok := errors.AsType[config.Mistakes](err); ok {
		return api.Reloaded{Mistakes: mistakes}, nil
	}
	return api.Reloaded{Summary: summary}, err
}

// Relay puts a command's call to another member.
func (s *Service) Relay(ctx context.Context, c peer.Call, _ api.Tell) (json.RawMessage, error) {
	return s.agent.Devices.Links.Peers().Call(ctx, c)
}

func (s *Service) vitals() api.Vitals {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	vitals := api.Vitals{
		ClockDoubt: s.agent.ClockGuard.Suspicion(),
		Goroutines: runtime.NumGoroutine(),
		HeapBytes:  live[0].Value.Uint64(),
	}
	if s.daemon != nil {
		vitals.Console = s.daemon.ConsoleURL
		vitals.ReloadFailure = s.daemon.ReloadFailure()
	}
	if vitals.Console != "" {
		s.describeAccess(&vitals)
	}
	return vitals
}

// describeAccess adds to the vitals how clients get in, and makes the files that it names.
func (s *Service) describeAccess(v *api.Vitals) {
	if s.daemon.ConsoleURL == "" {
		return
	}
	settings := s.agent.Pipeline().Config.Agent
	keeper := s.agent.Credentials
	if settings.Access.Token == "" {
		keeper.Token()
		v.TokenFile = keeper.TokenFile()
	}
	if !settings.Access.TLS {
		return
	}
	if pair, err := keeper.Certificate(settings, nil); err != nil {
		s.agent.Log.Error("the console cannot be reached", "error", err)
	} else {
		v.Fingerprint = peer.Fingerprint(pair.Certificate[0])
	}
	if settings.Access.Certificate == nil {
		v.AuthorityFile = keeper.AuthorityFile()
	}
}

// pollerStatus does without the poller while that waits for a store that cannot be written, so that the status can say so.
func (s *Service) pollerStatus(ctx context.Context) (poll.Status, error) {
	if failure, _ := s.agent.Store.Room(); failure == "" {
		return s.agent.Devices.Status(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	status, _ := s.agent.Devices.Status(ctx)
	return status, nil
}

// Status returns what only a running agent knows.
func (s *Service) Status(ctx context.Context) (api.Status, error) {
	roll, err := s.pollerStatus(ctx)
	status := api.Status{
		PID:         os.Getpid(),
		Started:     s.agent.Started.UTC(),
		Concurrency: roll.Concurrency,
		Plugins:     s.agent.Host.Status(),
		Failures:    map[string]string{},
		Vitals:      s.vitals(),
		Alerts:      s.agent.Alerts.Firing(),
		Backfills:   s.agent.RecentFills.List(),
	}
	if s.daemon != nil {
		status.Lapses = s.daemon.Owner.Lapses()
		if roster := s.daemon.Owner.Peers().Roster(); roster.Self != "" {
			status.Roster = &roster
		}
	}
	for _, source := range roll.Demoted {
		status.Demoted = append(status.Demoted, api.Device{Input: source.Input, Device: source.Device})
	}
	for _, in := range s.agent.Pipeline().Streams {
		own := in.Status()
		for _, a := range in.Analyzers {
			own.Processors = append(own.Processors, a.Name)
		}
		status.Streams = append(status.Streams, own)
	}
	for name, d := range s.agent.Outputs.Deliveries() {
		status.Failures[name] = d.Failure()
	}
	return status, err
}

// Tool runs an input's own command. It reports false if the pipeline has no input of that type.
func (s *Service) Tool(ctx context.Context, q api.ToolRequest, tell api.Tell) (bool, error) {
	plugin := s.agent.Pipeline().Inputs[q.Input]
	if plugin == nil {
		return false, nil
	}
	devices := s.agent.Devices
	return true, RunTool(ctx, plugin, q, tell, Guard(devices.Links, devices.Borrow))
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

// Guard keeps a tool from the links that another agent holds.
func Guard(links ownership.Links, borrow host.Borrow) host.Borrow {
	return func(ctx context.Context, link string, want time.Duration, use func(time.Duration) error) error {
		return borrow(ctx, link, want, func(timeout time.Duration) error {
			member, err := links.Holder(link)
			if err != nil {
				return api.WrongCall(fmt.Sprintf("%s: %v", link, err))
			}
			if member != "" {
				return api.WrongCall(fmt.Sprintf("the member %s has %s open; run the command there", member, link))
			}
			return use(timeout)
		})
	}
}

// Command starts or stops a stream's run.
func (s *Service) Command(ctx context.Context, c api.StreamCommand, _ api.Tell) (api.StreamAnswer, error) {
	var names []string
	streams := s.agent.Pipeline().Streams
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
