package view

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Polls is how a device has answered since From.
type Polls struct {
	From  time.Time `json:"from"`
	Count int       `json:"count"`
	// Failed counts the polls with a Bad point, even if backfill has since filled the slot.
	Failed int `json:"failed"`
	// These times run from the slot to the answer, so they include the wait for the link.
	MedianMS *int64 `json:"median_ms"`
	P99MS    *int64 `json:"p99_ms"`

	// answers counts the answered polls by their milliseconds.
	answers map[int64]int
	// slots has the polls that were counted, and countedElsewhere those that must not be. Both are in order.
	slots, countedElsewhere []ledger.Period
}

// add takes the readings in the order of their slots.
func (p *Polls) add(reading *sdk.Reading) {
	imported := reading.Flags&sdk.Imported != 0
	backfilled := reading.Flags&sdk.Backfilled != 0
	if imported || (backfilled && reading.Revision == 1) || reading.Quality().IsAgentFailure() {
		return // the device was not asked
	}
	if p.isCountedElsewhere(reading.Slot) {
		return
	}

	p.addSlot(reading.Slot, reading.Source.Interval)
	p.Count++
	if backfilled || reading.Quality().IsBad() {
		p.Failed++
	}
	// A device that says that a sensor is broken has answered.
	if !backfilled && !slices.ContainsFunc(reading.Problems, isPollFailure) {
		p.answers[reading.CollectedAt.Sub(reading.Slot).Milliseconds()]++
	}
}

func (p *Polls) isCountedElsewhere(slot time.Time) bool {
	for len(p.countedElsewhere) > 0 && !p.countedElsewhere[0].To.After(slot) {
		p.countedElsewhere = p.countedElsewhere[1:]
	}
	return len(p.countedElsewhere) > 0 && !p.countedElsewhere[0].From.After(slot)
}

func (p *Polls) addSlot(slot time.Time, interval time.Duration) {
	end := slot.Add(time.Nanosecond)
	if last := len(p.slots) - 1; last >= 0 && end.Sub(p.slots[last].To) <= interval {
		p.slots[last].To = end
		return
	}
	p.slots = append(p.slots, ledger.Period{From: slot, To: end})
}

func isPollFailure(problem sdk.Problem) bool { return problem.Quality.IsPollFailure() }

// computePercentiles sets MedianMS and P99MS to the least times within which 50 % and 99 % of the answers came.
func (p *Polls) computePercentiles() {
	total := 0
	for _, count := range p.answers {
		total += count
	}

	answered := 0
	for _, ms := range slices.Sorted(maps.Keys(p.answers)) {
		answered += p.answers[ms]
		if p.MedianMS == nil && 2*answered >= total {
			p.MedianMS = &ms
		}
		if p.P99MS == nil && 100*answered >= 99*total {
			p.P99MS = &ms
		}
	}
}
