package poll

import (
	"slices"
	"time"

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
	reads   int // how many reads outside the schedule wait or run
	// laterRecords are records of later slots, held back until the running poll is answered so that the order is kept.
	laterRecords []sdk.Record

	// predecessor is the version that this one has replaced. It is dropped once that version has no poll in flight.
	predecessor *device
	// drain is set once the device is retired. It is the loan that follows its last poll.
	drain *job

	// measured are the values of the device's last new measurement, which was polled in measuredSlot.
	measured     []sdk.Value
	measuredSlot time.Time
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

// complete adds what the core knows to the values and problems of a reading.
func (d *device) complete(reading *sdk.Reading, slot, now time.Time) {
	reading.Source = d.Source
	reading.Slot = slot
	reading.Revision = 1
	reading.CollectedAt = time.UnixMilli(now.UnixMilli()).UTC()
	if d.Multiplies {
		ratio.Apply(reading)
	}
	if reading.DeviceTime.IsZero() {
		reading.Flags |= sdk.CollectorTime
	}
}

// flagRepeat flags a reading that is no new measurement: its values are
// unchanged, and the device has not had time to measure again.
func (d *device) flagRepeat(reading *sdk.Reading) {
	if d.Refresh == 0 || hasNoGoodValue(reading) {
		return
	}

	age := reading.Slot.Sub(d.measuredSlot)
	if age > 0 && age < d.Refresh && slices.Equal(reading.Values, d.measured) {
		reading.Flags |= sdk.Repeated
		return
	}
	d.measured = append(d.measured[:0], reading.Values...)
	d.measuredSlot = reading.Slot
}

func hasNoGoodValue(reading *sdk.Reading) bool {
	problems := reading.Problems
	eachPointFailed := len(problems) == len(reading.Values)
	wholePollFailed := len(problems) > 0 && problems[0].Point == sdk.AllPoints
	return eachPointFailed || wholePollFailed
}
