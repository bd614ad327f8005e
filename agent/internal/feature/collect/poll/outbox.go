package poll

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// outbox holds the records that wait for the poller to emit them, and keeps each device's in order. A frame's outages
// come before its readings, so each outage moves its device on to the next frame.
type outbox struct {
	frames []*frame.Frame
	// frameIndex says which frame takes a device's next reading. It has only the devices with an outage.
	frameIndex map[deviceName]int
}

// addReading adds a copy of a row.
func (o *outbox) addReading(f *frame.Frame, row *frame.Row) {
	o.frameAt(o.frameIndex[nameOf(row.Source)]).AddFrom(f, row)
}

func (o *outbox) addOutage(outage *sdk.Outage) {
	if o.frameIndex == nil {
		o.frameIndex = map[deviceName]int{}
	}
	name := nameOf(outage.Source)
	o.frameIndex[name]++
	f := o.frameAt(o.frameIndex[name])
	f.Outages = append(f.Outages, outage)
}

func (o *outbox) frameAt(index int) *frame.Frame {
	for len(o.frames) <= index {
		o.frames = append(o.frames, &frame.Frame{})
	}
	return o.frames[index]
}

// flush emits the frames in order, and keeps the first one's memory.
func (o *outbox) flush(emit func(*frame.Frame)) {
	if len(o.frames) == 0 {
		return
	}
	for _, f := range o.frames {
		if f.Len() > 0 {
			emit(f)
		}
	}
	o.frames[0].Reset()
	clear(o.frames[1:])
	o.frames = o.frames[:1]
	o.frameIndex = nil
}

// recordReading keeps a device's records in the order of their slots, across a reload too.
// One that would overtake a poll in flight waits for that poll's answer.
func (o *outbox) recordReading(d *device, f *frame.Frame, row *frame.Row) {
	earlier := d.versionInFlight()
	if earlier == nil {
		o.addReading(f, row)
		return
	}
	held := &frame.Frame{}
	held.AddFrom(f, row)
	earlier.laterRecords = append(earlier.laterRecords, held)
}

// recordOutage is recordReading for an outage.
func (o *outbox) recordOutage(d *device, outage *sdk.Outage) {
	earlier := d.versionInFlight()
	if earlier == nil {
		o.addOutage(outage)
		return
	}
	earlier.laterRecords = append(earlier.laterRecords, frame.Of(outage))
}

// recordLater records what has waited for the poll that the device has just answered.
func (o *outbox) recordLater(d *device) {
	for _, held := range d.laterRecords {
		if len(held.Outages) > 0 {
			o.recordOutage(d, held.Outages[0])
		} else {
			o.recordReading(d, held, &held.Rows[0])
		}
	}
	d.laterRecords = nil
}

// recordUnpolled records the slot of the device's due poll.
func (o *outbox) recordUnpolled(now time.Time, d *device) {
	if d.due.gated {
		o.recordOutage(d, gatedOutage(d.due))
		return
	}

	answers := host.NewAnswers()
	defer answers.Release()
	quality, reason := d.whyNotPolled()
	answers.AddFailure(d.ID, len(d.Source.Points), quality, reason)
	row := &answers.Frame.Rows[0]
	d.complete(answers.Frame, row, d.due.slot, now)
	o.recordReading(d, answers.Frame, row)
}
