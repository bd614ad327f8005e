package poll

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A trial is one poll that only finds out whether this agent can reach a device. It leaves no record.

// Outcome is what a poll shows of the way to its device.
type Outcome string

// The outcomes.
const (
	// NotTried says that the agent did not ask the device.
	NotTried Outcome = ""
	// Answered says that the device gave a value, or reported a broken sensor.
	Answered Outcome = "answered"
	// Failed says that the poll brought neither.
	Failed Outcome = "failed"
)

// OutcomeOf returns what a reading with these problems and this many points shows of the way to its device.
func OutcomeOf(problems []sdk.Problem, points int) Outcome {
	if len(problems) == 0 || !hasNoGoodValue(problems, points) {
		return Answered
	}
	outcome := Failed
	for _, p := range problems {
		if !p.Quality.IsPollFailure() {
			return Answered
		}
		if p.Quality.IsAgentFailure() {
			outcome = NotTried
		}
	}
	return outcome
}

// Trials asks for one poll of each of some devices, with its full Timeout.
type Trials struct {
	Devices []Device
	// A poll that cannot start within StartWithin is left out.
	StartWithin time.Duration
	// Visiting says that the devices are another agent's, which has lent their links. They must not be added to the
	// roll until Try returns. Otherwise only the devices on the roll are polled.
	Visiting bool
}

// Try returns the outcomes by the devices' IDs, once no poll is left in flight.
func (p *Poller) Try(ctx context.Context, request Trials) (map[int]Outcome, error) {
	startBy := p.options.Clock.Now().Add(request.StartWithin)
	tooLate := time.NewTimer(request.StartWithin)
	defer tooLate.Stop()
	t := &trials{Trials: request, replies: make(chan host.PollAnswer, len(request.Devices))}
	if err := p.call(ctx, func() { t.queue(p.scheduler, p.options.Clock.Now(), startBy) }); err != nil {
		return nil, err
	}

	// The calls below fail only if the poller has stopped, and then nothing is left to undo.
	outcomes := map[int]Outcome{}
	for len(outcomes) < len(t.jobs)-t.cancelled {
		select {
		case answer := <-t.replies:
			outcomes[answer.Device] = OutcomeOf(answer.Reading.Problems, len(answer.Reading.Values))
		case <-tooLate.C:
			_ = p.call(context.Background(), func() { t.cancel(p.scheduler) })
		case <-p.stopped:
			return nil, ErrStopped
		}
	}
	_ = p.call(context.Background(), func() { t.removeVisitors(p.scheduler) })
	return outcomes, nil
}

// Lend is [Poller.BorrowFor] for a time of the caller's choice. An urgent loan gets all of that time, even if the next
// poll then starts late, since a link whose polls time out is never idle for long.
func (p *Poller) Lend(ctx context.Context, id int, want time.Duration, urgent bool, use func(time.Duration) error) error {
	var j *job
	err := p.call(ctx, func() {
		if d := p.scheduler.activeDevice(id); d != nil {
			j = p.scheduler.links.queueIdleLoan(p.options.Clock.Now(), d.link, want)
			j.loan.urgent = urgent
		}
	})
	if err != nil {
		return err
	}
	if j == nil {
		return host.ErrDeviceRemoved
	}
	return p.useLoan(ctx, j, use)
}

// trials is the work of one call to Try.
type trials struct {
	Trials
	jobs      []*job
	cancelled int
	// visitors are the devices that are not on the roll.
	visitors []*device
	replies  chan host.PollAnswer
}

// trial is what a job needs to be one.
type trial struct {
	timeout time.Duration
	startBy time.Time
	// isVisit is set for a device whose link another agent has lent, and which therefore need not pass the gate.
	isVisit bool
}

func (t *trials) queue(s *scheduler, now, startBy time.Time) {
	for _, tried := range t.Devices {
		d := s.activeDevice(tried.ID)
		isVisit := t.Visiting && s.devices[tried.ID] == nil
		if isVisit {
			tried.First = time.Time{}
			d = s.add(now, tried)
			t.visitors = append(t.visitors, d)
		}
		if d == nil {
			continue
		}
		d.reads++
		j := &job{device: d, slot: clock.Of(d.Source).Slot(now), reply: t.replies}
		j.trial = &trial{timeout: tried.Timeout, startBy: startBy, isVisit: isVisit}
		// This class gets only a part of the concurrency, so trials of dead devices cannot crowd out healthy polls.
		s.links.enqueuePoll(j, link.Overdue, startBy)
		t.jobs = append(t.jobs, j)
	}
}

func (j *job) isVisit() bool { return j.trial != nil && j.trial.isVisit }

// cancel gives up the trials that have not started.
func (t *trials) cancel(s *scheduler) {
	for _, j := range t.jobs {
		if !j.started.IsZero() {
			continue
		}
		s.links.dequeue(j)
		j.device.reads--
		s.removeIfDrained(j.device)
		t.cancelled++
	}
}

func (t *trials) removeVisitors(s *scheduler) {
	for _, d := range t.visitors {
		delete(s.devices, d.ID)
		s.links.removeUser(d.link)
	}
}
