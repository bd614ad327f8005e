package fleet

import (
	"maps"
	"time"
)

// pulseState is a member's side of the pulses: what it has heard, what it tells, and so
// which links it may poll. It is given the time and does no I/O.
//
// No two members open the same link, since each lists a link before it looks at the other's list. A member
// with etcd lists it as it claims it. One without etcd opens it when the others have echoed its list.
type pulseState struct {
	name, run string
	peers     peerTable
	fence     *fence
	progress  datedProgress

	standing standing
	// hasLostEtcd is false at the start, while the member may be about to reach etcd, and whenever it has etcd.
	hasLostEtcd bool
	revision    int64
	// leasedAt is when the member last asked for its lease and got it.
	leasedAt stamp
	// overtakenAt is when it last knew that a member without pulses may take its links. That holds until its next lease.
	overtakenAt stamp
	// leasedRuns has the members with a lease that are not leaving, as of the last view.
	leasedRuns map[string]string
	// knowsRunning says that who is running comes from etcd, and not from the data folder.
	knowsRunning bool
	// hasNamesake says that another agent has this member's name in etcd, and so takes its claims for its own.
	hasNamesake bool
	startedAt   stamp

	// version is that of told, polled and wanted, which are what the member tells the others.
	version        int
	told           standing
	polled, wanted linkSet
	packed         *linkLists

	// mustRebalance says that something has changed which a rebalance goes by. rebalanceAt is when time alone will do so.
	mustRebalance bool
	rebalanceAt   stamp
	// heard is the number of members that were heard or tried at the last advance.
	heard, tried int
}

func newPulseState(now stamp, name, run string, top *topology) *pulseState {
	return &pulseState{name: name, run: run, peers: peerTable{}, fence: newFence(now, top), startedAt: now}
}

func (s *pulseState) hasLease(now stamp) bool { return now < s.leasedAt.add(fenceTimeout) }

// advance draws the conclusions from what has been heard, and from the time.
func (s *pulseState) advance(now stamp) {
	if s.standing.HasEtcd && !s.hasLease(now) {
		s.loseEtcd()
	}
	if s.standing.HasEtcd {
		s.peers.setRunning(now, s.leasedRuns, s.peers.promisedAt(now))
	}
	if s.peers.isOvertaken(s.leasedAt) {
		s.overtakenAt = now
	}
	s.fence.setDeadline(now, s.deadline(now))
	s.fence.endClosing(now)
	s.peers.forgetGone(now)

	s.relist()
	s.yieldToPeers(now)
	s.openWanted(now)
	s.relist()
	s.noteChanges(now)
}

// deadline returns until when no other member can have taken this one's links.
func (s *pulseState) deadline(now stamp) stamp {
	if s.hasNamesake {
		return 0
	}
	if s.overtakenAt > s.leasedAt {
		return s.leasedAt.add(fenceTimeout)
	}
	return max(s.leasedAt, s.peers.promisedAt(now)).add(fenceTimeout)
}

func (s *pulseState) loseEtcd() {
	s.standing.HasEtcd = false
	s.standing.Revision = s.revision
	s.hasLostEtcd = true
	clear(s.fence.claimed)
	s.fence.changed = true
}

// relist makes a new version of what the member tells, if that has changed.
func (s *pulseState) relist() {
	if !s.fence.changed && s.told == s.standing && s.version > 0 {
		return
	}
	s.fence.changed = false
	polled, wanted := s.fence.lists(s.standing.HasEtcd)
	if s.version > 0 && s.told == s.standing && maps.Equal(polled, s.polled) && maps.Equal(wanted, s.wanted) {
		return
	}
	s.version++
	s.told = s.standing
	s.polled = polled
	s.wanted = wanted
	s.packed = &linkLists{Polled: polled.pack(), Wanted: wanted.pack()}
}

// yieldToPeers gives up the links that another member has a better right to. Only a peer's list that was made after it
// had seen this member's counts, since an older one may have a link that the peer has handed over since.
func (s *pulseState) yieldToPeers(now stamp) {
	for name, p := range s.peers {
		versions := [2]int{s.version, p.last.Version}
		isCurrent := p.last.Echo.Run == s.run && p.last.Echo.Version == s.version
		if !p.isHeard(now) || !isCurrent || p.comparedAt == versions {
			continue
		}
		p.comparedAt = versions
		outranksPeer := outranks(s.name, s.standing, name, p.last.standing)
		for link := range s.fence.inPoller {
			isOpen := s.fence.open[link]
			// With etcd, the claims decide about the links that are open.
			if s.fence.claimed[link] || s.fence.yielded[link] || s.standing.HasEtcd && isOpen {
				continue
			}
			if givesWay(link, isOpen, outranksPeer, p) {
				s.fence.yield(now, link)
			}
		}
	}
	if s.mustShed(now) {
		for link := range s.fence.inPoller {
			if !s.fence.yielded[link] {
				s.fence.yield(now, link)
			}
		}
	}
}

// mustShed reports whether the member can neither store nor release its links in etcd, while another could take them.
func (s *pulseState) mustShed(now stamp) bool {
	if !s.standing.Unfit || !s.hasLostEtcd || now < s.leasedAt.add(leaseTTL) {
		return false
	}
	for _, p := range s.peers {
		if p.isHeard(now) && p.last.HasEtcd && !p.last.Unfit {
			return true
		}
	}
	return false
}

// openWanted opens the links that the member has asked for, once the others have answered.
func (s *pulseState) openWanted(now stamp) {
	isHeard := func(p *peerState) bool { return p.isHeard(now) && !p.hasNoPulse }
	if len(s.wanted) == 0 || !s.peers.wereTriedSince(s.startedAt) || !s.peers.haveEchoed(s.run, s.version, isHeard) {
		return
	}
	// A member that this one does not know may have taken a link while it was shut, and needs time to call.
	allAgree := s.fence.isSafe && now > s.fence.shutAt.add(pulseInterval+closeAllowance) &&
		s.peers.wereTriedSince(s.fence.shutAt) && s.peers.haveEchoed(s.run, s.version, (*peerState).mustPromise)
	for _, link := range s.fence.waiting() {
		if s.wanted.has(link) && (allAgree || !s.fence.isExclusive(link)) {
			s.fence.open[link] = true
			s.fence.changed = true
		}
	}
}

// noteChanges asks for a rebalance when a member has fallen silent, has first been tried, or no longer keeps a link.
func (s *pulseState) noteChanges(now stamp) {
	var heard, tried int
	for _, p := range s.peers {
		if p.isHeard(now) {
			heard++
		}
		if p.triedAt != 0 {
			tried++
		}
	}
	if heard != s.heard || tried != s.tried {
		s.mustRebalance = true
	}
	s.heard = heard
	s.tried = tried
	if s.rebalanceAt != 0 && now >= s.rebalanceAt {
		s.rebalanceAt = 0
		s.mustRebalance = true
	}
}

// compose returns the member's pulse for another, but for the fields that only the member knows.
func (s *pulseState) compose(now stamp, to string) pulse {
	out := pulse{
		Member:   s.name,
		Run:      s.run,
		Stamp:    now,
		standing: s.told,
		Version:  s.version,
		Links:    s.packed,
		Progress: map[string]datedProgress{s.name: s.progress},
	}
	for name, p := range s.peers {
		if !p.isHeard(now) || name == to && p.progress.At.After(p.last.Progress[to].At) {
			out.Progress[name] = p.progress
		}
	}
	p := s.peers[to]
	if p == nil {
		return out
	}
	out.Echo = echo{Run: p.last.Run, Stamp: p.last.Stamp, Version: p.last.Version}
	if p.echoed.Run == s.run && p.echoed.Version == s.version {
		out.Links = nil
	}
	if s.knowsRunning && !p.last.HasEtcd {
		out.Running = s.peers.runs()
		out.Running[s.name] = s.run
	}
	return out
}

// leavesCallTo reports whether the answers to another member's calls tell it all that it needs. Two members that have
// etcd and nothing new to tell then exchange one call a second, and not two. A promise is then up to a second older.
func (s *pulseState) leavesCallTo(now stamp, name string) bool {
	p := s.peers[name]
	if p == nil || name > s.name || !s.standing.HasEtcd || !p.last.HasEtcd || p.triedAt == 0 {
		return false
	}
	const late = pulseInterval + pulseInterval/4
	return now < min(p.calledAt, s.leasedAt).add(late) && p.last.Echo.Run == s.run && p.last.Echo.Version == s.version
}

// receive takes another member's pulse, which has come at a time by this member's clock.
func (s *pulseState) receive(now stamp, at time.Time, in pulse) {
	if in.Member == s.name || in.Member == "" {
		return
	}
	p := s.peers.get(in.Member)
	p.echoed = in.Echo
	if !p.accepts(now, in) {
		return
	}
	// The promise of a member that has just started counts from before it is known to run.
	promisedAt := s.peers.promisedAt(now)
	if !p.running {
		p.promisedAt = max(p.promisedAt, promisedAt)
	}
	if in.Echo.Run == s.run {
		p.promisedAt = max(p.promisedAt, min(now, in.Echo.Stamp))
	}

	if in.Run != p.last.Run || in.Version != p.last.Version {
		p.polled = unpackLinks(in.Links.Polled)
		p.wanted = unpackLinks(in.Links.Wanted)
		p.comparedAt = [2]int{}
		s.mustRebalance = true
	}
	if in.HasEtcd && !p.last.HasEtcd && p.last.Run != "" {
		p.regainedEtcdAt = now
	}
	in.Links = nil
	p.last = in
	p.heardAt = now
	p.heardTime = at
	p.hasNoPulse = false
	p.contact = in.Contact
	p.running = !in.Goodbye
	p.run = in.Run
	s.mergeProgress(in)
	s.learnRunning(now, in, promisedAt)
}

// learnRunning takes over who may be running from a pulse. A member that has had etcd in this run knows no less than
// another that has lost it.
func (s *pulseState) learnRunning(now stamp, in pulse, promisedAt stamp) {
	if in.Running == nil || s.standing.HasEtcd || !in.HasEtcd && s.knowsRunning {
		return
	}
	for name := range in.Running {
		if name != s.name {
			s.peers.get(name)
		}
	}
	s.peers.setRunning(now, in.Running, promisedAt)
	s.knowsRunning = true
}

// receiveCall is receive for a pulse that is not an answer.
func (s *pulseState) receiveCall(now stamp, at time.Time, in pulse) {
	s.receive(now, at, in)
	if p := s.peers[in.Member]; p != nil && p.last.Run == in.Run {
		p.calledAt = now
	}
}

// mergeProgress keeps the latest progress of each member. A member that has lost its disk gets its own back in this way.
func (s *pulseState) mergeProgress(in pulse) {
	for name, told := range in.Progress {
		known := &s.progress
		if name != s.name {
			if s.peers[name] == nil {
				continue
			}
			known = &s.peers[name].progress
		}
		if told.At.After(known.At) {
			*known = told
		}
	}
}

// hearWithoutPulse notes that a member has answered which runs a version without pulses.
func (s *pulseState) hearWithoutPulse(now stamp, at time.Time, name string) {
	p := s.peers.get(name)
	p.last = pulse{}
	p.polled = nil
	p.wanted = nil
	p.heardAt = now
	p.heardTime = at
	p.hasNoPulse = true
	p.running = true
}

// observe takes a view, and returns the links that other members keep without a claim in force.
func (s *pulseState) observe(now stamp, v *view) map[string]string {
	if s.hasLease(now) {
		s.peers.observe(now, v, s.name, !s.standing.HasEtcd)
		s.leasedRuns = map[string]string{}
		for _, name := range v.staying() {
			s.leasedRuns[name] = v.alive[name].Run
		}
		s.knowsRunning = true
		s.hasNamesake = false
	}
	kept, until := s.peers.keptLinks(now, v, s.fence.topology)
	s.rebalanceAt = until
	// A link that is open here is not given up for one that another member only wants, or has lost its claim on.
	maps.DeleteFunc(kept, func(link, keeper string) bool {
		p := s.peers[keeper]
		hasBetterRight := v.claims[link].Holder == keeper && p.isHeard(now) && (p.polled.has(link) || p.hasNoPulse)
		return s.fence.open[link] && !hasBetterRight
	})
	return kept
}

// reserve lists the free links that the member is about to claim, and returns those that it may.
func (s *pulseState) reserve(now stamp, v *view, links []string) []string {
	kept := s.observe(now, v)
	var reserved []string
	for _, link := range links {
		isHandedOver := v.isHandedOver(v.claims[link])
		// A member without etcd may be polling the link, and not have been heard yet.
		mustAsk := s.fence.isExclusive(link) && !isHandedOver && !s.peers.wereTriedSince(s.startedAt)
		if kept[link] == "" && !mustAsk && !s.fence.yielded[link] {
			s.fence.claimed[link] = true
			s.fence.changed = true
			reserved = append(reserved, link)
		}
	}
	return reserved
}

// holdClaims opens the links that the member has claimed. An exclusive one stays shut until a member without etcd that
// polls it has seen the claim, and has closed it. isComplete says that it has made all the claims that it meant to.
func (s *pulseState) holdClaims(now stamp, v *view, isComplete bool) {
	clear(s.fence.claimed)
	s.fence.changed = true
	if !s.hasLease(now) {
		return
	}
	if isComplete {
		s.standing.HasEtcd = true
		s.standing.Revision = 0
		s.hasLostEtcd = false
	}
	for link, c := range v.claims {
		if c.Holder != s.name || c.Released || !s.fence.topology.has(link) {
			continue
		}
		s.fence.claimed[link] = true
		delete(s.fence.yielded, link)
		if s.fence.open[link] {
			continue
		}
		other := s.peers[s.peers.poller(now, link)]
		if other == nil || other.last.HasEtcd || !s.fence.isExclusive(link) {
			s.fence.open[link] = true
		}
	}
}
