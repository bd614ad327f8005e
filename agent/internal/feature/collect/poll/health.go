package poll

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// probeEvery is how long a failing device may go without a fair probe.
	probeEvery = time.Minute
	// Probes that go ahead of healthy devices take one part in probeShare of a
	// link's time at most, however many of its devices are dead.
	probeShare = 10
)

// health is what a device's last polls say of it.
type health struct {
	failures int  // in a row
	answered bool // ever
	// probed is when it last started a poll with time enough to answer.
	probed time.Time
}

func (d *device) demoted() bool { return d.failures >= d.DemoteAfter }

// patience is the time in which the device is expected to answer.
func (d *device) patience() time.Duration { return min(d.Timeout, d.Source.Interval) }

func (d *device) whyUnpolled() (sdk.Quality, string) {
	if d.due.refusal != nil {
		return sdk.BadResourceUnavailable, d.due.refusal.Error()
	}
	if d.demoted() {
		return sdk.BadNoCommunication, "demoted, and not probed in this slot"
	}
	if d.failures > 0 {
		return sdk.BadResourceUnavailable, "its last poll failed, and the other devices left no time for another"
	}
	return sdk.BadResourceUnavailable, "the poll could not start within its slot: the link or the concurrency was used up"
}

func (r *roll) classOf(now time.Time, d *device) link.Class {
	if d.failures == 0 {
		return link.Healthy
	}
	l, unprobed, interval := &r.links[d.link], now.Sub(d.probed), d.Source.Interval
	passedOver := unprobed > interval*3/2
	if passedOver && unprobed+interval > probeEvery && now.Sub(l.probed) >= probeShare*d.Timeout {
		l.probed = now
		return link.Overdue
	}
	return link.Failing
}

// allow returns a poll's timeout. A failing device gets only the time left
// before its link's next slot, and waits for the next gap if that is next to nothing.
func (r *roll) allow(now time.Time, j *job) (timeout time.Duration, worthwhile bool) {
	d := j.device
	l := &r.links[j.Link]
	timeout = d.Timeout
	least := d.Timeout / 10
	if d.failures > 0 && j.Class != link.Overdue {
		for _, s := range l.schedules {
			// The margin lets the answer come back before the slot begins.
			timeout = min(timeout, s.Next(now).Sub(now)-min(s.Interval/50, 20*time.Millisecond))
			least = min(least, s.Interval/10)
		}
		if l.devices == 1 { // it delays only itself, and needs to catch up only a little
			timeout = max(timeout, d.Timeout-d.patience()/10)
		}
	}
	if j.asker != nil {
		return max(timeout, d.Timeout/2), true
	}
	if timeout >= d.Timeout/2 {
		d.probed = now
		if d.failures > 0 {
			l.probed = now
		}
	}
	return timeout, timeout >= least
}

// judge updates a device's health. An exception or a garbled answer costs the
// link no time, so only silence and refusal count as failures.
func (r *roll) judge(now time.Time, j *job, reading *sdk.Reading) {
	d := j.device
	var failure *sdk.Problem
	for i, p := range reading.Problems {
		switch {
		case p.Quality == sdk.BadResourceUnavailable:
			return // the plugin's fault
		case p.Quality.IsSilent():
			failure = &reading.Problems[i]
		}
	}
	if failure == nil {
		if d.demoted() {
			r.log.Info("device answers again", "input", d.Source.Input, "device", d.Source.Device)
		}
		d.failures = 0
		d.answered = true
		r.concurrency.Answered(now, now.Sub(j.started))
		return
	}
	// A refusal that comes at once is no sign of a crowded network.
	if d.failures == 0 && d.answered && now.Sub(j.started) >= d.patience()/2 {
		r.concurrency.Lost(now, j.started, j.level)
	}
	d.failures++
	if d.failures == d.DemoteAfter {
		r.log.Warn("device demoted", "input", d.Source.Input, "device", d.Source.Device, "quality", failure.Quality, "reason", failure.Reason)
	}
	// A slot that began while the device hung was queued as a healthy one's.
	if due := d.due; due != nil && due.queued && due.Class == link.Healthy {
		r.queue.Remove(&due.Request)
		r.enqueue(due, link.Failing, due.Deadline)
	}
}
