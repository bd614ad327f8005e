package backfill

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Fetch offers the period [from, to) of a device's log, whatever its age and the
// attempts so far. It passes over stretches in which the policy could admit nothing,
// and tells progress the start of each stretch.
func (b *Backfill) Fetch(
	ctx context.Context, device Device, from, to time.Time,
	offer revise.Offer, tally *revise.Tally, progress func(time.Time),
) error {
	stretch := slotsPerWalk * device.Source.Interval
	if to.Sub(from) > stretch {
		// The first stretches can be far from any polled value, so the log is audited at
		// the period's end before they are stored. A failure to read is ignored here,
		// since each stretch has an audit of its own that will meet it.
		err := b.newAudit(device, to, to).checkSurroundings(ctx)
		if isWrongLog(err) {
			return err
		}
	}

	offer.AsShown = true
	for start := from; start.Before(to); start = start.Add(stretch) {
		end := clamp(start.Add(stretch), start, to)
		history, err := b.Reviser.History(ledger.KeyOf(device.Source), start, end)
		if err != nil {
			return err
		}
		progress(start)
		if offer.Policy != revise.KeepLast && b.isAllGood(device.Source, history, start, end) {
			continue
		}

		isPast := func(slot time.Time) bool { return !history.IsStillToPoll(slot) }
		readings, readErr := b.readSlots(ctx, walk{device: device, history: history, from: start, to: end, wants: isPast})

		// What was read before an error is stored too.
		offer.Readings = readings
		err = b.Reviser.Revise(offer, tally)
		if readErr != nil || err != nil {
			return errors.Join(readErr, err)
		}
	}
	return nil
}

// isAllGood reports whether each slot of [from, to) is Good in this store, whose history is given, or in another.
func (b *Backfill) isAllGood(source *sdk.Source, history revise.History, from, to time.Time) bool {
	schedule := clock.Of(source)
	open := []ledger.Run{{From: schedule.Ceil(from), To: schedule.Ceil(to), Interval: source.Interval}}
	open = withoutGood(open, history.Runs)
	return len(open) == 0 || len(b.withoutFilledElsewhere(ledger.KeyOf(source), open)) == 0
}
