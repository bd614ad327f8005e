package backfill

import (
	"cmp"
	"slices"
	"sort"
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

// Reviser is the one way in for values that were not polled live. Conflicts are
// settled here, once, and never left to a database.
type Reviser struct {
	Store *store.Store
	Chain *check.Chain
	Clock clock.Clock
	// Rechecks is the queue that observes the store.
	Rechecks *RecheckQueue
	// Elsewhere, in a fleet, returns the other members' runs of some devices. With
	// all, it fails unless every member answers.
	Elsewhere func(keys []ledger.Key, from, to time.Time, all bool) (map[ledger.Key][]ledger.Run, error)
	// DisabledParents returns the meters between a device and its nearest enabled parent, from the device up. It may be nil.
	DisabledParents func(ledger.Key) []ledger.Key
	Lately          Lately

	mu sync.Mutex // one reviser at a time; live polls only add slots that it leaves alone
}

// Offer is readings, each with some of its device's values, for slots in the past.
type Offer struct {
	Readings []*sdk.Reading
	// Flag says where they come from. With none, they are the store's own, and have been checked.
	Flag   sdk.Flags
	Policy Policy
	DryRun bool
	// AsShown is set if the values are as the meter shows them, and are to be multiplied by the ratios of their slots.
	AsShown bool
}

// Revise stores what the policy admits, and adds to the tally. Of readings for
// one slot, the first in the list came first. progress is told how many are done.
func (v *Reviser) Revise(o Offer, tally *Tally, progress func(done int)) error {
	now := v.Clock.Now().Truncate(time.Millisecond).UTC()
	slices.SortStableFunc(o.Readings, func(a, b *sdk.Reading) int {
		return cmp.Or(a.Slot.Compare(b.Slot), ledger.KeyOf(a.Source).Compare(ledger.KeyOf(b.Source)))
	})
	var slots [][]*sdk.Reading
	for i, r := range o.Readings {
		if o.Flag != 0 {
			r.CollectedAt = now
			r.Flags = o.Flag
		}
		if i == 0 || keyOf(r) != keyOf(o.Readings[i-1]) {
			slots = append(slots, nil)
		}
		slots[len(slots)-1] = append(slots[len(slots)-1], r)
	}
	if o.Flag != 0 {
		if err := v.useFormerParents(o.Readings); err != nil {
			return err
		}
		if err := v.useFactsOfSlots(o, tally); err != nil {
			return err
		}
		for _, r := range o.Readings {
			check.FlagDeviceReported(r)
		}
		answered, err := v.checkPast(o.Readings)
		if err != nil {
			return err
		}
		if !answered && !o.DryRun {
			// Once stored, they are to be checked again as one series, however far apart they are.
			last := o.Readings[len(o.Readings)-1]
			defer v.Rechecks.add(ledger.Period{From: o.Readings[0].Slot, To: last.Slot.Add(last.Source.Interval)})
		}
	}
	done := 0
	for chunk := range slices.Chunk(slots, slotsPerCommit) {
		if err := v.commit(chunk, o, tally); err != nil {
			return err
		}
		for _, offers := range chunk {
			done += len(offers)
		}
		progress(done)
	}
	return nil
}

type slotKey struct {
	ledger.Key
	slot int64
}

func keyOf(r *sdk.Reading) slotKey { return slotKey{ledger.KeyOf(r.Source), r.Slot.UnixNano()} }

// history is what the ledger says of a device in a period.
type history struct {
	runs   []ledger.Run
	due    time.Time // the first slot that is still the poller's
	onRoll bool
}

func (v *Reviser) historyOf(key ledger.Key, from, to time.Time) (h history, err error) {
	err = v.Store.Ledger(func(l *ledger.Ledger) error {
		runs, err := l.Runs(key, from, to)
		h.runs = slices.Clone(runs)
		state, failure := l.State(key, v.Clock.Now())
		h.onRoll = state != nil
		if h.onRoll {
			h.due = state.Due
		}
		return cmp.Or(err, failure)
	})
	return h, err
}

// reaching returns the first run that reaches into [from, to).
func (h history) reaching(from, to time.Time) (ledger.Run, bool) {
	i := sort.Search(len(h.runs), func(i int) bool { return h.runs[i].To.After(from) })
	if i == len(h.runs) || !h.runs[i].From.Before(to) {
		return ledger.Run{}, false
	}
	return h.runs[i], true
}

func (v *Reviser) commit(slots [][]*sdk.Reading, o Offer, tally *Tally) error {
	if v.Elsewhere != nil && o.Flag != 0 {
		var err error
		slots, err = v.yield(slots, o, tally)
		if len(slots) == 0 {
			return err
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	// A revision that waits for the disk would not be found below, and be made twice.
	if err := v.Store.Append(nil); err != nil {
		return err
	}
	from := slots[0][0].Slot
	last := slots[len(slots)-1][0].Slot
	histories := map[ledger.Key]history{}
	stored := map[slotKey]*sdk.Reading{}
	for _, offers := range slots {
		key := keyOf(offers[0])
		if _, known := histories[key.Key]; !known {
			h, err := v.historyOf(key.Key, from, last.Add(offers[0].Source.Interval))
			if err != nil {
				return err
			}
			histories[key.Key] = h
		}
		stored[key] = nil
	}
	reader := v.Store.Reader()
	defer reader.Close()
	err := reader.Query(store.Query{
		From: from,
		To:   last.Add(1),
		Source: func(s *sdk.Source) bool {
			_, wanted := histories[ledger.KeyOf(s)]
			return wanted
		},
	}, func(record sdk.Record) error {
		if r, ok := record.(*sdk.Reading); ok && r.Revision > 0 {
			if _, wanted := stored[keyOf(r)]; wanted {
				stored[keyOf(r)] = r
			}
		}
		return nil
	})
	var revisions []sdk.Record
	for _, offers := range slots {
		key := keyOf(offers[0])
		standing, refusal := histories[key.Key].standing(offers[0], stored[key])
		if refusal != "" {
			tally.refuse(refusal, valuesIn(offers...))
		} else if next := settle(standing, offers, o.Policy, tally); next != nil {
			revisions = append(revisions, next)
		}
	}
	if err != nil || o.DryRun {
		return err
	}
	return v.Store.Append(revisions)
}

// standing returns what an offer is settled against, or why it cannot be. For a
// slot with no reading that is revision 0, with every point open.
func (h history) standing(offer, stored *sdk.Reading) (_ *sdk.Reading, refusal string) {
	if stored != nil {
		return stored, ""
	}
	source := offer.Source
	empty := sdk.Problem{
		Point:   sdk.AllPoints,
		Quality: sdk.BadOutOfService,
		Reason:  "the device was not polled then, and no value was given for this point",
	}
	switch run, recorded := h.reaching(offer.Slot, offer.Slot.Add(source.Interval)); {
	case h.onRoll && !offer.Slot.Before(h.due) || offer.Slot.After(offer.CollectedAt):
		return nil, "the slot is still to be polled"
	case !recorded:
	case offer.Slot.Before(run.From) || !run.Schedule().Slot(offer.Slot).Equal(offer.Slot):
		return nil, "the device had other slots then"
	case !run.Outage:
		return nil, "the slot's reading is past the retention, so it cannot be revised"
	default:
		empty.Quality = run.Quality
		empty.Reason = run.Reason
		if run.Interval != source.Interval {
			source = new(*source)
			source.Interval, source.Offset = run.Interval, run.Schedule().Offset
		}
	}
	return &sdk.Reading{
		Source:   source,
		Slot:     offer.Slot,
		Values:   make([]sdk.Value, len(source.Points)),
		Problems: []sdk.Problem{empty},
	}, ""
}
