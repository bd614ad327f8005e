package revise

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// These are reasons for refusing a slot.
const (
	stillToPoll   = "the slot is still to be polled"
	pastRetention = "the slot's reading is past the retention, so it cannot be revised"
	finalDay      = "the day's summary is coarse, and some of its readings are past the retention, so it cannot be revised"
)

// commit resolves the offers for some slots, which are in order, against the stored readings, and appends the
// revisions. Of the offer it uses only Policy and DryRun. elsewhere has the other stores' runs.
func (r *Reviser) commit(slots []slotOffers, elsewhere map[ledger.Key][]ledger.Run, offer Offer, tally *Tally) error {
	if len(slots) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()

	// A revision that still waits for the disk would not be found below, and be made twice.
	if err := r.Store.Readings.Flush(); err != nil {
		return err
	}
	histories, err := r.historiesOf(slots)
	if err != nil {
		return err
	}
	stored, err := r.storedReadings(slots, histories)
	if err != nil {
		return err
	}

	finalDays := finalDaysOf(r.Store)
	var revisions []sdk.Record
	var replaced []slotOffers
	for _, offers := range slots {
		key := slotKeyOf(offers[0])
		current := stored[key]
		if current != nil && finalDays.Has(current.Slot) {
			tally.refuse(finalDay, offers.countValues())
			continue
		}
		if current == nil {
			var refusal string
			current, refusal = emptyReadingFor(offers[0], histories[key.device])
			if refusal != "" {
				tally.refuse(refusal, offers.countValues())
				continue
			}
		}
		replacedBefore := tally.Replaced
		if next := settleConflicts(current, offers, offer.Policy, tally); next != nil {
			revisions = append(revisions, next)
		}
		if tally.Replaced > replacedBefore {
			replaced = append(replaced, offers)
		}
	}

	if offer.DryRun {
		return nil
	}
	if err := adoptOwn(r, replaced, elsewhere); err != nil {
		return err
	}
	return r.Store.Readings.Append(revisions)
}

func finalDaysOf(s *store.Store) store.FinalDays {
	reader := s.Reader()
	defer reader.Close()
	return reader.FinalDays()
}

// firstAndLast returns the first and the last of some slots.
func firstAndLast(slots []slotOffers) (first, last time.Time) {
	return slots[0][0].Slot, slots[len(slots)-1][0].Slot
}

// historiesOf returns the history of each device that has one of the slots.
func (r *Reviser) historiesOf(slots []slotOffers) (map[ledger.Key]History, error) {
	first, last := firstAndLast(slots)
	histories := map[ledger.Key]History{}
	for _, offers := range slots {
		source := offers[0].Source
		key := ledger.KeyOf(source)
		if _, ok := histories[key]; ok {
			continue
		}

		history, err := r.History(key, first, last.Add(source.Interval))
		if err != nil {
			return nil, err
		}
		histories[key] = history
	}
	return histories, nil
}

// storedReadings returns the latest revision of each slot, or nil for one that has no reading.
func (r *Reviser) storedReadings(slots []slotOffers, devices map[ledger.Key]History) (map[slotKey]*sdk.Reading, error) {
	stored := make(map[slotKey]*sdk.Reading, len(slots))
	for _, offers := range slots {
		stored[slotKeyOf(offers[0])] = nil
	}

	first, last := firstAndLast(slots)
	query := store.Query{
		From: first,
		To:   last.Add(time.Nanosecond),
		Source: func(source *sdk.Source) bool {
			_, ok := devices[ledger.KeyOf(source)]
			return ok
		},
	}

	err := r.Store.QueryReadings(query, onlyReadings(func(reading *sdk.Reading) error {
		key := slotKeyOf(reading)
		if _, ok := stored[key]; ok {
			stored[key] = reading
		}
		return nil
	}))
	return stored, err
}

// emptyReadingFor returns what an offer is compared with when its slot has no stored reading: a revision 0, in which
// every point accepts any value. If the slot cannot take a value, it returns the reason instead.
func emptyReadingFor(offered *sdk.Reading, history History) (empty *sdk.Reading, refusal string) {
	if offered.Slot.After(offered.CollectedAt) {
		return nil, stillToPoll
	}
	return emptyReadingAt(offered.Source, offered.Slot, history)
}

func emptyReadingAt(source *sdk.Source, slot time.Time, history History) (empty *sdk.Reading, refusal string) {
	if history.IsStillToPoll(slot) {
		return nil, stillToPoll
	}

	run, recorded := history.RunIn(slot, slot.Add(source.Interval))
	if !recorded {
		const reason = "the device was not polled then, and no value was given for this point"
		return newEmptyReading(source, slot, sdk.BadOutOfService, reason), ""
	}
	if slot.Before(run.From) || !run.Schedule().Slot(slot).Equal(slot) {
		return nil, "the device had other slots then"
	}
	if !run.Outage {
		return nil, pastRetention
	}

	if run.Interval != source.Interval {
		source = new(*source)
		source.Interval = run.Interval
		source.Offset = run.Schedule().Offset
	}
	return newEmptyReading(source, slot, run.Quality, run.Reason), ""
}

func newEmptyReading(source *sdk.Source, slot time.Time, quality sdk.Quality, reason string) *sdk.Reading {
	reading := blankReading(source, slot)
	reading.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: quality, Reason: reason}}
	return reading
}

// blankReading returns a reading with neither values nor problems.
func blankReading(source *sdk.Source, slot time.Time) *sdk.Reading {
	return &sdk.Reading{Source: source, Slot: slot, Values: make([]sdk.Value, len(source.Points))}
}
