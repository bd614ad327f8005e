package poll

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// gatedReason is why a slot or a read was not polled while the [Gate] was shut.
const gatedReason = "the member could not be sure that no other was polling the link"

// Gate reports whether a device may be polled now. The poller asks just before it
// sends each poll, so a Gate must be quick. A slot in which it stays shut is an outage.
type Gate func(*Device) bool

// holdAtGate puts off a poll that the gate has refused. It is tried again within its slot.
func (s *scheduler) holdAtGate(now time.Time, j *job) {
	d := j.device
	if j.isRead() {
		d.running = j
		j.started = now
		s.failRead(now, d, gatedReason)
		return
	}

	s.links.release(j)
	j.gated = true
	if d.isRetired() || now.Sub(j.slot) > clock.MaxLateStart {
		s.abandonDuePoll(now, d)
		return
	}
	s.links.postpone(j)
	s.tickBy(now.Round(0).Add(refusedRetryDelay))
}

// gatedOutage returns the record of a slot whose poll the gate never let through. It is no
// reading, since it says nothing about the device, and another agent may have polled the slot.
func gatedOutage(j *job) *sdk.Outage {
	source := j.device.Source
	return &sdk.Outage{
		Source:  source,
		From:    j.slot,
		To:      j.slot.Add(source.Interval),
		Quality: sdk.BadOutOfService,
		Reason:  gatedReason,
	}
}
