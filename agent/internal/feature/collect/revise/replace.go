package revise

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/merge"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Nobody can write to another member's store, or to a former one, and a summary cannot give up one of its values. So to
// replace a Good value there, this store adopts the device's whole quarter hour: it stores every store's readings of
// it as its own next revisions, and records that in an event. A report then prefers this store's summary. See
// [Adoptions].

const (
	// quarter is the length of a summary.
	quarter = 15 * time.Minute
	// slotsPerAdoption is about how many readings are fetched and stored at a time.
	slotsPerAdoption = 20_000
)

// The reasons for which a value cannot replace one in another store.
const (
	notKeptElsewhere = "another store has the slot, and its readings are past the retention, so they cannot be revised"
	otherRatio       = "another store has the slot under another ratio; " +
		"multiply the values in a table, and import that without --apply-ratio"
)

func quarterOf(t time.Time) time.Time { return t.Truncate(quarter) }

// contestedQuarter is a device's quarter hour in which offered values would replace Good ones of another store.
type contestedQuarter struct {
	Window
	offers []slotOffers
	// elsewhere has the other stores' runs in it.
	elsewhere []ledger.Run
}

// replaceElsewhere settles the offers for slots that another store has Good. runs are the other stores'.
func (r *Reviser) replaceElsewhere(
	slots []slotOffers, runs map[ledger.Key][]ledger.Run, offer Offer, tally *Tally,
) error {
	var batch []*contestedQuarter
	var size int64
	quarters := groupByQuarter(slots, runs)
	for i, q := range quarters {
		batch = append(batch, q)
		for _, run := range q.elsewhere {
			size += run.Slots()
		}
		if size < slotsPerAdoption && i+1 < len(quarters) {
			continue
		}
		if err := r.replaceInQuarters(batch, offer, tally); err != nil {
			return err
		}
		batch = nil
		size = 0
	}
	return nil
}

// adoptOwn records an adoption of the quarter hours in which this store replaces its own values, and of which no other
// store has a value. An older backup of it may be restored or merged later, and a report must then prefer this store.
func adoptOwn(r *Reviser, replaced []slotOffers, elsewhere map[ledger.Key][]ledger.Run) error {
	if len(replaced) == 0 || !r.OtherAgents.Exist() {
		return nil
	}
	var quarters []Window
	for _, q := range groupByQuarter(replaced, elsewhere) {
		if !slices.ContainsFunc(q.elsewhere, hasGoodPoint) {
			quarters = append(quarters, q.Window)
		}
	}
	if len(quarters) == 0 {
		return nil
	}
	return r.Store.Events.Record(nil, adoptionEvents(quarters, r.Clock.Now()))
}

// hasGoodPoint reports whether a point is Good in a run, or may have been.
func hasGoodPoint(run ledger.Run) bool {
	return run.IsCounted() || len(run.Problems()) < len(run.Layout.Names)
}

func groupByQuarter(slots []slotOffers, runs map[ledger.Key][]ledger.Run) []*contestedQuarter {
	var quarters []*contestedQuarter
	byStart := map[slotKey]*contestedQuarter{}
	for _, offers := range slots {
		key := quarterKeyOf(offers[0])
		q := byStart[key]
		if q == nil {
			from := quarterOf(offers[0].Slot)
			q = &contestedQuarter{Window: Window{Device: key.device, From: from, To: from.Add(quarter)}}
			q.elsewhere = slices.Collect(ledger.UnfoldWithin(runs[key.device], q.From, q.To))
			byStart[key] = q
			quarters = append(quarters, q)
		}
		q.offers = append(q.offers, offers)
	}
	return quarters
}

func quarterKeyOf(r *sdk.Reading) slotKey {
	return slotKey{device: ledger.KeyOf(r.Source), slot: quarterOf(r.Slot).UnixNano()}
}

func (r *Reviser) replaceInQuarters(quarters []*contestedQuarter, offer Offer, tally *Tally) error {
	windows := make([]Window, len(quarters))
	for i, q := range quarters {
		windows[i] = q.Window
	}
	// The others are asked before the lock is taken, so that a slow one holds up no other revision.
	theirs, err := r.OtherAgents.Readings(windows)
	if err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	versions, err := r.versionsIn(windows, theirs)
	if err != nil {
		return err
	}
	adoptions, err := adoptionsIn(r.Store, windows)
	if err != nil {
		return err
	}
	change := replacement{earlier: adoptions}
	for _, q := range quarters {
		history, err := r.History(q.Device, q.From, q.To)
		if err != nil {
			return err
		}
		change.add(q, versions[slotKey{device: q.Device, slot: q.From.UnixNano()}], history, offer, tally)
	}
	if offer.DryRun {
		return nil
	}
	return r.storeReplacement(change)
}

// slotVersions is what the stores have of one slot.
type slotVersions struct {
	own    *sdk.Reading
	theirs []*sdk.Reading
}

// versionsIn returns the readings of this store and the others, by their quarter hours and then by their slots.
func (r *Reviser) versionsIn(windows []Window, theirs []*sdk.Reading) (map[slotKey]map[int64]*slotVersions, error) {
	versions := map[slotKey]map[int64]*slotVersions{}
	entry := func(reading *sdk.Reading) *slotVersions {
		key := quarterKeyOf(reading)
		if versions[key] == nil {
			versions[key] = map[int64]*slotVersions{}
		}
		slot := reading.Slot.UnixNano()
		if versions[key][slot] == nil {
			versions[key][slot] = &slotVersions{}
		}
		return versions[key][slot]
	}
	for _, reading := range theirs {
		v := entry(reading)
		v.theirs = append(v.theirs, reading)
	}

	if err := r.Store.Readings.Flush(); err != nil {
		return nil, err
	}
	err := ReadWindows(r.Store.QueryReadings, windows, func(reading *sdk.Reading) error {
		entry(reading).own = reading
		return nil
	})
	return versions, err
}

func (v *slotVersions) all() []*sdk.Reading {
	if v.own == nil {
		return v.theirs
	}
	return append([]*sdk.Reading{v.own}, v.theirs...)
}

// contests reports whether some store has, or may have in its summaries, other values than those that stand, and a
// report could be in doubt about them. wasAdopted says that this store has adopted the quarter hour before.
func (v *slotVersions) contests(standing *sdk.Reading, wasAdopted bool) bool {
	if !slices.ContainsFunc(v.theirs, hasGoodValue) {
		return !wasAdopted
	}
	return slices.ContainsFunc(v.all(), func(other *sdk.Reading) bool {
		isReplaced := wasAdopted && v.own != nil && other.Revision < v.own.Revision
		return !isReplaced && hasOtherValue(other, standing)
	})
}

func hasOtherValue(reading, standing *sdk.Reading) bool {
	for i, value := range reading.Values {
		at := indexOfPoint(standing.Source, reading.Source.Points[i].Name)
		if at >= 0 && !value.IsZero() && value != standing.Values[at] {
			return true
		}
	}
	return false
}

// adopted returns the slot's reading as a question gets it, with a revision that no store has yet.
func (v *slotVersions) adopted() *sdk.Reading {
	var records []sdk.Record
	all := v.all()
	for _, reading := range all {
		records = append(records, reading)
	}
	next := *merge.Slot(records)[0].(*sdk.Reading)
	for _, reading := range all {
		next.Revision = max(next.Revision, reading.Revision+1)
	}
	return &next
}

func hasGoodValue(reading *sdk.Reading) bool {
	return slices.ContainsFunc(reading.Values, func(v sdk.Value) bool { return !v.IsZero() })
}

// replacement is what must be stored for some quarter hours.
type replacement struct {
	// earlier has the adoptions that this store has made before.
	earlier map[ledger.Key]Adoptions

	quarters  []Window
	adopted   []sdk.Record
	revisions []sdk.Record
}

// add settles the offers of a quarter hour. It adopts the quarter hour only if a value changes, or if an offer confirms
// a value that another store still contests.
func (c *replacement) add(
	q *contestedQuarter, versions map[int64]*slotVersions, history History, offer Offer, tally *Tally,
) {
	adopted, refusal := q.adopt(versions, history)
	wasAdopted := c.earlier[q.Device].At(q.From) != 0
	confirms := false
	var revisions []sdk.Record
	for _, offers := range q.offers {
		current := adopted[offers[0].Slot.UnixNano()]
		switch {
		case refusal != "":
			tally.refuse(refusal, offers.countValues())
		case offer.AsShown && !multipliesAlike(offers[0].Source, current.Source):
			tally.refuse(otherRatio, offers.countValues())
		default:
			keptBefore := tally.Kept
			if next := settleConflicts(current, offers, offer.Policy, tally); next != nil {
				revisions = append(revisions, next)
			} else if versions[offers[0].Slot.UnixNano()].contests(current, wasAdopted) {
				confirms = true
				tally.Replaced += tally.Kept - keptBefore
				tally.Kept = keptBefore
			}
		}
	}
	if len(revisions) == 0 && !confirms {
		return
	}

	c.quarters = append(c.quarters, q.Window)
	c.revisions = append(c.revisions, revisions...)
	for _, slot := range slices.Sorted(maps.Keys(adopted)) {
		c.adopted = append(c.adopted, adopted[slot])
	}
}

// adopt returns the next revision of each slot in which another store has a Good value, or why this store cannot take
// them all.
func (q *contestedQuarter) adopt(
	versions map[int64]*slotVersions, history History,
) (adopted map[int64]*sdk.Reading, refusal string) {
	adopted = map[int64]*sdk.Reading{}
	for _, run := range q.elsewhere {
		if !hasGoodPoint(run) {
			continue
		}
		for slot := run.From; slot.Before(run.To); slot = slot.Add(run.Interval) {
			v := versions[slot.UnixNano()]
			if v == nil || !slices.ContainsFunc(v.all(), hasGoodValue) {
				return nil, notKeptElsewhere
			}
			next := v.adopted()
			adopted[slot.UnixNano()] = next
			if v.own != nil {
				continue
			}
			if _, refusal := emptyReadingAt(next.Source, slot, history); refusal != "" {
				return nil, refusal
			}
		}
	}
	return adopted, ""
}

// multipliesAlike reports whether a stored source has the factors with which the offered values were multiplied.
func multipliesAlike(offered, stored *sdk.Source) bool {
	for i, point := range offered.Points {
		at := indexOfPoint(stored, point.Name)
		if at >= 0 && stored.Meter.Factor(at) != offered.Meter.Factor(i) {
			return false
		}
	}
	return true
}

// storeReplacement stores in an order that leaves every figure right if the agent dies halfway. The adopted readings
// change no value, and the new values come only when a report is sure to prefer them.
func (r *Reviser) storeReplacement(change replacement) error {
	if len(change.quarters) == 0 {
		return nil
	}
	if err := r.Store.Readings.Append(change.adopted); err != nil {
		return err
	}
	if err := r.Store.Events.Record(nil, adoptionEvents(change.quarters, r.Clock.Now())); err != nil {
		return err
	}
	return r.Store.Readings.Append(change.revisions)
}
