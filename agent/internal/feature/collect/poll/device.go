package poll

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// device is the scheduler's state of a Device. A reload that changes a device's settings
// retires this version of it and adds another, and for a while both can exist.
type device struct {
	Device
	health

	link      int       // its link's number
	addedSlot time.Time // the slot in which it was added
	nextSlot  time.Time // the first slot that has neither a record nor a job
	sequence  uint64    // the scheduler's lastSequence at this device's last poll

	due     *job // this slot's poll, until it starts
	running *job
	spare   *job // the last poll that was answered, whose memory serves the next
	reads   int  // how many reads outside the schedule wait or run
	// laterRecords are records of later slots, held back until the running poll is answered so that the order is kept.
	// Each frame has one.
	laterRecords []*frame.Frame

	// missedSlot says that a slot since the last answer went by before its poll could start.
	missedSlot bool

	// predecessor is the version that this one has replaced. It is dropped once that version has no poll in flight.
	predecessor *device
	// drain is set once the device is retired. It is the loan that follows its last poll.
	drain *job

	// measured are the values of the device's last new measurement, which was polled in measuredSlot.
	// It is nil until then, and for a device with no Refresh.
	measured     *frame.Values
	measuredSlot int64
}

func (d *device) isRetired() bool { return d.drain != nil }

// needsPollFor reports whether a slot that has just begun is to be scheduled.
func (d *device) needsPollFor(slot time.Time) bool {
	// Slots between addedSlot and First are skipped. A slot before addedSlot means that the clock has stepped back, and
	// is polled.
	beforeFirst := slot.Before(d.First) && !slot.Before(d.addedSlot)
	scheduled := d.due != nil && d.due.slot.Equal(slot)
	return !beforeFirst && !scheduled
}

// versionInFlight returns the device, or its latest predecessor, that has a scheduled
// poll in flight. It returns nil if there is none, and may be called on nil.
func (d *device) versionInFlight() *device {
	for version := d; version != nil; version = version.predecessor {
		if version.running != nil && !version.running.isRead() {
			return version
		}
	}
	return nil
}

// newPoll returns the job for a slot.
func (d *device) newPoll(slot time.Time) *job {
	j := d.spare
	d.spare = nil
	if j == nil {
		j = &job{}
	}
	*j = job{device: d, slot: slot}
	return j
}

// complete adds what the core knows to the values and problems of a reading.
func (d *device) complete(f *frame.Frame, row *frame.Row, slot, now time.Time) {
	row.Source = d.Source
	row.Slot = slot.UnixNano()
	row.Revision = 1
	row.CollectedAt = now.UnixMilli() * int64(time.Millisecond)
	if d.Multiplies {
		ratio.ApplyRow(f, row)
	}
	if row.DeviceTime == 0 {
		row.Flags |= sdk.CollectorTime
	}
}

// flagRepeat flags a reading that is no new measurement: its values are
// unchanged, and the device has not had time to measure again.
func (d *device) flagRepeat(f *frame.Frame, row *frame.Row) {
	if d.Refresh == 0 || hasNoGoodValue(row.Problems, row.Points()) {
		return
	}
	if d.measured == nil {
		d.measured = &frame.Values{}
	}

	age := time.Duration(row.Slot - d.measuredSlot)
	if age > 0 && age < d.Refresh && hasValues(f, row, d.measured) {
		row.Flags |= sdk.Repeated
		return
	}
	d.measured.Reset()
	d.measured.AppendRange(&f.Values, row.Start, row.End)
	d.measuredSlot = row.Slot
}

func hasValues(f *frame.Frame, row *frame.Row, values *frame.Values) bool {
	if values.Len() != row.Points() {
		return false
	}
	for point := range values.Len() {
		if f.Value(row, point) != values.At(point) {
			return false
		}
	}
	return true
}

func hasNoGoodValue(problems []sdk.Problem, points int) bool {
	eachPointFailed := len(problems) == points
	wholePollFailed := len(problems) > 0 && problems[0].Point == sdk.AllPoints
	return eachPointFailed || wholePollFailed
}
