package revise

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// OtherAgents is the agents, if there are any, that may hold readings of this agent's devices. A store that such an
// agent once had counts as one.
type OtherAgents interface {
	// Exist reports whether there are any. It asks nobody.
	Exist() bool
	// Runs returns their runs of some devices in [from, to), which can be folded. With requireAll it fails
	// unless every agent answers, and otherwise it leaves out those that do not.
	Runs(devices []ledger.Key, from, to time.Time, requireAll bool) (map[ledger.Key][]ledger.Run, error)
	// Readings returns their readings in some windows, in no order. It fails unless every agent answers.
	Readings(windows []Window) ([]*sdk.Reading, error)
}

// settleWithOtherAgents removes the offered values that lose against another agent's, so that the policy holds across
// agents, and stores those that replace another agent's Good value. It returns the slots that are left to commit,
// and the other agents' runs in their quarter hours.
func (r *Reviser) settleWithOtherAgents(
	slots []slotOffers, offer Offer, tally *Tally,
) ([]slotOffers, map[ledger.Key][]ledger.Run, error) {
	devices := map[ledger.Key]bool{}
	for _, offers := range slots {
		devices[ledger.KeyOf(offers[0].Source)] = true
	}
	keys := slices.SortedFunc(maps.Keys(devices), ledger.Key.Compare)

	// A device's own log is right whichever agent has the slot. An imported table may contradict what another agent
	// holds, so every agent must answer.
	requireAll := offer.Flag == sdk.Imported
	first, last := firstAndLast(slots)
	// The period is widened to quarter hours, since a replacement is about all of one.
	runs, err := r.OtherAgents.Runs(keys, quarterOf(first), quarterOf(last).Add(quarter), requireAll)
	if err != nil {
		return nil, nil, err
	}
	if len(runs) == 0 {
		return slots, nil, nil
	}

	var remaining, contested []slotOffers
	for _, offers := range slots {
		ofDevice := runs[ledger.KeyOf(offers[0].Source)]
		slot := offers[0].Slot
		if isCountedIn(ofDevice, slot) {
			tally.refuse(pastRetention, offers.countValues())
			continue
		}
		held := slices.Collect(ledger.UnfoldWithin(ofDevice, slot, slot.Add(time.Nanosecond)))
		replaces := false
		for _, reading := range offers {
			replaces = dropLosingValues(reading, held, offer.Policy, tally) || replaces
		}
		switch {
		case replaces:
			contested = append(contested, offers)
		case offers.countValues() > 0:
			remaining = append(remaining, offers)
		}
	}
	return remaining, runs, r.replaceElsewhere(contested, runs, offer, tally)
}

// isCountedIn reports whether a slot is in a run of which only counts are left, so that it may have a Good value.
func isCountedIn(runs []ledger.Run, slot time.Time) bool {
	return slices.ContainsFunc(runs, func(run ledger.Run) bool {
		return run.IsCounted() && !slot.Before(run.From) && slot.Before(run.To)
	})
}

// dropLosingValues takes out of a reading the values that lose against other agents' runs of its slot. It reports
// whether one of the rest would replace a Good value.
func dropLosingValues(reading *sdk.Reading, runs []ledger.Run, policy Policy, tally *Tally) (replaces bool) {
	for point, offered := range cellsOf(reading) {
		if offered.value.IsZero() {
			continue
		}

		held := cell{quality: bestQualityIn(runs, reading.Source.Points[point].Name)}
		if !offerWins(policy, held, offered) {
			tally.Kept++
			dropPoint(reading, point)
			continue
		}
		replaces = replaces || held.quality == sdk.Good
	}
	return replaces
}

func dropPoint(reading *sdk.Reading, point int) {
	reading.Values[point] = sdk.Value{}
	reading.Problems = slices.DeleteFunc(reading.Problems, func(p sdk.Problem) bool { return p.Point == point })
}

// bestQualityIn returns the best quality that any of the runs has for a point.
func bestQualityIn(runs []ledger.Run, point string) sdk.Quality {
	best := sdk.BadOutOfService
	for _, run := range runs {
		if slices.Contains(run.Layout.Names, point) {
			best = sdk.BetterQuality(best, run.Qualities().Point(point))
		}
	}
	return best
}
