package readinglog

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A reload can take a device off the roll while its last poll is under way. The device is then retired:
// each new segment still lists it, with its pending slots, until those have their records.

func hasPendingSlots(e ledger.Enrollment) bool { return e.Pending.From.Before(e.Pending.To) }

// pendingOutage returns the outage that covers a retired device's pending slots if the agent stops before they have
// records.
func pendingOutage(e ledger.Enrollment) *sdk.Outage {
	return &sdk.Outage{
		Source:  e.Source,
		From:    e.Pending.From,
		To:      e.Pending.To,
		Quality: sdk.BadOutOfService,
		Reason:  ledger.NotRunning,
	}
}

// retire returns the devices of the old roll that have pending slots once the next roll applies, from an instant on.
func retire(l *ledger.Ledger, old, next []ledger.Enrollment, instant time.Time) ([]ledger.Enrollment, error) {
	nextSchedules := make(map[ledger.Key]clock.Schedule, len(next))
	for _, e := range next {
		nextSchedules[ledger.KeyOf(e.Source)] = clock.Of(e.Source)
	}

	var retired []ledger.Enrollment
	for _, e := range old {
		key := ledger.KeyOf(e.Source)
		schedule := clock.Of(e.Source)
		if !e.First.IsZero() && nextSchedules[key] != schedule {
			state, err := l.State(key, instant)
			if err != nil {
				return nil, err
			}
			if state != nil {
				e = ledger.Enrollment{Source: e.Source, Pending: ledger.Period{From: state.Due, To: schedule.Next(instant)}}
			}
		}
		if hasPendingSlots(e) {
			retired = append(retired, e)
		}
	}
	return retired, nil
}

// retiredAtStop returns the devices that had pending slots in the previous agent's last segment. For a device that is
// back on the roll, the pending slots end where polling is about to resume.
func retiredAtStop(folder *seglog.Folder, lastSegment int64, roll []ledger.Enrollment) ([]ledger.Enrollment, error) {
	files := folder.NewPassiveReader()
	defer files.Close()
	lastRoll, err := NewReader(files).RollOf(lastSegment)
	if err != nil {
		return nil, err
	}

	firstSlots := make(map[ledger.Key]time.Time, len(roll))
	for _, e := range roll {
		firstSlots[ledger.KeyOf(e.Source)] = e.First
	}
	var retired []ledger.Enrollment
	for _, e := range lastRoll {
		first := firstSlots[ledger.KeyOf(e.Source)]
		if !first.IsZero() && first.Before(e.Pending.To) {
			e.Pending.To = first
		}
		if hasPendingSlots(e) {
			retired = append(retired, e)
		}
	}
	return retired, nil
}
