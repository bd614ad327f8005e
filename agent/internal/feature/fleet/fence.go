package fleet

import (
	"maps"
	"slices"
)

// fence says on which links a member may send a poll. A link that is in the poller is
// shut until a claim in etcd, or the answers of the other members, show that no other
// has it. An exclusive link is shut again when the deadline passes.
type fence struct {
	topology *topology
	// inPoller has the links whose devices the poller has, and open those on which it may send.
	inPoller map[string]bool
	open     map[string]bool
	// claimed has the links that the member has claimed in etcd, or is claiming.
	claimed map[string]bool
	// closing has the exclusive links that have been shut, each with the time by which its last poll has ended.
	closing map[string]stamp
	// toDisconnect has those of them whose connections are still to be closed.
	toDisconnect map[string]bool
	// yielded has the links that are left to other members, and are still to be taken out of the poller.
	yielded map[string]bool

	// deadline is when the exclusive links are shut, and shutAt when that last happened.
	deadline stamp
	shutAt   stamp
	// isSafe is false from then until there is a new deadline.
	isSafe bool
	// changed says that the lists must be made anew.
	changed bool
}

func newFence(now stamp, top *topology) *fence {
	return &fence{
		topology:     top,
		open:         map[string]bool{},
		claimed:      map[string]bool{},
		closing:      map[string]stamp{},
		toDisconnect: map[string]bool{},
		yielded:      map[string]bool{},
		shutAt:       now,
	}
}

func (f *fence) isExclusive(link string) bool {
	contents := f.topology.links[link]
	return contents != nil && contents.exclusive
}

// mayPoll reports whether a poll may be sent on a link.
func (f *fence) mayPoll(now stamp, link string) bool {
	return f.open[link] && (now < f.deadline || !f.isExclusive(link))
}

// mayLend reports whether another member may be asked to poll a link. Its poll starts later than one from here would.
func (f *fence) mayLend(now stamp, link string) bool {
	return f.mayPoll(now.add(maxProbeStart+probeClockSlack), link)
}

// setDeadline moves the deadline. If the old one has passed, the exclusive links are shut first, since
// another member may have taken them meanwhile.
func (f *fence) setDeadline(now, deadline stamp) {
	if f.isSafe && now >= min(f.deadline, deadline) {
		f.isSafe = false
		f.shutAt = now
		f.changed = true
		for link := range f.open {
			if f.isExclusive(link) {
				f.shut(now, link)
				f.toDisconnect[link] = true
			}
		}
	}
	f.deadline = deadline
	if !f.isSafe && now < deadline {
		f.isSafe = true
		f.changed = true
	}
}

// shut lets no further poll onto a link. An exclusive one stays listed until its last poll has ended.
func (f *fence) shut(now stamp, link string) {
	if f.open[link] && f.isExclusive(link) {
		f.closing[link] = now.add(f.topology.links[link].timeout + closeAllowance)
	}
	delete(f.open, link)
	f.changed = true
}

// disconnectLater notes that the connections of some links could not be closed yet. One that is open again keeps its own.
func (f *fence) disconnectLater(links []string) {
	for _, link := range links {
		if f.inPoller[link] && !f.open[link] {
			f.toDisconnect[link] = true
		}
	}
}

// yield leaves a link to another member.
func (f *fence) yield(now stamp, link string) {
	f.shut(now, link)
	delete(f.claimed, link)
	f.yielded[link] = true
}

// drop forgets a link that has been closed and taken out of the poller.
func (f *fence) drop(link string) {
	delete(f.inPoller, link)
	delete(f.open, link)
	delete(f.claimed, link)
	delete(f.closing, link)
	delete(f.toDisconnect, link)
	delete(f.yielded, link)
	f.changed = true
}

// endClosing stops listing the shut links whose last polls must have ended.
func (f *fence) endClosing(now stamp) {
	before := len(f.closing)
	maps.DeleteFunc(f.closing, func(_ string, until stamp) bool { return now >= until })
	f.changed = f.changed || len(f.closing) < before
}

// setLinks takes the pipeline, and the links that the poller has.
func (f *fence) setLinks(now stamp, top *topology, inPoller map[string]bool) {
	for link := range f.open {
		becomesExclusive := top.has(link) && top.links[link].exclusive && !f.isExclusive(link)
		if !top.has(link) || !inPoller[link] && !f.claimed[link] || becomesExclusive {
			f.shut(now, link)
		}
	}
	maps.DeleteFunc(f.claimed, func(link string, _ bool) bool { return !top.has(link) })
	maps.DeleteFunc(f.yielded, func(link string, _ bool) bool { return !inPoller[link] })
	f.topology = top
	f.inPoller = inPoller
	f.changed = true
}

// waiting lists the links that are in the poller, and are neither open nor yielded.
func (f *fence) waiting() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(f.inPoller)), func(link string) bool {
		return f.open[link] || f.yielded[link]
	})
}

// isSought reports whether the member asks the others for a link that is waiting. With etcd, only a claim opens an
// exclusive link. While a promise is missing it asks for none, so that the others can take them.
func (f *fence) isSought(link string, hasEtcd bool) bool {
	return !f.isExclusive(link) || f.isSafe && !hasEtcd
}

// lists returns what the member tells the others.
func (f *fence) lists(hasEtcd bool) (polled, wanted linkSet) {
	polled = linkSet{}
	wanted = linkSet{}
	for link := range f.claimed {
		polled.add(link)
	}
	for link := range f.closing {
		polled.add(link)
	}
	for link := range f.open {
		// Another member may have the claim, and must not give way to this one.
		if hasEtcd && !f.claimed[link] {
			wanted.add(link)
		} else {
			polled.add(link)
		}
	}
	for _, link := range f.waiting() {
		if f.isSought(link, hasEtcd) {
			wanted.add(link)
		}
	}
	return polled, wanted
}

// givesWay reports whether a member without a claim in force leaves one of its links to a peer.
func givesWay(link string, isOpen, outranksPeer bool, p *peerState) bool {
	if p.polled.has(link) {
		return !isOpen || !outranksPeer
	}
	return p.wanted.has(link) && !isOpen && !outranksPeer
}
