package check

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
)

// slowestWindow is how long the time of a step counts: for at least this, and at most twice this.
const slowestWindow = 5 * time.Second

// Slowest names the processor that has taken the most time in the last few seconds, with a call that is under way.
// It reports false if none has been called. It does not wait for a check.
func (c *Chain) Slowest() (name string, ok bool) { return c.times.slowest() }

// Late names the processors that have failed to answer in time in the last few seconds. It does not wait for a check.
func (c *Chain) Late() []string { return c.times.late() }

// stepTimes adds up how long each processor takes. The zero value is ready.
type stepTimes struct {
	mu sync.Mutex
	// current has the times since windowStart by name, and previous those of the window before.
	current, previous map[string]time.Duration
	windowStart       time.Time
	running           string // "" between steps
	runningSince      time.Time
	// lateAt is when each processor was last too slow to answer.
	lateAt map[string]time.Time
}

func (t *stepTimes) begin(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = name
	t.runningSince = time.Now()
}

func (t *stepTimes) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance()
	t.current[t.running] += time.Since(t.runningSince)
	t.running = ""
}

// advance begins a new window if it is time. The caller holds mu.
func (t *stepTimes) advance() {
	age := time.Since(t.windowStart)
	if age < slowestWindow {
		return
	}
	t.previous = t.current
	if age >= 2*slowestWindow {
		t.previous = nil
	}
	t.current = map[string]time.Duration{}
	t.windowStart = time.Now()
}

func (t *stepTimes) slowest() (name string, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance()

	totals := map[string]time.Duration{}
	if t.running != "" {
		totals[t.running] = time.Since(t.runningSince)
	}
	for _, window := range []map[string]time.Duration{t.previous, t.current} {
		for step, spent := range window {
			totals[step] += spent
		}
	}
	for step, total := range totals {
		if name == "" || total > totals[name] {
			name = step
		}
	}
	return name, name != ""
}

// noteFailure is told of a call that has failed. A processor that is down is not late.
func (t *stepTimes) noteFailure(name string, err error) {
	if !errors.Is(err, host.ErrCheckLate) && !errors.Is(err, context.DeadlineExceeded) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lateAt == nil {
		t.lateAt = map[string]time.Time{}
	}
	t.lateAt[name] = time.Now()
}

func (t *stepTimes) late() []string {
	t.mu.Lock()
	defer t.mu.Unlock()

	var names []string
	for name, at := range t.lateAt {
		if time.Since(at) < 2*slowestWindow {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
