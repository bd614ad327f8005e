package poll

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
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
			reading := host.FailedReading(len(d.Source.Points), sdk.BadResourceUnavailable, refusal.Error())
			s.finishPolls(now, []host.PollAnswer{{Device: d.ID, Reading: reading}})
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

// finishPolls takes the answers to polls in flight.
func (s *scheduler) finishPolls(now time.Time, answers []host.PollAnswer) {
	for _, answer := range answers {
		// The host answers each request exactly once, and a device stays in s.devices while its poll runs.
		d := s.devices[answer.Device]
		j := d.running
		d.running = nil
		s.links.release(j)
		d.complete(answer.Reading, j.slot, now)

		if j.isRead() {
			j.reply <- answer
			d.reads--
		} else {
			s.recordAnswer(now, j, answer.Reading)
		}
		s.removeIfDrained(d)
	}
}

// recordAnswer records the reading of a scheduled poll, and the records that have waited for it.
func (s *scheduler) recordAnswer(now time.Time, j *job, reading *sdk.Reading) {
	d := j.device
	s.updateHealth(now, j, reading)
	d.flagRepeat(reading)
	s.record(d, reading)

	for _, record := range d.laterRecords {
		s.record(d, record)
	}
	d.laterRecords = nil
}
