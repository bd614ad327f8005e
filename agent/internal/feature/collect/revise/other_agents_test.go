package revise

import (
	"maps"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// agentWithRuns is another agent that has some runs of the device twoPoints.
type agentWithRuns struct {
	noOtherAgents
	runs []ledger.Run
}

func (a agentWithRuns) Runs([]ledger.Key, time.Time, time.Time, bool) (map[ledger.Key][]ledger.Run, error) {
	return map[ledger.Key][]ledger.Run{ledger.KeyOf(twoPoints): a.runs}, nil
}

func TestAnImportGoesByEachSlotOfAnotherAgentsFoldedRuns(t *testing.T) {
	shares := []ledger.Share{{Quality: sdk.Good, Slots: 3}, {Quality: sdk.BadTimeout, Slots: 1}}
	for name, c := range map[string]struct {
		mix                  *ledger.Mix
		slotLength           time.Duration
		added, kept, refused int
	}{
		"a gap in the third slot": {mix: &ledger.Mix{Shares: shares, Places: []byte{3}}, added: 2, kept: 6},
		"counts":                  {mix: &ledger.Mix{Shares: shares}, refused: 8},
		"every other slot":        {slotLength: time.Second, added: 4, kept: 4},
	} {
		withAgent(t, t.TempDir(), func(a *testAgent) {
			run := ledger.Run{From: a.slot, To: a.slot.Add(4 * time.Second), Interval: 2 * time.Second, Quality: sdk.Good}
			run.Layout = &ledger.Layout{Names: []string{"first", "second"}}
			run.SlotLength = c.slotLength
			if c.mix != nil {
				c.mix.From = a.slot.UnixNano()
				run.Mix = c.mix
				run.Interval = time.Second
				run.Quality = sdk.BadTimeout
			}
			a.reviser.OtherAgents = agentWithRuns{runs: []ledger.Run{run}}

			offer := Offer{Flag: sdk.Imported, Policy: KeepFirst}
			for range 4 {
				offer.Readings = append(offer.Readings, a.newReading(1, 2))
				a.slot = a.slot.Add(time.Second)
			}
			var tally Tally
			must(a.t, a.reviser.Revise(offer, &tally))
			if tally.Added != c.added || tally.Kept != c.kept || tally.Refused[pastRetention] != c.refused {
				a.t.Errorf("%s: the tally is %+v", name, tally)
			}
		})
	}
}

func TestAnImportTakesTheTagsOfFarNeighborsAndReadsNothingBetween(t *testing.T) {
	withAgent(t, t.TempDir(), func(a *testAgent) {
		middle := a.slot.Add(-time.Hour)
		storeWithOldTags := func(device string, distances ...time.Duration) {
			then := *twoPoints
			then.Device = device
			then.Tags = map[string]string{"room": "old"}
			for _, distance := range distances {
				reading := a.newReading(1, 2)
				reading.Source = &then
				reading.Slot = middle.Add(distance)
				a.storePolled(reading)
			}
		}
		storeWithOldTags("a", -time.Hour, time.Hour)
		storeWithOldTags("b", -30*time.Minute, -time.Minute, time.Minute, 30*time.Minute)

		a.slot = middle
		other := a.newReading(1, 2)
		other.Source = new(*twoPoints)
		other.Source.Device = "b"
		timelines, err := a.reviser.timelinesOf([]*sdk.Reading{a.newReading(1, 2), other})
		must(a.t, err)
		for key, line := range timelines {
			then := line.at(middle)
			if len(line.spans) != 2 || then == nil || !maps.Equal(then.source.Tags, map[string]string{"room": "old"}) {
				a.t.Errorf("%s has the spans %v, and was %+v", key.Device, line.spans, then)
			}
		}
	})
}
