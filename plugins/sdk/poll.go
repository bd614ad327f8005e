package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

const (
	// readGrace is how long past its deadline a Read may run before the SDK reports a timeout for it.
	readGrace = 100 * time.Millisecond
	// stuckTimeout is how long a Read may hold its link past its deadline before
	// the process exits, which is the only way to be rid of it.
	stuckTimeout = time.Minute
	// maxIdleWorkers keeps a moment with thousands of polls in flight from holding their stacks for good.
	maxIdleWorkers = 512
)

// poll is one request for a reading.
type poll struct {
	*pollGroup
	device   *device
	traced   bool
	answered bool // guarded by the answer queue's lock
}

// pollGroup is the polls that came together with one timeout. They share a context and
// a timer, which would otherwise cost as much as a read from a socket.
type pollGroup struct {
	ctx     context.Context
	cancel  context.CancelFunc
	timeout time.Duration
	polls   []poll
	// The answer queue's lock guards the rest.
	overdueTimer *time.Timer
	unanswered   int
	running      int
}

type traceKey struct{}

// Trace returns where to describe the frames of this Read, a line for each, for
// `rollcall read --trace`. It returns nil when nobody is asking.
func Trace(ctx context.Context) io.Writer {
	w, _ := ctx.Value(traceKey{}).(io.Writer)
	return w
}

// Poll hands each request to an idle worker, or to a new one. Workers are kept
// because a fresh goroutine has to grow its stack again for every poll.
func (s *inputServer) Poll(stream grpc.BidiStreamingServer[wire.Polls, wire.Answers]) error {
	ctx, cancel := context.WithCancel(stream.Context())
	queue := newAnswerQueue()
	polls := make(chan *poll)
	var idle atomic.Int32
	var running sync.WaitGroup
	defer running.Wait()
	defer close(polls)
	defer cancel()
	running.Go(func() { queue.send(ctx, stream) })
	for {
		m, err := stream.Recv()
		if err != nil {
			return err
		}
		if len(m.Timeouts) != len(m.Devices) {
			return wire.ErrMalformed
		}
		for len(m.Devices) > 0 {
			g, err := s.takeGroup(m, queue)
			if err != nil {
				return err
			}
			for i := range g.polls {
				p := &g.polls[i]
				select {
				case polls <- p:
				default:
					running.Go(func() { runWorker(p, polls, queue, &idle) })
				}
			}
		}
	}
}

// runWorker runs its first poll, and then those that it is handed. It ends when the channel is closed, or when
// enough other workers are idle.
func runWorker(first *poll, more <-chan *poll, queue *answerQueue, idle *atomic.Int32) {
	for p := first; p != nil; {
		p.run(queue)
		p = nil
		if idle.Add(1) <= maxIdleWorkers {
			p = <-more
		}
		idle.Add(-1)
	}
}

// takeGroup removes from a message the leading polls that have the same timeout, and starts their deadline.
func (s *inputServer) takeGroup(m *wire.Polls, queue *answerQueue) (*pollGroup, error) {
	n := 1
	for n < len(m.Devices) && m.Timeouts[n] == m.Timeouts[0] {
		n++
	}
	g := &pollGroup{timeout: time.Duration(m.Timeouts[0]), polls: make([]poll, n), unanswered: n, running: n}
	for i, id := range m.Devices[:n] {
		g.polls[i] = poll{pollGroup: g, device: s.device(id), traced: slices.Contains(m.Traced, id)}
		if g.polls[i].device == nil {
			return nil, fmt.Errorf("device %d is not configured", id)
		}
	}
	m.Devices = m.Devices[n:]
	m.Timeouts = m.Timeouts[n:]
	g.ctx, g.cancel = context.WithTimeout(context.Background(), g.timeout)
	queue.mu.Lock()
	defer queue.mu.Unlock()
	g.overdueTimer = time.AfterFunc(g.timeout+readGrace, func() { g.answerOverdue(queue) })
	return g, nil
}

// answerOverdue reports a timeout for each Read that is ignoring its deadline.
func (g *pollGroup) answerOverdue(queue *answerQueue) {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	for i := range g.polls {
		if p := &g.polls[i]; !p.answered {
			queue.add(p, p.device.failed(p.timedOut()), "")
		}
	}
	if g.running > 0 {
		g.overdueTimer = time.AfterFunc(stuckTimeout, exitStuck)
	}
}

func (p *poll) run(queue *answerQueue) {
	ctx := p.ctx
	var trace *strings.Builder
	if p.traced {
		trace = &strings.Builder{}
		ctx = context.WithValue(ctx, traceKey{}, trace)
	}
	reading := p.device.newReading()
	defer p.device.freeReading(reading)
	p.read(ctx, reading)
	var frames string
	if p.traced {
		frames = trace.String()
	}

	queue.mu.Lock()
	defer queue.mu.Unlock()
	if !p.answered {
		queue.add(p, reading, frames)
	}
	p.running--
	if p.running == 0 {
		p.overdueTimer.Stop()
		p.cancel()
	}
}

// read calls the input's Read, and turns a failure into the reading's problems.
func (p *poll) read(ctx context.Context, r *Reading) {
	d := p.device
	err := d.link.hold(func() error { return d.input.Read(ctx, r) })
	if len(r.Values) != d.points {
		err = Errorf(BadConfigurationError, "the plugin gave %d values for %d points", len(r.Values), d.points)
		*r = *d.failed(err)
		return
	}
	if err == nil {
		return
	}
	if isPlainTimeout(ctx, err) {
		err = p.timedOut()
	}
	r.failRemaining(err)
}

// newReading returns a reading with no values. It is new unless the input has allowed its reuse, so that a goroutine
// which outlives its Read cannot change the reading of a later poll.
func (d *device) newReading() *Reading {
	if d.readings != nil {
		if r, ok := d.readings.Get().(*Reading); ok {
			clear(r.Values)
			*r = Reading{Values: r.Values}
			return r
		}
	}
	return &Reading{Values: make([]Value, d.points)}
}

func (d *device) freeReading(r *Reading) {
	if d.readings != nil {
		d.readings.Put(r)
	}
}

// isPlainTimeout reports whether a Read ran out of time, and gave no quality and reason of its own.
func isPlainTimeout(ctx context.Context, err error) bool {
	if _, explained := errors.AsType[qualityError](err); explained {
		return false
	}
	// Closing its connection at the deadline is the usual way to end a read.
	closed := errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrClosed)
	return (closed && ctx.Err() != nil) || QualityOf(err) == BadTimeout
}

func (g *pollGroup) timedOut() error {
	return Errorf(BadTimeout, "no answer in %v", g.timeout.Round(time.Millisecond))
}

func (d *device) failed(err error) *Reading {
	r := &Reading{Values: make([]Value, d.points)}
	r.failRemaining(err)
	return r
}

// failRemaining makes err the problem of each point that has no value and no problem.
func (r *Reading) failRemaining(err error) {
	q := QualityOf(err)
	reason := err.Error()
	if len(r.Problems) == 0 && !slices.ContainsFunc(r.Values, func(v Value) bool { return !v.IsZero() }) {
		r.Problems = []Problem{{Point: AllPoints, Quality: q, Reason: reason}}
		return
	}
	for i, v := range r.Values {
		if v.IsZero() && !slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Point == i }) {
			r.SetProblem(i, q, reason)
		}
	}
}
