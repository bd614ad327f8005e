package fleet

import (
	"fmt"
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// This file has what lets a member go on after etcd has been wiped, or restored from an old snapshot.

// saveState saves the links that are polled, who the members are, and since when the fleet has had each device.
func (m *member) saveState() {
	m.saved.Held = slices.Sorted(maps.Keys(m.local.polledLinks()))
	m.mu.RLock()
	// A view without this member's lease is not that of a session. It may show etcd just as it is being wiped.
	if m.view.alive[m.name()].Run == m.runID {
		m.saved.remember(m.view)
	}
	m.mu.RUnlock()
	m.writeSavedState()
}

func (m *member) writeSavedState() {
	if err := m.saved.save(m.dataDir); err != nil {
		m.log.Error("cannot save which links this member holds, for a start without etcd", "error", err)
	}
	if err := m.tenures.save(m.dataDir); err != nil {
		m.log.Error("cannot save since when the fleet has had its devices", "error", err)
	}
}

// remember takes the members, and those that have been forgotten, from a view.
func (s *savedState) remember(v *view) {
	s.Members = nil
	for _, name := range v.members() {
		s.Members = append(s.Members, v.cards[name])
	}
	s.Forgotten = maps.Clone(v.forgotten)
}

// repairs is what etcd lacks of a member's saved state.
type repairs struct {
	restoreCards []card
	deleteCards  []string
	forgotten    map[string]time.Time
}

// repairsOf compares the saved state with what etcd holds.
func (s *savedState) repairsOf(v *view) repairs {
	r := repairs{forgotten: map[string]time.Time{}}
	forgotten := maps.Clone(v.forgotten)
	for name, at := range s.Forgotten {
		if known, ok := forgotten[name]; !ok || at.After(known) {
			forgotten[name] = at
			r.forgotten[name] = at
		}
	}
	isForgotten := func(c card) bool {
		at, ok := forgotten[c.Name]
		return ok && !c.Joined.After(at)
	}

	for _, c := range s.Members {
		if _, listed := v.cards[c.Name]; !listed && !isForgotten(c) {
			r.restoreCards = append(r.restoreCards, c)
		}
	}
	for _, name := range v.members() {
		if isForgotten(v.cards[name]) && !v.isAlive(name) {
			r.deleteCards = append(r.deleteCards, name)
		}
	}
	return r
}

// applyTo makes the repairs in a view.
func (r repairs) applyTo(v *view) {
	maps.Copy(v.forgotten, r.forgotten)
	for _, c := range r.restoreCards {
		v.cards[c.Name] = c
	}
	for _, name := range r.deleteCards {
		delete(v.cards, name)
	}
}

// repairMembers gives etcd back the members that it has lost, so that one that is still down is named as unreachable,
// and takes out those that have been forgotten. It changes the view likewise, which must not be in use yet.
func (s *session) repairMembers(v *view) error {
	e := s.etcd
	s.member.moving.Lock()
	r := s.member.saved.repairsOf(v)
	s.member.moving.Unlock()
	var ops []clientv3.Op
	for name, at := range r.forgotten {
		ops = append(ops, e.putOp(forgottenKeys+name, at))
	}
	// A member that has joined meanwhile keeps the card that it has written.
	for _, c := range r.restoreCards {
		restore := []clientv3.Op{e.putOp(cardKeys+c.Name, c)}
		ops = append(ops, clientv3.OpTxn(e.ifUnchanged(cardKeys+c.Name, 0), restore, nil))
	}
	for _, name := range r.deleteCards {
		remove := []clientv3.Op{e.deleteOp(cardKeys + name)}
		ops = append(ops, clientv3.OpTxn(e.ifUnchanged(aliveKeys+name, 0), remove, nil))
	}
	for chunk := range slices.Chunk(ops, maxTransactionOps) {
		if _, err := e.commit(s.ctx, nil, chunk...); err != nil {
			return err
		}
	}
	r.applyTo(v)
	return nil
}

// noteUnwatched notes since when this member has not seen who holds the links, unless it knows an earlier time.
func (m *member) noteUnwatched(since time.Time) {
	if m.saved.UnwatchedSince.IsZero() {
		m.saved.UnwatchedSince = since.UTC()
	}
}

// learnFromClaims takes from the claims what this member must remember of them.
func (r *rebalancer) learnFromClaims() {
	m := r.member
	m.local.recordDowntime(m.tenures.learn(m.view.claims, m.local.polledLinks(), m.now()))
	for link := range r.session.topology.links {
		if m.view.claims[link].Holder == "" {
			return
		}
	}
	m.saved.UnwatchedSince = time.Time{}
}

// firstClaimFrom returns the time from which this member answers for a link that has no claim. If the fleet has had the
// link before, that is early enough for the next holder to record the outage, should this member die before it has.
func (r *rebalancer) firstClaimFrom(link string) time.Time {
	m := r.member
	starts := m.tenures.onLink(link, r.session.topology.links[link].devices)
	if starts == nil || m.saved.UnwatchedSince.IsZero() {
		return m.now().UTC()
	}
	tenure := time.UnixMilli(slices.Max(starts)).UTC()
	return slices.MaxFunc([]time.Time{tenure, m.saved.UnwatchedSince.Add(-takeOverTime)}, time.Time.Compare)
}

// outdatedTenures lists the links whose claims lack a tenure that this member has begun. It leaves out those in skip.
func (r *rebalancer) outdatedTenures(skip []string) []string {
	skipped := map[string]bool{}
	for _, link := range skip {
		skipped[link] = true
	}
	return slices.DeleteFunc(r.polledByOwnClaim(), func(link string) bool {
		starts := r.member.tenures.onLink(link, r.session.topology.links[link].devices)
		return starts == nil || slices.Equal(r.member.view.claims[link].Since, starts) || skipped[link]
	})
}

func (m *member) lineup() lineup {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.trouble != "" {
		return lineup{}
	}
	var runs, folders []string
	for _, name := range m.view.members() {
		if !m.view.isAlive(name) {
			return lineup{}
		}
		runs = append(runs, m.view.alive[name].Run)
		folders = append(folders, m.view.alive[name].Folder)
	}
	// A member can have joined and been forgotten since the last search.
	for _, name := range slices.Sorted(maps.Keys(m.view.forgotten)) {
		folders = append(folders, fmt.Sprint(name, m.view.forgotten[name].Unix()))
	}
	return lineup{runs: fmt.Sprint(runs), folders: fmt.Sprint(folders)}
}
