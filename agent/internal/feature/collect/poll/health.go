package poll

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// A probe is a poll of a failing device. maxProbeInterval is how long such a device may go without a probe that has
	// a fair timeout, which is at least half of the configured one.
	maxProbeInterval = time.Minute
	// Probes that go ahead of healthy devices take one part in probeShare of a
	// link's time at most, however many of its devices are dead.
	probeShare = 10

	// A probe ends before the link's next slot by one part in probeMarginShare of that
	// slot's interval, and by maxProbeMargin at most, so that its answer is back in time.
	probeMarginShare = 50
	maxProbeMargin   = 20 * time.Millisecond
	// A probe is not worth starting with less than one part in minProbeShare of the timeout or interval.
	minProbeShare = 10
	// A failing device that is alone on its link has its timeout cut by at most one part in catchUpShare of its
	// expected answer time.
	catchUpShare = 10
)

// health is what a device's last polls say of it.
type health struct {
	failures    int // in a row
	hasAnswered bool
	// lastProbe is when the device last started a poll with at least half of its timeout.
	lastProbe time.Time
}

func (d *device) isDemoted() bool { return d.failures >= d.DemoteAfter }

// expectedAnswerTime is the time within which a healthy device answers.
func (d *device) expectedAnswerTime() time.Duration { return min(d.Timeout, d.Source.Interval) }

// whyNotPolled returns the problem of a slot whose due poll never started.
func (d *device) whyNotPolled() (sdk.Quality, string) {
	switch {
	case d.due.refusal != nil:
		return sdk.BadResourceUnavailable, d.due.refusal.Error()
	case d.isDemoted():
		return sdk.BadNoCommunication, "demoted, and not probed in this slot"
	case d.failures > 0:
		return sdk.BadResourceUnavailable, "its last poll failed, and the other devices left no time for another"
	}
	return sdk.BadResourceUnavailable, "the poll could not start within its slot: the link or the concurrency was used up"
}

// classOf returns the queue class of a device's next scheduled poll. Returning Overdue, which goes ahead of healthy
// devices, uses up the link's share of time for probes.
func (t *linkTable) classOf(now time.Time, d *device) link.Class {
	if d.failures == 0 {
		return link.Healthy
	}

	state := &t.states[d.link]
	interval := d.Source.Interval
	sinceProbe := now.Sub(d.lastProbe)
	passedOver := sinceProbe > interval*3/2 // it had no probe in the last slot
	cannotWait := sinceProbe+interval > maxProbeInterval
	linkHasTime := now.Sub(state.lastProbe) >= probeShare*d.Timeout
	if passedOver && cannotWait && linkHasTime {
		state.lastProbe = now
		return link.Overdue
	}
	return link.Failing
}

// allotTimeout returns the timeout of a poll that can start now. It reports false if that timeout is too short to be
// useful, and the poll should wait until the link is next idle.
func (t *linkTable) allotTimeout(now time.Time, j *job) (timeout time.Duration, ok bool) {
	if j.trial != nil {
		return j.trial.timeout, !now.After(j.trial.startBy)
	}
	d := j.device
	state := &t.states[j.Link]
	timeout = d.Timeout
	minTimeout := d.Timeout / minProbeShare

	// A failing device gets only the time that is left before its link's next slot.
	if d.failures > 0 && j.Class != link.Overdue {
		for _, schedule := range state.schedules {
			margin := min(schedule.Interval/probeMarginShare, maxProbeMargin)
			timeout = min(timeout, schedule.Next(now).Sub(now)-margin)
			minTimeout = min(minTimeout, schedule.Interval/minProbeShare)
		}
		if state.devices == 1 {
			// The device delays no other, so its timeout is cut only enough for it to catch up with its slots.
			timeout = max(timeout, d.Timeout-d.expectedAnswerTime()/catchUpShare)
		}
	}

	fairTimeout := d.Timeout / 2
	if j.isRead() {
		return max(timeout, fairTimeout), true
	}
	if timeout >= fairTimeout {
		d.lastProbe = now
		if d.failures > 0 {
			state.lastProbe = now
		}
	}
	return timeout, timeout >= minTimeout
}

// updateHealth takes the problems of a scheduled poll. An exception or a garbled
// answer costs the link no time, so only silence counts as a failure.
func (s *scheduler) updateHealth(now time.Time, j *job, problems []sdk.Problem) {
	var silence *sdk.Problem
	for i, p := range problems {
		if p.Quality == sdk.BadResourceUnavailable {
			return // the plugin is at fault
		}
		if p.Quality.IsSilent() {
			silence = &problems[i]
		}
	}
	if silence != nil {
		s.countFailure(now, j, silence)
		return
	}

	d := j.device
	if d.isDemoted() {
		s.log.Info("device answers again", "input", d.Source.Input, "device", d.Source.Device)
	}
	d.failures = 0
	d.hasAnswered = true
	s.links.concurrency.ReportAnswer(now, now.Sub(j.started))
}

func (s *scheduler) countFailure(now time.Time, j *job, problem *sdk.Problem) {
	d := j.device
	wasHealthy := d.failures == 0 && d.hasAnswered
	// A connection that is refused at once is no sign of a crowded network.
	if wasHealthy && now.Sub(j.started) >= d.expectedAnswerTime()/2 {
		s.links.concurrency.ReportLoss(now, j.started, j.busyLinks)
	}

	d.failures++
	if d.failures == d.DemoteAfter {
		s.log.Warn("device demoted",
			"input", d.Source.Input, "device", d.Source.Device, "quality", problem.Quality, "reason", problem.Reason)
	}

	// If the next slot began while this poll hung, its poll was queued as Healthy, and must now be queued as Failing.
	if due := d.due; due != nil && due.queued && due.Class == link.Healthy {
		s.links.dequeue(due)
		s.links.enqueuePoll(due, link.Failing, due.Deadline)
	}
}
