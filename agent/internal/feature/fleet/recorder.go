package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/coverage"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

const (
	// recorderInterval is how often the recorder looks for work that it has put off.
	recorderInterval = time.Second
	// checkTimeout is how long an outage waits for the members' answers, and finalCheckTimeout how long at a stop.
	checkTimeout      = 30 * time.Second
	finalCheckTimeout = time.Second
)

// recorder stores the outages of slots that this member did not poll itself: those that nobody polled before it took a
// link, and those whose store is lost. It first asks the members which slots they have, since a claim can be out of date.
type recorder struct {
	local   *localLinks
	peers   peer.Group
	dataDir string
	lineup  func() lineup
	// damagedSince is when the search for lost slots first met a damaged copy, since it last succeeded.
	damagedSince time.Time
}

// run returns when ctx has ended and the waiting outages are stored.
func (r *recorder) run(ctx context.Context) {
	var searching sync.WaitGroup
	defer searching.Wait()
	searching.Go(func() { r.watchForLosses(ctx) })

	// When a whole fleet starts, the others may answer a moment from now.
	othersStartedAt := time.Now().Add(leaseTTL)
	ticker := time.NewTicker(recorderInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-r.local.unchecked.added:
		case <-ticker.C:
		case <-ctx.Done():
		}
		r.recordUnpolled(ctx, checkTimeout, time.Now().Before(othersStartedAt))
	}
	r.recordUnpolled(context.WithoutCancel(ctx), finalCheckTimeout, false)
}

// recordUnpolled stores what is left of the unchecked outages once the slots that some store has are taken out. With
// needAll, it stores nothing unless every member answers.
func (r *recorder) recordUnpolled(ctx context.Context, timeout time.Duration, needAll bool) {
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	members := r.peers.Roster().Others()
	for outages := range slices.Chunk(r.local.unchecked.list(), coverage.MaxDevices) {
		keys, period := extentOf(outages)
		answers, unreachable := r.ask(asking, members, coverage.NewRequest(keys, period))
		if ctx.Err() != nil || needAll && len(unreachable) > 0 {
			return
		}
		// A member that has not answered is not waited for again.
		members = slices.DeleteFunc(members, func(p peer.Peer) bool {
			return slices.ContainsFunc(unreachable, func(a peer.Absent) bool { return a.Member == p.Name })
		})
		r.local.logStoreError(r.local.store.Readings.Append(unpolledParts(outages, answers)))
		r.local.unchecked.dropFirst(len(outages))
	}
}

// ask returns the answers of this member and of some others.
func (r *recorder) ask(ctx context.Context, others []peer.Peer, request coverage.Request) ([]coverage.Answer, peer.Unreachable) {
	own := coverage.Read(r.local.store, r.dataDir, r.local.lapses(), request, r.local.clock.Now())
	answers, unreachable := peer.AskEach[coverage.Answer](ctx, r.peers, others, coverage.Call, request)
	return append(slices.Collect(maps.Values(answers)), own), unreachable
}
