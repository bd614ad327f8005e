package host

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/backoff"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

const (
	longestRestart = 30 * time.Second
	// A plugin is in a crash loop after so many failures, until it has lived for steadyAfter.
	loopAfter   = 5
	steadyAfter = time.Minute
	// returnPatience is how long a reload waits for a plugin that is down.
	returnPatience = 5 * time.Second
)

var errDismissed = errors.New("it has left the pipeline")

// Status is the state of one plugin process.
type Status struct {
	Kind      string `json:"kind"`
	Type      string `json:"type"`
	Instance  string `json:"instance,omitempty"` // an output's name
	Running   bool   `json:"running"`
	PID       int    `json:"pid,omitempty"`
	Restarts  int    `json:"restarts"`
	CrashLoop bool   `json:"crash_loop"`
	// LastError is why it last ended or could not start.
	LastError string `json:"last_error,omitempty"`
}

// supervisor keeps one plugin running.
type supervisor struct {
	log    *slog.Logger
	launch func() (*process, error)
	// restore tells a new process all that the last one had been told.
	restore func(*process) error
	stop    context.CancelFunc
	stopped chan struct{}

	// telling guards what restore reads, and is held until the new process is current.
	telling sync.Mutex

	mu       sync.Mutex
	process  *process
	status   Status
	failures int // since it was last steady
}

// current returns the process, or why there is none.
func (s *supervisor) current() (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process.ctx.Err() != nil {
		return nil, down(context.Cause(s.process.ctx))
	}
	return s.process, nil
}

func (s *supervisor) description() *wire.Description {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process.description
}

// tell calls f with the process, while no other can be restored.
func (s *supervisor) tell(f func(*process) error) error {
	for deadline := time.Now().Add(returnPatience); ; time.Sleep(50 * time.Millisecond) {
		s.telling.Lock()
		p, err := s.current()
		if err == nil {
			defer s.telling.Unlock()
			return f(p)
		}
		s.telling.Unlock()
		if time.Now().After(deadline) {
			return err
		}
	}
}

// remove takes instances from the process, and through forget from what restore tells.
func (s *supervisor) remove(ids []uint32, forget func()) {
	s.telling.Lock()
	forget()
	p, err := s.current()
	s.telling.Unlock()
	if err == nil {
		// One that cannot remove them keeps them unused.
		_, _ = call(p.ctx, p, frozenAfter, wire.NewPluginClient(p.conn).Remove, &wire.Removal{Ids: ids})
	}
}

func (s *supervisor) state() Status {
	p, err := s.current()
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status
	status.CrashLoop = s.failures >= loopAfter
	if err == nil {
		status.Running = true
		status.PID = p.pid
	}
	return status
}

func (s *supervisor) run(ctx context.Context) {
	defer close(s.stopped)
	delay := backoff.Backoff{Max: longestRestart}
	for p := s.process; ; {
		steady := time.AfterFunc(steadyAfter, s.steady)
		unwatch := context.AfterFunc(ctx, func() { p.kill(errDismissed) })
		<-p.gone
		if !steady.Stop() {
			delay.Reset()
		}
		if !unwatch() || ctx.Err() != nil {
			return
		}
		s.failed(context.Cause(p.ctx))
		for p = nil; p == nil; p = s.restart() {
			if !delay.Wait(ctx) {
				return
			}
		}
	}
}

func (s *supervisor) restart() *process {
	p, err := s.launch()
	s.telling.Lock()
	defer s.telling.Unlock()
	if err == nil {
		if err = s.restore(p); err != nil {
			err = errors.New(p.clip(err.Error()))
			p.kill(err)
		}
	}
	if err != nil {
		s.failed(err)
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.process = p
	s.status.Restarts++
	if s.failures < loopAfter {
		s.log.Info("plugin restarted", "restarts", s.status.Restarts)
	}
	return p
}

// failed logs a loop once, and then only a new reason.
func (s *supervisor) failed(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures++
	switch {
	case s.failures == loopAfter:
		s.log.Error("plugin is in a crash loop; it is started again with growing pauses", "reason", err)
	case s.failures < loopAfter || err.Error() != s.status.LastError:
		s.log.Error("plugin is down", "reason", err)
	}
	s.status.LastError = err.Error()
}

func (s *supervisor) steady() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failures >= loopAfter {
		s.log.Info("plugin is steady again", "restarts", s.status.Restarts)
	}
	s.failures = 0
}
