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
	faulty []PollAnswer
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

// fail returns the answer for a poll that the plugin will not answer.
func (p pendingPoll) fail(device int, quality sdk.Quality, reason string) PollAnswer {
	storedPoints := len(p.points)
	if p.picked != nil {
		storedPoints = len(p.picked)
	}
	return PollAnswer{Device: device, Reading: FailedReading(storedPoints, quality, reason)}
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
			s.faulty = append(s.faulty, poll.fail(request.Device, sdk.BadConfigurationError, device.fault))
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

	n := s.removePending(faulty)
	s.deliver(faulty[:n])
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
	for {
		message, err := rpc.Recv()
		if err != nil {
			return err
		}
		answers, err := s.unpack(message)
		if err != nil {
			return fmt.Errorf("it sent a %w", err)
		}

		n := s.removePending(answers)
		s.delivering.Store(true)
		s.deliver(answers[:n])
		s.delivering.Store(false)
		if n < len(answers) {
			return errors.New("it answered for a device that was not asked")
		}
	}
}

// unpack returns a message's answers, in which each picked point has a valid value or a problem.
func (s *pollStream) unpack(message *wire.Answers) ([]PollAnswer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pointsOf := func(device uint32) []sdk.Point { return s.pending[device].points }
	answers, err := unpackAnswers(message, pointsOf, s.process.redactor)
	if err != nil {
		return nil, err
	}

	now := time.Now()
	for _, answer := range answers {
		poll := s.pending[uint32(answer.Device)]
		keepPicked(answer.Reading, poll.picked)
		refuseInvalidValues(answer.Reading, poll.points, poll.picked, true)
		refuseFutureTime(answer.Reading, now)
	}
	return answers, nil
}

// removePending ends the polls that these answers are for. It stops at the
// first answer that has no pending poll, and returns how many came before it.
func (s *pollStream) removePending(answers []PollAnswer) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, answer := range answers {
		id := uint32(answer.Device)
		if _, ok := s.pending[id]; !ok {
			return i
		}
		delete(s.pending, id)
	}
	return len(answers)
}

// failPending answers the polls that were pending when the process ended.
func (s *pollStream) failPending() {
	s.mu.Lock()
	pending := s.pending
	s.pending = nil
	s.mu.Unlock()

	reason := s.process.redactor.cleanReason(s.process.downError().Error())
	var answers []PollAnswer
	for device, poll := range pending {
		answers = append(answers, poll.fail(int(device), sdk.BadResourceUnavailable, reason))
	}
	s.deliver(answers)
}

func (s *pollStream) deliver(answers []PollAnswer) {
	if len(answers) == 0 {
		return
	}
	select {
	case s.input.answers <- answers:
	case <-s.input.host.ctx.Done():
	}
}
