package host

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// polls carries one process's polls and answers. Polls gather while the last
// message is being sent, so a busy agent sends few messages and an idle one
// adds no delay. It holds one poll for each device at most.
type polls struct {
	in      *Input
	process *process
	ready   chan struct{}
	// handingOver is set while the agent, and not the plugin, keeps answers from being read.
	handingOver atomic.Bool

	mu     sync.Mutex
	queued *wire.Polls
	owed   map[uint32]debt // by device; nil once the stream has ended
	// faulty are owed, and are answered without asking the plugin.
	faulty []PollAnswer
}

type debt struct {
	deadline time.Time
	points   []sdk.Point
	picked   []int
	// audits counts those that have found it overdue. Unlike the clock, they do not go on while the agent is stopped.
	audits int
}

// stored returns how many points the answer has.
func (d debt) stored() int {
	if d.picked != nil {
		return len(d.picked)
	}
	return len(d.points)
}

type pollStream = grpc.BidiStreamingClient[wire.Polls, wire.Answers]

func (in *Input) openPolls(p *process) *polls {
	s := &polls{in: in, process: p, ready: make(chan struct{}, 1), owed: map[uint32]debt{}}
	in.host.running.Go(func() {
		rpc, err := wire.NewInputClient(p.conn).Poll(p.ctx)
		if err == nil {
			in.host.running.Go(func() { s.send(rpc) })
			err = s.receive(rpc)
		}
		p.kill(p.explain(err))
		<-p.gone // until then it may still be using a link
		s.abandon()
	})
	return s
}

func (s *polls) add(requests []PollRequest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owed == nil {
		return down(context.Cause(s.process.ctx))
	}
	if s.queued == nil {
		s.queued = &wire.Polls{}
		s.ready <- struct{}{}
	}
	s.in.mu.RLock()
	defer s.in.mu.RUnlock()
	now := time.Now()
	for _, r := range requests {
		c := s.in.devices[uint32(r.Device)]
		s.owed[uint32(r.Device)] = debt{deadline: now.Add(r.Timeout), points: c.points, picked: c.picked}
		if c.fault != "" {
			s.faulty = append(s.faulty, PollAnswer{
				Device:  r.Device,
				Reading: FailedReading(s.owed[uint32(r.Device)].stored(), sdk.BadConfigurationError, c.fault),
			})
			continue
		}
		s.queued.Devices = append(s.queued.Devices, uint32(r.Device))
		s.queued.Timeouts = append(s.queued.Timeouts, int64(r.Timeout))
		if r.Trace {
			s.queued.Traced = append(s.queued.Traced, uint32(r.Device))
		}
	}
	return nil
}

func (s *polls) send(rpc pollStream) {
	audit := time.NewTicker(wire.BeatInterval)
	defer audit.Stop()
	for {
		select {
		case <-s.process.ctx.Done():
			return
		case <-audit.C:
			s.audit()
		case <-s.ready:
			s.mu.Lock()
			m := s.queued
			faulty := s.faulty
			s.queued = nil
			s.faulty = nil
			s.mu.Unlock()
			s.deliver(faulty[:s.settle(faulty)])
			if rpc.Send(m) != nil {
				return // receive sees the same failure
			}
		}
	}
}

// audit kills a plugin that still beats but has stopped answering.
func (s *polls) audit() {
	if s.handingOver.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for device, d := range s.owed {
		if d.deadline.After(now) {
			continue
		}
		d.audits++
		s.owed[device] = d
		if d.audits > int(frozenAfter/wire.BeatInterval) {
			s.process.kill(fmt.Errorf("it left a poll unanswered for %v past its timeout", frozenAfter))
			return
		}
	}
}

func (s *polls) receive(rpc pollStream) error {
	for {
		m, err := rpc.Recv()
		if err != nil {
			return err
		}
		answers, err := s.unpack(m)
		if err != nil {
			return fmt.Errorf("it sent a %w", err)
		}
		settled := s.settle(answers)
		s.handingOver.Store(true)
		s.deliver(answers[:settled])
		s.handingOver.Store(false)
		if settled < len(answers) {
			return errors.New("it answered for a device that was not asked")
		}
	}
}

func (s *polls) unpack(m *wire.Answers) ([]PollAnswer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answers, err := s.process.unpackAnswers(m, func(device uint32) []sdk.Point { return s.owed[device].points })
	now := time.Now()
	for _, a := range answers {
		owed := s.owed[uint32(a.Device)]
		narrow(a.Reading, owed.picked)
		conform(a.Reading, owed.points, owed.picked, true)
		refuseFutureTime(a.Reading, now)
	}
	return answers, err
}

// settle strikes answers off what is owed, up to the first that was not.
func (s *polls) settle(answers []PollAnswer) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, a := range answers {
		if _, ok := s.owed[uint32(a.Device)]; !ok {
			return i
		}
		delete(s.owed, uint32(a.Device))
	}
	return len(answers)
}

// abandon answers for the polls that the process took with it.
func (s *polls) abandon() {
	s.mu.Lock()
	owed := s.owed
	s.owed = nil
	s.mu.Unlock()
	reason := s.process.clip(down(context.Cause(s.process.ctx)).Error())
	var answers []PollAnswer
	for device, d := range owed {
		answers = append(answers, PollAnswer{
			Device:  int(device),
			Reading: FailedReading(d.stored(), sdk.BadResourceUnavailable, reason),
		})
	}
	s.deliver(answers)
}

func (s *polls) deliver(answers []PollAnswer) {
	if len(answers) > 0 {
		select {
		case s.in.answers <- answers:
		case <-s.in.host.ctx.Done():
		}
	}
}
