// Package revise stores values for slots in the past: those from a device's log, from
// an import, and from a second check. It settles their conflicts with what is stored,
// once and in the core, and writes the outcome as a new revision of the reading.
//
// Start reading at [Reviser.Revise]. The conflict rule is in conflict.go, and the
// second check of values that missed a processor is in recheck.go.
package revise

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// slotsPerCommit keeps live readings from waiting long behind an import.
const slotsPerCommit = 2000

// Reviser is the one way into the store for values that were not polled live.
type Reviser struct {
	Store *store.Store
	Chain *check.Chain
	Clock clock.Clock
	// Rechecks is the queue that observes the store.
	Rechecks *RecheckQueue
	// OtherAgents may hold readings of the same devices.
	OtherAgents OtherAgents
	// DisabledParents returns the meters between a device and its nearest enabled
	// parent, from the device up. It may be nil.
	DisabledParents func(ledger.Key) []ledger.Key

	// mu admits one commit at a time. Live polls need not take it, since they only
	// add slots that a commit leaves alone.
	mu sync.Mutex
}

// Offer is readings, each with some of its device's values, for slots in the past.
type Offer struct {
	// Readings may be in any order. Of several for one slot, the first counts as the earliest.
	Readings []*sdk.Reading
	// Flag says where they come from: sdk.Backfilled or sdk.Imported.
	Flag   sdk.Flags
	Policy Policy
	DryRun bool
	// AsShown is set if the values are as the meter shows them, and are still to be
	// multiplied by the ratios that applied in their slots.
	AsShown bool
}

// Revise checks the offered values, stores those that the policy admits, and adds to the tally.
func (r *Reviser) Revise(offer Offer, tally *Tally) error {
	if len(offer.Readings) == 0 {
		return nil
	}
	if err := r.completeReadings(offer, tally); err != nil {
		return err
	}

	answered, err := r.checkPast(offer.Readings)
	if err != nil {
		return err
	}
	if !answered && !offer.DryRun {
		// Once the values are stored, they must be rechecked as one series, however far apart they are.
		first := offer.Readings[0]
		last := offer.Readings[len(offer.Readings)-1]
		defer r.Rechecks.add(ledger.Period{From: first.Slot, To: last.Slot.Add(last.Source.Interval)})
	}

	for chunk := range slices.Chunk(groupBySlot(offer.Readings), slotsPerCommit) {
		remaining, elsewhere, err := r.settleWithOtherAgents(chunk, offer, tally)
		if err != nil {
			return err
		}
		if err := r.commit(remaining, elsewhere, offer, tally); err != nil {
			return err
		}
	}
	return nil
}

// completeReadings sorts the offered readings, and gives each the flags, parent, tags and ratios that a poll in its
// slot would have had.
func (r *Reviser) completeReadings(offer Offer, tally *Tally) error {
	sortBySlot(offer.Readings)
	now := r.Clock.Now().Truncate(time.Millisecond).UTC()
	for _, reading := range offer.Readings {
		reading.CollectedAt = now
		reading.Flags = offer.Flag
	}

	if err := r.useFormerParents(offer.Readings); err != nil {
		return err
	}
	if err := r.usePastDevices(offer, tally); err != nil {
		return err
	}

	// This comes last, since multiplying a suspect value clears its problem's flags.
	for _, reading := range offer.Readings {
		check.FlagDeviceReported(reading)
	}
	return nil
}

// slotKey names one slot of one device.
type slotKey struct {
	device ledger.Key
	slot   int64
}

func slotKeyOf(r *sdk.Reading) slotKey {
	return slotKey{device: ledger.KeyOf(r.Source), slot: r.Slot.UnixNano()}
}

// slotOffers is the readings that are offered for one slot of one device. It is never empty.
type slotOffers []*sdk.Reading

func sortBySlot(readings []*sdk.Reading) {
	slices.SortStableFunc(readings, func(a, b *sdk.Reading) int {
		return cmp.Or(a.Slot.Compare(b.Slot), ledger.KeyOf(a.Source).Compare(ledger.KeyOf(b.Source)))
	})
}

// groupBySlot takes readings in the order of sortBySlot.
func groupBySlot(readings []*sdk.Reading) []slotOffers {
	var slots []slotOffers
	for i, reading := range readings {
		if i == 0 || slotKeyOf(reading) != slotKeyOf(readings[i-1]) {
			slots = append(slots, nil)
		}
		last := len(slots) - 1
		slots[last] = append(slots[last], reading)
	}
	return slots
}
