package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// awaitInterval is how often a command looks at the copies that it waits for.
	awaitInterval = 500 * time.Millisecond
	// stallTimeout is how long it waits for copies that make no progress.
	stallTimeout = time.Minute
)

// AwaitCopies waits until two members have each store of a retirement, as far as the members that are running can see
// to that. They make the copies by themselves once the retiree has left their rosters. report is told how many stores
// are on two members, and of how many. If ctx ends, the result says how far they have come.
func (r Retiree) AwaitCopies(ctx context.Context, retirement Retirement, report func(done, total int)) Retirement {
	var stores []*KeptStore
	if retirement.Own != nil {
		stores = append(stores, retirement.Own)
	}
	for i := range retirement.Others {
		stores = append(stores, &retirement.Others[i])
	}

	var lastProgress string
	progressAt := time.Now()
	for {
		fleet, err := r.askRemaining(ctx)
		if err != nil {
			return retirement
		}
		retirement.Unreachable = fleet.absent
		awaited := fleet.updateHolders(stores)
		if len(awaited) == 0 {
			retirement.Safe = retirement.isSafe(fleet.size())
			return retirement
		}
		report(len(stores)-len(awaited), len(stores))

		if progress := fleet.describeProgress(awaited); progress != lastProgress {
			lastProgress = progress
			progressAt = time.Now()
		}
		retirement.Stalled = time.Since(progressAt) > stallTimeout
		if retirement.Stalled || !sleep(ctx, awaitInterval) {
			return retirement
		}
	}
}

// updateHolders returns the ids of the stores that lack a second holder, and can get one.
func (f remaining) updateHolders(stores []*KeptStore) (awaited []string) {
	p := makePlan(answering(f.states))
	running := len(f.states)
	if f.stopped != "" {
		running--
	}
	for _, kept := range stores {
		kept.Holders = []string{}
		if where := p[kept.Store]; where != nil {
			kept.Holders = append(kept.Holders, where.holdersOf(kept.records)...)
		}
		slices.Sort(kept.Holders)
		if len(kept.Holders) == 1 && kept.Holders[0] != f.stopped && running >= wantedPlaces {
			awaited = append(awaited, kept.Store)
		}
	}
	return awaited
}

// describeProgress returns a text that changes as the copies of some stores grow.
func (f remaining) describeProgress(ids []string) string {
	var progress []any
	for _, name := range slices.Sorted(maps.Keys(f.states)) {
		for _, id := range ids {
			info, _ := findCopy(f.states[name].Copies, id)
			progress = append(progress, f.states[name].Seeding[id], info.End, info.Events)
		}
	}
	return fmt.Sprint(progress...)
}
