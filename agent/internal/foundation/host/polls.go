package host

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxOverdueChecks is how often a poll may be found overdue before its plugin counts as frozen.
const maxOverdueChecks = int(freezeTimeout / wire.BeatInterval)

// pollStream carries one process's polls and answers. Polls gather while the last
// message is being sent, so a busy agent sends few messages and an idle one
// adds no delay. It holds one poll for each device at most.
//
// One goroutine sends and one receives. Both end with the process.
type pollStream struct {
	input   *Input
	process *process
	// ready tells the sender that there is a queued message.
	ready chan struct{}
	// delivering is set while the receiver waits for the agent to take answers. Polls that become overdue meanwhile are
	// not the plugin's fault.
	delivering atomic.Bool

	mu      sync.Mutex // It is taken before the input's.
	queued  *wire.Polls
	pending map[uint32]pendingPoll // by device; nil once the stream has ended
	// faulty has the ready-made answers for polls of devices that have a fault, and so are not sent to the plugin.
	faulty *Answers
}

// pendingPoll is a poll that has not been answered yet.
type pendingPoll struct {
	deadline time.Time
	points   []sdk.Point
	picked   []int
	// overdueChecks counts the checks that have found the poll overdue. Unlike elapsed time, the count does not grow
	// while the agent's process is suspended.
	overdueChecks int
}

// fail adds the answer for a poll that the plugin will not answer.
func (p pendingPoll) fail(answers *Answers, device int, quality sdk.Quality, reason string) {
	storedPoints := len(p.points)
	if p.picked != nil {
		storedPoints = len(p.picked)
	}
	answers.AddFailure(device, storedPoints, quality, reason)
}

type pollRPC = grpc.BidiStreamingClient[wire.Polls, wire.Answers]

func startPollStream(in *Input, p *process) *pollStream {
	s := &pollStream{input: in, process: p, ready: make(chan struct{}, 1), pending: map[uint32]pendingPoll{}}
	in.host.goroutines.Go(func() {
		err := s.run()
		p.kill(p.translateError(err))
		<-p.reaped // Until then it may still be using a link.
		s.failPending()
	})
	return s
}

// run returns why the stream has ended.
func (s *pollStream) run() error {
	rpc, err := wire.NewInputClient(s.process.conn).Poll(s.process.ctx)
	if err != nil {
		return err
	}
	s.input.host.goroutines.Go(func() { s.sendLoop(rpc) })
	return s.receiveLoop(rpc)
}

func (s *pollStream) enqueue(requests []PollRequest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending == nil {
		return s.process.downError()
	}
	if s.queued == nil {
		s.queued = &wire.Polls{}
		s.ready <- struct{}{}
	}

	s.input.mu.RLock()
	defer s.input.mu.RUnlock()
	now := time.Now()
	for _, request := range requests {
		id := uint32(request.Device)
		device := s.input.devices[id]
		poll := pendingPoll{deadline: now.Add(request.Timeout), points: device.points, picked: device.picked}
		s.pending[id] = poll
		if device.fault != "" {
			if s.faulty == nil {
				s.faulty = NewAnswers()
			}
			poll.fail(s.faulty, request.Device, sdk.BadConfigurationError, device.fault)
			continue
		}
		s.queued.Devices = append(s.queued.Devices, id)
		s.queued.Timeouts = append(s.queued.Timeouts, int64(request.Timeout))
		if request.Trace {
			s.queued.Traced = append(s.queued.Traced, id)
		}
	}
	return nil
}

func (s *pollStream) sendLoop(rpc pollRPC) {
	ticker := time.NewTicker(wire.BeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.process.ctx.Done():
			return
		case <-ticker.C:
			s.checkOverdue()
		case <-s.ready:
			if err := s.sendQueued(rpc); err != nil {
				return // The receiver sees the same failure.
			}
		}
	}
}

func (s *pollStream) sendQueued(rpc pollRPC) error {
	s.mu.Lock()
	message := s.queued
	faulty := s.faulty
	s.queued = nil
	s.faulty = nil
	s.mu.Unlock()

	if faulty != nil {
		s.removePending(faulty)
		s.deliver(faulty)
	}
	return rpc.Send(message)
}

// checkOverdue kills a plugin that still sends heartbeats but has stopped answering polls.
func (s *pollStream) checkOverdue() {
	if s.delivering.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for device, poll := range s.pending {
		if poll.deadline.After(now) {
			continue
		}
		poll.overdueChecks++
		s.pending[device] = poll
		if poll.overdueChecks > maxOverdueChecks {
			s.process.kill(fmt.Errorf("it left a poll unanswered for %v past its timeout", freezeTimeout))
			return
		}
	}
}

func (s *pollStream) receiveLoop(rpc pollRPC) error {
	message := &wire.Answers{}
	for {
		if err := rpc.RecvMsg(message); err != nil {
			return err
		}
		answers, err := s.unpack(message)
		if err != nil {
			return fmt.Errorf("it sent a %w", err)
		}

		allAsked := s.removePending(answers)
		s.delivering.Store(true)
		s.deliver(answers)
		s.delivering.Store(false)
		if !allAsked {
			return errors.New("it answered for a device that was not asked")
		}
	}
}

// unpack returns a message's answers, in which each picked point has a valid value or a problem.
func (s *pollStream) unpack(message *wire.Answers) (*Answers, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pointsOf := func(device uint32) []sdk.Point { return s.pending[device].points }
	answers := NewAnswers()
	if err := unpackAnswers(answers, message, pointsOf, s.process.redactor); err != nil {
		return nil, err
	}

	now := time.Now()
	f := answers.Frame
	for i, device := range answers.Devices {
		poll := s.pending[uint32(device)]
		row := &f.Rows[i]
		keepPicked(f, row, poll.picked)
		refuseInvalidValues(f, row, poll.points, poll.picked, true)
		refuseFutureTime(f, row, now)
	}
	return answers, nil
}

// removePending ends the polls that these answers are for. It drops the first answer
// that has no pending poll and those after it, and reports whether it has kept all.
func (s *pollStream) removePending(answers *Answers) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, device := range answers.Devices {
		id := uint32(device)
		if _, ok := s.pending[id]; !ok {
			answers.truncate(i)
			return false
		}
		delete(s.pending, id)
	}
	return true
}

// failPending answers the polls that were pending when the process ended.
func (s *pollStream) failPending() {
	s.mu.Lock()
	pending := s.pending
	s.pending = nil
	s.mu.Unlock()

	reason := s.process.redactor.cleanReason(s.process.downError().Error())
	answers := NewAnswers()
	for device, poll := range pending {
		poll.fail(answers, int(device), sdk.BadResourceUnavailable, reason)
	}
	s.deliver(answers)
}

func (s *pollStream) deliver(answers *Answers) {
	if len(answers.Devices) == 0 {
		answers.Release()
		return
	}
	select {
	case s.input.answers <- answers:
	case <-s.input.host.ctx.Done():
	}
}
