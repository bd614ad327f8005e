package revise

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// OtherAgents is the agents, if there are any, that may hold readings of this agent's devices.
type OtherAgents interface {
	// Runs returns their runs of some devices in [from, to). With requireAll it fails
	// unless every agent answers, and otherwise it leaves out those that do not.
	Runs(devices []ledger.Key, from, to time.Time, requireAll bool) (map[ledger.Key][]ledger.Run, error)
}

// dropValuesHeldElsewhere removes the offered values that lose against another agent's, so that the policy holds across
// agents. It returns the slots that still have offered values.
func (r *Reviser) dropValuesHeldElsewhere(slots []slotOffers, offer Offer, tally *Tally) ([]slotOffers, error) {
	devices := map[ledger.Key]bool{}
	for _, offers := range slots {
		devices[ledger.KeyOf(offers[0].Source)] = true
	}
	keys := slices.SortedFunc(maps.Keys(devices), ledger.Key.Compare)

	// A device's own log is right whichever agent has the slot. An imported table may contradict what another agent
	// holds, so every agent must answer.
	requireAll := offer.Flag == sdk.Imported
	first, last := firstAndLast(slots)
	runs, err := r.OtherAgents.Runs(keys, first, last.Add(time.Nanosecond), requireAll)
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return slots, nil
	}

	var remaining []slotOffers
	for _, offers := range slots {
		for _, reading := range offers {
			dropLosingValues(reading, runs[ledger.KeyOf(reading.Source)], offer.Policy, tally)
		}
		if offers.countValues() > 0 {
			remaining = append(remaining, offers)
		}
	}
	return remaining, nil
}

// dropLosingValues takes out of a reading the values that cannot be stored beside other agents' runs.
func dropLosingValues(reading *sdk.Reading, runs []ledger.Run, policy Policy, tally *Tally) {
	for point, offered := range cellsOf(reading) {
		if offered.value.IsZero() {
			continue
		}

		held := cell{quality: bestQualityIn(runs, reading.Slot, reading.Source.Points[point].Name)}
		if !offerWins(policy, held, offered) {
			tally.Kept++
			dropPoint(reading, point)
			continue
		}
		if held.quality == sdk.Good {
			// There would be two Good values, and a report could not tell which is the later.
			tally.refuse("another member has the value; replace it there", 1)
			dropPoint(reading, point)
		}
	}
}

func dropPoint(reading *sdk.Reading, point int) {
	reading.Values[point] = sdk.Value{}
	reading.Problems = slices.DeleteFunc(reading.Problems, func(p sdk.Problem) bool { return p.Point == point })
}

// bestQualityIn returns the best quality that any of the runs has for a point at a slot.
func bestQualityIn(runs []ledger.Run, slot time.Time, point string) sdk.Quality {
	best := sdk.BadOutOfService
	for _, run := range runs {
		hasSlot := run.Within(slot, slot.Add(time.Nanosecond)).Slots() > 0
		if hasSlot && slices.Contains(run.Layout.Names, point) {
			best = sdk.BetterQuality(best, run.Qualities().Point(point))
		}
	}
	return best
}
