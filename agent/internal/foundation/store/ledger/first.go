package ledger

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// NewRoll returns the roll of an agent that starts now. A device's first slot is the present one if that has
// only just begun, and otherwise the next. leads has the time that some devices need before their first slot.
func NewRoll(sources []*sdk.Source, now time.Time, leads map[*sdk.Source]time.Duration) []Enrollment {
	roll := make([]Enrollment, len(sources))
	for i, source := range sources {
		schedule := clock.Of(source)
		first := schedule.FirstToPoll(now)
		if leads[source] > 0 {
			first = schedule.Ceil(now.Add(leads[source]))
		}
		roll[i] = Enrollment{Source: source, First: first}
	}
	return roll
}

// SkipTaken moves each first slot that already has a reading, as after a quick restart, on to the next.
func (l *Ledger) SkipTaken(roll []Enrollment) ([]Enrollment, error) {
	moved := make([]Enrollment, len(roll))
	for i, e := range roll {
		taken, err := l.Taken(e.Source, e.First)
		if err != nil {
			return nil, err
		}
		if taken {
			e.First = e.First.Add(e.Source.Interval)
		}
		moved[i] = e
	}
	return moved, nil
}

// WithoutNewDevices clears the first slot of each device that is not on the roll already, which keeps it off the roll.
// It is for a command that collects nothing: slots would otherwise be expected of a device that is never polled.
func (l *Ledger) WithoutNewDevices(roll []Enrollment) []Enrollment {
	known := make([]Enrollment, len(roll))
	for i, e := range roll {
		d := l.devices.byKey[KeyOf(e.Source)]
		if d == nil || !d.onRoll {
			e.First = time.Time{}
		}
		known[i] = e
	}
	return known
}
