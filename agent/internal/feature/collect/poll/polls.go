package poll

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// refusedRetryDelay is how soon a poll is tried again after its plugin has refused it.
	refusedRetryDelay = 100 * time.Millisecond
	// readDeadlineSlots puts a read outside the schedule behind this slot's polls and the next one's.
	readDeadlineSlots = 3
)

// job is one use of a link: a scheduled poll, a read outside the schedule, or a loan.
type job struct {
	link.Request[*job]
	queued bool

	device *device // nil for a loan
	slot   time.Time
	// refusal is the error with which the plugin last refused the poll, and firstRefused is when it first did.
	refusal      error
	firstRefused time.Time
	gated        bool // the gate has refused the poll
	started      time.Time
	timeout      time.Duration
	busyLinks    int // how many links were busy once the job had started

	reply chan<- host.PollAnswer // only for a read
	trace bool
	trial *trial // only for a read that is a trial
	loan  *loan  // only for a loan
}

// isRead reports whether the job is a poll outside the schedule, which leaves no record.
func (j *job) isRead() bool { return j.reply != nil }

// queueReads queues polls outside the schedule. It reports false, and queues none,
// if a device is not on the roll.
func (s *scheduler) queueReads(now time.Time, ids []int, trace bool, reply chan<- host.PollAnswer) bool {
	for _, id := range ids {
		if s.activeDevice(id) == nil {
			return false
		}
	}

	for _, id := range ids {
		d := s.devices[id]
		d.reads++
		j := &job{device: d, slot: clock.Of(d.Source).Slot(now), reply: reply, trace: trace}
		s.links.enqueuePoll(j, link.Healthy, j.slot.Add(readDeadlineSlots*d.Source.Interval))
	}
	return true
}

// startJobs starts every job that the links and the concurrency allow, and adds the requests to polls.
func (s *scheduler) startJobs(now time.Time, polls map[Input][]host.PollRequest) {
	for {
		j := s.links.next()
		if j == nil {
			return
		}
		if j.loan != nil {
			s.links.grantLoan(now, j, s.schedulesDelayedBy(j))
			continue
		}

		if s.gate != nil && !j.isVisit() && !s.gate(&j.device.Device) {
			s.holdAtGate(now, j)
			continue
		}

		timeout, ok := s.links.allotTimeout(now, j)
		if !ok {
			s.links.release(j)
			s.links.postpone(j)
			continue
		}

		d := j.device
		if !j.isRead() {
			s.lastSequence++
			d.sequence = s.lastSequence
			d.due = nil
		}
		d.running = j
		j.started = now
		j.timeout = timeout
		polls[d.Input] = append(polls[d.Input], host.PollRequest{Device: d.ID, Timeout: timeout, Trace: j.trace})
	}
}

// takeBackPolls undoes the start of polls that their plugin has refused. They are tried
// again for a while within their slot, since a plugin is usually back in a moment.
func (s *scheduler) takeBackPolls(now time.Time, requests []host.PollRequest, refusal error) {
	for _, request := range requests {
		d := s.devices[request.Device]
		j := d.running
		if j.isRead() {
			s.failRead(now, d, refusal.Error())
			continue
		}

		s.links.release(j)
		d.running = nil
		d.due = j
		if j.refusal == nil {
			j.firstRefused = now
		}
		j.refusal = refusal

		if now.Sub(j.firstRefused) > clock.MaxLateStart {
			s.abandonDuePoll(now, d)
		} else {
			s.links.postpone(j)
		}
	}
	s.tickBy(now.Round(0).Add(refusedRetryDelay))
}

// failRead ends a read outside the schedule that could not be sent.
func (s *scheduler) failRead(now time.Time, d *device, reason string) {
	answers := host.NewAnswers()
	answers.AddFailure(d.ID, len(d.Source.Points), sdk.BadResourceUnavailable, reason)
	s.finishPolls(now, answers)
}

// finishPolls takes the answers to polls in flight, and releases them.
func (s *scheduler) finishPolls(now time.Time, answers *host.Answers) {
	defer answers.Release()
	for i, id := range answers.Devices {
		// The host answers each request exactly once, and a device stays in s.devices while its poll runs.
		d := s.devices[id]
		j := d.running
		d.running = nil
		s.links.release(j)
		row := &answers.Frame.Rows[i]
		d.complete(answers.Frame, row, j.slot, now)

		if j.isRead() {
			j.reply <- answers.At(i)
			d.reads--
		} else {
			s.recordAnswer(now, j, answers.Frame, row)
			d.spare = j
		}
		s.removeIfDrained(d)
	}
}

// recordAnswer records the reading of a scheduled poll, and the records that have waited for it.
func (s *scheduler) recordAnswer(now time.Time, j *job, f *frame.Frame, row *frame.Row) {
	d := j.device
	s.updateHealth(now, j, row.Problems)
	s.pace.noteAnswer(now, j)
	d.flagRepeat(f, row)
	s.outbox.recordReading(d, f, row)
	s.outbox.recordLater(d)
}
