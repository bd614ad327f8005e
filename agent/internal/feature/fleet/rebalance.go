package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// rebalancer carries out a member's moves, in etcd and in the local agent. It lasts for one session.
type rebalancer struct {
	session *session
	member  *member
	// reconciled is set once the links that were resumed without etcd have been checked against their claims.
	reconciled bool
	adoption   adoption
}

// rebalance makes the member's moves. If one fails, the member goes by the pulses until a rebalance has succeeded.
func (r *rebalancer) rebalance() error {
	s := r.session
	m := r.member
	if !m.pulses.hasLease() {
		// The view may be outdated. The next heartbeat asks for another rebalance.
		return nil
	}
	s.confirmLinks()
	m.moving.Lock()
	defer m.moving.Unlock()
	if !m.pulses.hasEtcd() {
		r.reconciled = false
	}

	err := r.makeMoves()
	m.pulses.followPoller()
	if err != nil {
		m.meter.checkLinks()
		m.pulses.loseEtcd()
		return err
	}
	m.meter.cover(s.revision)
	m.pulses.update(func(_ stamp, state *pulseState) { state.revision = s.revision })
	return nil
}

// makeMoves takes links first, since those are not being polled.
func (r *rebalancer) makeMoves() error {
	s := r.session
	m := r.member
	r.learnFromClaims()
	self := selfState{name: m.name(), topology: s.topology, polled: m.local.polledLinks(), justJoined: s.justJoined()}
	m.pulses.update(func(now stamp, state *pulseState) { self.kept = state.observe(now, m.view) })
	self.provenBy = m.reach.provenBy()
	next, again := r.adoption.decideMoves(m.view, self, time.Now())
	m.wakeAt(again)
	m.reach.setWanted(next.wanted)
	if len(next.claim) > 0 {
		m.pulses.update(func(now stamp, state *pulseState) { next.claim = state.reserve(now, m.view, next.claim) })
	}
	m.pulses.yield(next.closeTaken)
	if c := m.capacity.Load(); c != nil && c.isFull && !s.card.Leaving {
		// A full etcd would refuse the release of a link that had been closed for it.
		next.handOver = nil
	}
	if !r.reconciled {
		// The downtime of the links that were resumed without etcd has not been recorded yet.
		next.resume = append(next.resume, r.polledByOwnClaim()...)
	}

	if err := r.takeLinks(next.resume, next.claim); err != nil {
		return err
	}
	if !r.reconciled {
		r.reconciled = true
		maps.DeleteFunc(m.fallbackLinks, func(link string, _ bool) bool { return m.view.claims[link].Holder != m.name() })
	}
	if len(next.closeTaken) > 0 {
		m.local.release(r.localContext(), next.closeTaken, m.pulses.drop)
		m.log.Warn("closed links that other members have taken", "links", len(next.closeTaken))
	}
	handOverErr := r.handOverLinks(next.handOver, self.provenBy)
	updateErr := r.updateClaims(next)
	if handOverErr != nil || updateErr != nil {
		return cmp.Or(handOverErr, updateErr)
	}

	if len(next.resume) > 0 {
		// The resumed links may be more than the member's share, so the moves must be decided again.
		m.wake()
	}
	// The state is not saved during a stop, so that a start without etcd resumes the links that were held before it.
	if !s.card.Leaving {
		m.saveState()
	}
	return nil
}

// localContext is not cancelled when the lease is lost, since a change of the local agent's links must not end half
// done.
func (r *rebalancer) localContext() context.Context {
	return context.WithoutCancel(r.session.ctx)
}

// polledByOwnClaim lists the links of the pipeline that the member polls and has claimed.
func (r *rebalancer) polledByOwnClaim() []string {
	var links []string
	for link := range r.member.local.polledLinks() {
		c := r.member.view.claims[link]
		if c.Holder == r.member.name() && !c.Released && r.session.topology.has(link) {
			links = append(links, link)
		}
	}
	return links
}

// takeLinks claims the free links, and then polls the links whose claims succeeded and the links that were already its
// own.
func (r *rebalancer) takeLinks(owned, free []string) error {
	m := r.member
	handovers, err := r.describeHandovers(slices.Concat(owned, free))
	if err != nil {
		return err
	}
	var claims []claimChange
	for _, link := range free {
		from := handovers[link].absence.from
		if from.IsZero() {
			from = r.firstClaimFrom(link)
		}
		change := r.newClaim(link, from)
		if old := m.view.claims[link]; !old.Released && old.Holder != m.name() {
			change.lostHolder = old.Holder
		}
		claims = append(claims, change)
		m.fallbackLinks[link] = true
	}

	m.hasNewFolder = false

	// Some claims may have been made in spite of an error, and those links must be polled.
	claimed, err := r.writeClaims(claims)
	m.pulses.update(func(now stamp, state *pulseState) { state.holdClaims(now, m.view, err == nil) })
	var taken []handover
	for _, link := range slices.Concat(owned, claimed) {
		taken = append(taken, handovers[link])
		delete(m.fallbackLinks, link)
	}
	if len(taken) > 0 {
		m.local.take(r.localContext(), taken)
		m.log.Info("took links", "links", len(taken), "holds", len(m.local.polledLinks()))
	}
	return err
}

// describeHandovers says, by link, what the devices of some links have missed.
func (r *rebalancer) describeHandovers(links []string) (map[string]handover, error) {
	v := r.member.view
	former := v.formerClaims(r.session.topology)
	progresses := map[string]progress{}
	handovers := map[string]handover{}
	for _, link := range links {
		current, claimed := v.claims[link]
		missed, err := r.absenceAfter(current, link, progresses)
		if err != nil {
			return nil, err
		}
		h := handover{link: link, unclaimed: !claimed, devices: current.Devices, absence: missed, moved: map[uint32]absence{}}
		h.wasHeard = progresses[current.Holder].Heard
		h.wasRemoved = current.Removed
		h.unwatchedSince = r.member.saved.UnwatchedSince
		if current.Holder == r.member.name() && !current.Released {
			h.ownClaimFrom = current.From
			h.storeLost = r.member.hasNewFolder
		}

		for _, device := range r.session.topology.links[link].devices {
			old, hasMoved := former[device]
			if !hasMoved || slices.Contains(current.Devices, device) {
				continue
			}
			if !v.isInForce(old) {
				h.moved[device], err = r.absenceAfter(old, link, progresses)
				if err != nil {
					return nil, err
				}
				continue
			}
			// The old link's claim is in force. If another member holds it, the device has missed nothing. If this
			// member does, its own store says what was missed.
			if old.Holder != r.member.name() {
				h.moved[device] = absence{}
			}
		}
		handovers[link] = h
	}
	return handovers, nil
}

// absenceAfter says from when the holder of a claim has no records for a link, and why.
// progresses keeps the members' progress, so that each is read from etcd only once.
func (r *rebalancer) absenceAfter(c claim, link string, progresses map[string]progress) (absence, error) {
	p, known := progresses[c.Holder]
	if !known && c.Holder != "" && !c.Released {
		if _, err := r.session.etcd.read(r.session.ctx, progressKeys+c.Holder, &p); err != nil {
			return absence{}, err
		}
		progresses[c.Holder] = p
	}

	// The pulse is later than etcd, unless the holder runs a version without pulses or has not been heard.
	inputs := r.session.topology.links[link].inputs
	from := c.unrecordedFrom(inputs, p)
	if heard := c.unrecordedFrom(inputs, r.member.pulses.progressOf(c.Holder)); heard.After(from) {
		from = heard
	}
	from = r.session.skipUnheardTime(c, r.session.topology.links[link], p, from)
	return absence{from: from, reason: r.absenceReason(c, link)}, nil
}

func (r *rebalancer) absenceReason(c claim, link string) string {
	pinnedTo := r.session.topology.pins[link]
	switch {
	case pinnedTo != "" && (c.Released || c.Holder == pinnedTo):
		return pinAbsenceReason(pinnedTo)
	case c.Released:
		return fmt.Sprintf("the member %s had given the link up, and no other had taken it yet", c.Holder)
	case c.Holder == r.member.name():
		return fmt.Sprintf("the member %s was not running", c.Holder)
	}
	return fmt.Sprintf("the member %s was lost, and no other had taken the link yet", c.Holder)
}

// handOverLinks releases each link as soon as it is closed, so that a slow one delays no other.
func (r *rebalancer) handOverLinks(links []string, provenBy map[string]string) error {
	if len(links) == 0 {
		return nil
	}
	m := r.member
	var err error
	m.local.release(r.localContext(), links, func(closed map[string]time.Time) {
		m.pulses.drop(closed)
		var releases []claimChange
		for link, from := range closed {
			if from.IsZero() {
				from = r.ownUnrecordedFrom(link)
			}
			release := r.newRelease(link, from)
			release.claim.To = provenBy[link]
			releases = append(releases, release)
			if !r.session.card.Leaving || r.session.topology.pins[link] == "" { // No member will take a pinned link.
				m.fallbackLinks[link] = true
			}
		}
		// After a failure the other links are still closed, and are resumed unless another member polls them.
		if err == nil {
			_, err = r.writeClaims(releases)
		}
	})
	if err != nil {
		return err
	}
	m.reach.dropProofs(links)
	m.log.Info("handed links over", "links", len(links), "holds", len(m.local.polledLinks()))
	return nil
}

// updateClaims brings the claims in line with the pipeline.
func (r *rebalancer) updateClaims(next moves) error {
	changes := r.awaitLinks(next.await)
	unpolled, err := r.describeHandovers(next.releasePinned)
	if err != nil {
		return err
	}
	for link, h := range unpolled {
		changes = append(changes, r.newRelease(link, h.absence.from))
	}
	for _, link := range slices.Concat(next.updateDevices, r.outdatedTenures(next.updateDevices)) {
		changes = append(changes, r.newClaim(link, r.ownUnrecordedFrom(link)))
	}
	for _, link := range next.releaseRemoved {
		release := r.newRelease(link, r.session.topology.since.UTC())
		release.claim.Removed = true
		changes = append(changes, release)
	}
	for _, link := range next.deleteClaim {
		changes = append(changes, claimChange{link: link, claim: claim{revision: r.member.view.claims[link].revision}})
	}
	_, err = r.writeClaims(changes)
	return err
}

// ownUnrecordedFrom returns the time from which this member may have no records for a link that it holds.
func (r *rebalancer) ownUnrecordedFrom(link string) time.Time {
	return r.member.view.claims[link].unrecordedFrom(r.session.topology.links[link].inputs, r.member.meter.measured.progress)
}

// newClaim returns this member's claim on a link, to replace the one that the view has.
func (r *rebalancer) newClaim(link string, from time.Time) claimChange {
	current := r.member.view.claims[link]
	next := claim{Holder: r.member.name(), From: from, Devices: current.Devices, revision: current.revision}
	if contents := r.session.topology.links[link]; contents != nil {
		next.Devices = contents.devices
		next.Since = r.member.tenures.onLink(link, contents.devices)
	}
	return claimChange{link: link, claim: next}
}

// newRelease returns a claim which says that this member has polled a link until a time.
func (r *rebalancer) newRelease(link string, from time.Time) claimChange {
	change := r.newClaim(link, from)
	change.claim.Released = true
	return change
}

// writeClaims returns the links whose claims it has changed, even with an error. Without an error, a link that is left
// out was changed by another member meanwhile, and the watch is about to report that.
func (r *rebalancer) writeClaims(changes []claimChange) ([]string, error) {
	s := r.session
	m := r.member
	made, err := s.etcd.writeClaims(s.ctx, changes)

	m.mu.Lock()
	defer m.mu.Unlock()
	var links []string
	for _, change := range made {
		if change.claim.Holder == "" {
			delete(m.view.claims, change.link)
		} else {
			m.view.claims[change.link] = change.claim
		}
		links = append(links, change.link)
		s.revision = max(s.revision, change.claim.revision)
	}
	return links, err
}
