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
	maxRestartDelay = 30 * time.Second
	// A plugin is in a crash loop after crashLoopFailures failures, until it has run for steadyUptime.
	crashLoopFailures = 5
	steadyUptime      = time.Minute
	// restartWaitTimeout is how long a reload waits for a plugin that is down.
	restartWaitTimeout  = 5 * time.Second
	restartWaitInterval = 50 * time.Millisecond
)

var errLeftPipeline = errors.New("it has left the pipeline")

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
	// restore configures a new process as the last one was.
	restore func(*process) error
	cancel  context.CancelFunc
	stopped chan struct{}

	// configMu guards what restore reads. A restart holds it until the new process is
	// current, so that no change of configuration can miss that process. It is taken before mu.
	configMu sync.Mutex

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
		return nil, s.process.downError()
	}
	return s.process, nil
}

func (s *supervisor) description() *wire.Description {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process.description
}

// configure calls change with the current process, while no other can be restored.
// If the plugin is down, it waits a while for the restart.
func (s *supervisor) configure(change func(*process) error) error {
	deadline := time.Now().Add(restartWaitTimeout)
	for {
		running, err := s.configureIfRunning(change)
		if running || time.Now().After(deadline) {
			return err
		}
		time.Sleep(restartWaitInterval)
	}
}

func (s *supervisor) configureIfRunning(change func(*process) error) (running bool, err error) {
	s.configMu.Lock()
	defer s.configMu.Unlock()
	p, err := s.current()
	if err != nil {
		return false, err
	}
	return true, change(p)
}

// remove takes instances out of the process. It calls forget to take them out of what restore reads.
func (s *supervisor) remove(ids []uint32, forget func()) {
	s.configMu.Lock()
	forget()
	p, err := s.current()
	s.configMu.Unlock()
	if err != nil {
		return
	}
	_ = p.remove(ids) // A plugin that cannot remove them keeps them unused.
}

func (s *supervisor) currentStatus() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status
	status.CrashLoop = s.failures >= crashLoopFailures
	if s.process.ctx.Err() == nil {
		status.Running = true
		status.PID = s.process.pid
	}
	return status
}

// run replaces the process whenever it ends, until ctx does.
func (s *supervisor) run(ctx context.Context) {
	defer close(s.stopped)
	delay := backoff.Backoff{Max: maxRestartDelay}
	p := s.process
	for {
		wasSteady := s.waitForExit(ctx, p)
		if ctx.Err() != nil {
			return
		}
		if wasSteady {
			delay.Reset()
		}
		s.recordFailure(context.Cause(p.ctx))

		p = s.restartWithBackoff(ctx, &delay)
		if p == nil {
			return
		}
	}
}

// waitForExit kills the process if ctx ends first. It reports whether the process ran for steadyUptime.
func (s *supervisor) waitForExit(ctx context.Context, p *process) bool {
	steady := time.AfterFunc(steadyUptime, s.recordSteady)
	cancelKill := context.AfterFunc(ctx, func() { p.kill(errLeftPipeline) })
	defer cancelKill()
	<-p.reaped
	return !steady.Stop()
}

// restartWithBackoff tries until a new process runs. It returns nil if ctx ends first.
func (s *supervisor) restartWithBackoff(ctx context.Context, delay *backoff.Backoff) *process {
	for delay.Wait(ctx) {
		p, err := s.restart()
		if err == nil {
			return p
		}
		s.recordFailure(err)
	}
	return nil
}

func (s *supervisor) restart() (*process, error) {
	p, err := s.launch()
	if err != nil {
		return nil, err
	}

	s.configMu.Lock()
	defer s.configMu.Unlock()
	if err := s.restore(p); err != nil {
		cause := errors.New(p.redactor.cleanReason(err.Error()))
		p.kill(cause)
		return nil, cause
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.process = p
	s.status.Restarts++
	if s.failures < crashLoopFailures {
		s.log.Info("plugin restarted", "restarts", s.status.Restarts)
	}
	return p, nil
}

// recordFailure logs a crash loop once, and after that only a new reason.
func (s *supervisor) recordFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures++
	switch {
	case s.failures == crashLoopFailures:
		s.log.Error("plugin is in a crash loop; it is started again with growing pauses", "reason", err)
	case s.failures < crashLoopFailures || err.Error() != s.status.LastError:
		s.log.Error("plugin is down", "reason", err)
	}
	s.status.LastError = err.Error()
}

func (s *supervisor) recordSteady() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failures >= crashLoopFailures {
		s.log.Info("plugin is steady again", "restarts", s.status.Restarts)
	}
	s.failures = 0
}
