package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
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
	// readGrace is how long after its deadline a Read is answered for.
	readGrace = 100 * time.Millisecond
	// stuckLimit is how long a Read may hold its link past its deadline before
	// the process exits, which is the only way to be rid of it.
	stuckLimit = time.Minute
)

// link is held for the length of a Read. The agent never polls a busy link, so
// it is found held only behind a Read that ignores its context.
type link struct {
	held  atomic.Bool
	name  string
	users int // devices and tools; guarded by the server's lock
}

var errLinkHeld = Errorf(BadTimeout, wire.LinkHeld)

func (l *link) hold(f func() error) error {
	if l.held.Swap(true) {
		return errLinkHeld
	}
	defer l.held.Store(false)
	return guard(f)
}

func (l *link) use(ctx context.Context, timeout time.Duration, f func(context.Context) error) error {
	defer time.AfterFunc(timeout+stuckLimit, exitStuck).Stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return l.hold(func() error { return f(ctx) })
}

func exitStuck() { log.Fatalf("a read has ignored its deadline for %v", stuckLimit) }

type poll struct {
	*wave
	device   *device
	reading  Reading
	traced   bool
	answered bool // guarded by the outbox
}

// wave is polls that came together with one timeout. They share a context and
// a timer, which would otherwise cost as much as a read from a socket.
type wave struct {
	ctx     context.Context
	cancel  context.CancelFunc
	timeout time.Duration
	polls   []poll
	// The outbox guards the rest.
	late                *time.Timer
	unanswered, running int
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
	out := newOutbox()
	polls := make(chan *poll)
	var running sync.WaitGroup
	defer running.Wait()
	defer close(polls)
	defer cancel()
	running.Go(func() { out.send(ctx, stream) })
	for {
		m, err := stream.Recv()
		if err != nil {
			return err
		}
		if len(m.Timeouts) != len(m.Devices) {
			return wire.ErrMalformed
		}
		for len(m.Devices) > 0 {
			w, err := s.takeWave(m, out)
			if err != nil {
				return err
			}
			for i := range w.polls {
				select {
				case polls <- &w.polls[i]:
				default:
					running.Go(func() {
						for p := &w.polls[i]; p != nil; p = <-polls {
							p.run(out)
						}
					})
				}
			}
		}
	}
}

// takeWave takes the first polls off a message, and starts their time.
func (s *inputServer) takeWave(m *wire.Polls, out *outbox) (*wave, error) {
	n := 1
	for n < len(m.Devices) && m.Timeouts[n] == m.Timeouts[0] {
		n++
	}
	w := &wave{timeout: time.Duration(m.Timeouts[0]), polls: make([]poll, n), unanswered: n, running: n}
	points := 0
	for i, id := range m.Devices[:n] {
		w.polls[i] = (poll{wave: w, device: s.device(id), traced: slices.Contains(m.Traced, id)})
		if w.polls[i].device == nil {
			return nil, fmt.Errorf("device %d is not configured", id)
		}
		points += w.polls[i].device.points
	}
	// Values are never used again, so that a goroutine which outlives its Read cannot change another's.
	values := make([]Value, points)
	for i := range w.polls {
		points := w.polls[i].device.points
		w.polls[i].reading.Values = values[:points:points]
		values = values[points:]
	}
	m.Devices = m.Devices[n:]
	m.Timeouts = m.Timeouts[n:]
	w.ctx, w.cancel = context.WithTimeout(context.Background(), w.timeout)
	out.mu.Lock()
	defer out.mu.Unlock()
	w.late = time.AfterFunc(w.timeout+readGrace, func() { w.giveUp(out) })
	return w, nil
}

// giveUp answers for the reads that ignore their deadline.
func (w *wave) giveUp(out *outbox) {
	out.mu.Lock()
	defer out.mu.Unlock()
	for i := range w.polls {
		if p := &w.polls[i]; !p.answered {
			out.add(p, p.device.failed(p.timedOut()), "")
		}
	}
	if w.running > 0 {
		w.late = time.AfterFunc(stuckLimit, exitStuck)
	}
}

func (p *poll) run(out *outbox) {
	d := p.device
	ctx := p.ctx
	r := &p.reading
	var trace *strings.Builder
	if p.traced {
		trace = &strings.Builder{}
		ctx = context.WithValue(ctx, traceKey{}, trace)
	}
	err := d.link.hold(func() error { return d.input.Read(ctx, r) })
	if err != nil {
		// Closing its connection at the deadline is the usual way to end a read.
		cut := ctx.Err() != nil && (errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrClosed))
		if _, explained := errors.AsType[qualityError](err); !explained && (cut || QualityOf(err) == BadTimeout) {
			err = p.timedOut()
		}
	}
	if len(r.Values) != d.points {
		r = d.failed(Errorf(BadConfigurationError, "the plugin gave %d values for %d points", len(r.Values), d.points))
	} else if err != nil {
		r.failRest(err)
	}
	var frames string
	if p.traced {
		frames = trace.String()
	}
	out.mu.Lock()
	defer out.mu.Unlock()
	if !p.answered {
		out.add(p, r, frames)
	}
	p.running--
	if p.running == 0 {
		p.late.Stop()
		p.cancel()
	}
}

func (w *wave) timedOut() error {
	return Errorf(BadTimeout, "no answer in %v", w.timeout.Round(time.Millisecond))
}

func (d *device) failed(err error) *Reading {
	r := &Reading{Values: make([]Value, d.points)}
	r.failRest(err)
	return r
}

// failRest makes err the problem of each point that has no value and no problem.
func (r *Reading) failRest(err error) {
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
