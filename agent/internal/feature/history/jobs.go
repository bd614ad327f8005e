package history

import (
	"context"
	"sync"
	"time"
)

// unwantedLimit is how long a pull may go on against the plan. One missed survey then does not interrupt a seed, and a
// source that has frozen does not hold it up for long.
const unwantedLimit = 15 * time.Second

// job is the work on one store that is under way.
type job struct {
	source   string
	wantedAt time.Time
	cancel   context.CancelFunc
	done     chan struct{}
}

// scheduler starts the work that the plan gives this member, at most one job for each store.
type scheduler struct {
	keeper  *Keeper
	self    string
	jobs    map[string]*job
	running sync.WaitGroup
	// surplusSince says, by store, since when the copy here has not been needed.
	surplusSince map[string]time.Time
}

// runJobs follows the plan until ctx ends.
func (k *Keeper) runJobs(ctx context.Context) {
	s := &scheduler{
		keeper:       k,
		self:         k.options.Peers.Roster().Self,
		jobs:         map[string]*job{},
		surplusSince: map[string]time.Time{},
	}
	defer s.running.Wait()
	for sleep(ctx, k.timing.pull) {
		p := k.currentPlan()
		s.reviewJobs(p)
		for id, where := range p {
			if s.jobs[id] == nil {
				s.startJob(ctx, id, where)
			}
		}
	}
}

// reviewJobs drops the jobs that have ended, and ends those that the plan has not wanted for a while.
func (s *scheduler) reviewJobs(p plan) {
	for id, j := range s.jobs {
		select {
		case <-j.done:
			delete(s.jobs, id)
			continue
		default:
		}
		if p[id] != nil && (p[id].source(s.self) == j.source || p[id].isSurplus(s.self)) {
			j.wantedAt = time.Now()
		}
		if time.Since(j.wantedAt) > unwantedLimit {
			j.cancel()
		}
	}
}

// startJob starts what a store needs of this member, if anything.
func (s *scheduler) startJob(ctx context.Context, id string, where *placement) {
	k := s.keeper
	if !where.isSurplus(s.self) {
		delete(s.surplusSince, id)
	} else if s.surplusSince[id].IsZero() {
		s.surplusSince[id] = time.Now()
	}

	source := where.source(s.self)
	surplusSince, isSurplus := s.surplusSince[id]
	switch {
	case source != "":
		s.start(ctx, id, source, func(ctx context.Context) bool { return k.puller.follow(ctx, id, source) })
	case isSurplus && time.Since(surplusSince) > k.timing.surplus:
		delete(s.surplusSince, id)
		best, _ := where.best()
		s.start(ctx, id, best.member, func(ctx context.Context) bool { return k.removeSurplus(ctx, id, best.member) })
	case where.isFollowed():
		k.puller.abandon(id)
	}
}

// start runs a job. work reports whether it has changed which stores this member has.
func (s *scheduler) start(ctx context.Context, id, source string, work func(context.Context) bool) {
	ctx, cancel := context.WithCancel(ctx)
	j := &job{source: source, wantedAt: time.Now(), cancel: cancel, done: make(chan struct{})}
	s.jobs[id] = j
	s.running.Go(func() {
		defer close(j.done)
		defer cancel()
		if work(ctx) {
			s.keeper.wake()
		}
	})
}

// removeSurplus deletes a copy that two others make needless, and reports whether it did.
func (k *Keeper) removeSurplus(ctx context.Context, id, source string) bool {
	t, err := k.puller.lock(ctx, id)
	if err != nil {
		return false
	}
	defer t.unlock()
	held, isHeld := findCopy(k.options.Copies.List(), id)
	if !isHeld {
		return false
	}

	// Positions cannot show that the store was restored, and has gone another way than this copy. A pull does, and then
	// keeps this copy's records as a former store.
	if err := k.puller.pull(ctx, id, source); err != nil {
		k.options.Log.Debug("a surplus copy stays, since it cannot be compared", "store", id, "error", err)
		return false
	}
	// The plan may be older than a lost disk, so the others are asked once more.
	roster := k.options.Peers.Roster()
	fleet := answering(askStates(ctx, k.options.Peers, roster.Others(), StateRequest{}).states)
	own := k.State(StateRequest{})
	own.Copies = append(own.Copies[:0], held)
	fleet[roster.Self] = member{State: own}
	if !makePlan(fleet)[id].isSurplus(roster.Self) {
		return false
	}

	if err := k.options.Copies.Remove(id); err != nil {
		k.options.Log.Warn("cannot remove a surplus copy", "store", id, "error", err)
		return false
	}
	k.options.Log.Info("removed a copy, since two other members have its store", "store", id, "of", held.Member)
	return true
}
