package fleet

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"
)

const (
	// The simulated fleet has one link of each kind.
	rtuLink = "rtu"
	tcpLink = "tcp"
	// rtuTimeout is longer than the time that the fence leaves by itself for a poll in flight.
	rtuTimeout = 3 * time.Second
)

// simulation runs the pulseStates of some members against a model of etcd, in steps of advanceInterval.
// A member with etcd claims every link that is free. It fails the test if two polls on rtuLink can overlap.
type simulation struct {
	t        *testing.T
	now      stamp
	top      *topology
	members  []*simulatedMember
	etcd     *view
	revision int64
	// isCut has "ab" while a cannot call b.
	isCut map[string]bool
	// lastPoller could send a poll on rtuLink at lastPollAt.
	lastPoller string
	lastPollAt stamp
	// lends says that the poll can also be a probe, which another member makes as late as it may.
	lends bool
	calls int
}

type simulatedMember struct {
	*pulseState
	hasEtcd, isFrozen, isDead bool
	// isOld says that it runs a version without pulses.
	isOld bool
	// phase is when in each second it renews its lease and sends its pulses.
	phase            int
	leaseEnd, joined stamp
	links            map[string]bool
	// closed counts the steps in which it had rtuLink in its poller, and could not poll it.
	closed int
}

// newSimulation returns a fleet that has settled, in which the first member has both links.
func newSimulation(t *testing.T, names ...string) *simulation {
	top := topologyOf("same", []string{rtuLink, tcpLink})
	top.links[rtuLink].exclusive = true
	top.links[rtuLink].timeout = rtuTimeout
	s := &simulation{t: t, now: stamp(time.Hour), top: top, etcd: newView(), isCut: map[string]bool{}}
	for i, name := range names {
		m := &simulatedMember{pulseState: newPulseState(s.now, name, name+"1", top), hasEtcd: true, phase: 3 * i, links: map[string]bool{}}
		s.members = append(s.members, m)
		s.etcd.cards[name] = card{Name: name}
	}
	for link := range top.links {
		s.etcd.claims[link] = claim{Holder: names[0]}
	}
	s.run(10 * time.Second)
	s.members[0].closed = 0
	return s
}

func (s *simulation) cut(pairs ...string) {
	for _, pair := range pairs {
		s.isCut[pair] = true
	}
}

func (s *simulation) run(d time.Duration) {
	for range d / advanceInterval {
		s.now = s.now.add(advanceInterval)
		for _, m := range s.members {
			if s.now >= m.leaseEnd {
				delete(s.etcd.alive, m.name)
			}
		}
		for _, m := range s.members {
			if !m.isFrozen && !m.isDead {
				s.step(m)
			}
		}
	}
}

func (s *simulation) step(m *simulatedMember) {
	// A member that wakes asks the fence before anything else has run.
	s.poll(m)
	m.advance(s.now)
	const stepsPerPulse = int(pulseInterval / advanceInterval)
	isDue := int(s.now/stamp(advanceInterval))%stepsPerPulse == m.phase
	if m.hasEtcd && isDue {
		if !s.etcd.isAlive(m.name) {
			m.joined = s.now
		}
		m.leasedAt = s.now
		m.leaseEnd = s.now.add(leaseTTL)
		s.etcd.alive[m.name] = presence{Run: m.run}
	}
	if m.hasEtcd && m.hasLease(s.now) {
		s.rebalance(m)
	}
	for link := range m.fence.yielded {
		delete(m.links, link)
	}
	m.fence.setLinks(s.now, s.top, maps.Clone(m.links))
	m.advance(s.now)

	for _, other := range s.members {
		p := m.peers[other.name]
		if p != nil && !m.isOld && (isDue || p.echoed.Version != m.version) && !m.leavesCallTo(s.now, other.name) {
			s.call(m, other)
		}
	}
	s.poll(m)
	if m.links[rtuLink] && !m.fence.mayPoll(s.now, rtuLink) {
		m.closed++
	}
}

func (s *simulation) rebalance(m *simulatedMember) {
	self := selfState{name: m.name, topology: s.top, justJoined: s.now < m.joined.add(leaseTTL), kept: m.observe(s.now, s.etcd)}
	for link := range s.top.links {
		holder := s.etcd.heldBy(link, self)
		switch {
		case holder == "" && len(m.reserve(s.now, s.etcd, []string{link})) > 0:
			s.revision++
			s.etcd.claims[link] = claim{Holder: m.name}
			m.links[link] = true
		case holder == m.name:
			m.links[link] = true
		case m.links[link] && (s.etcd.isAlive(holder) || self.kept[link] != ""):
			m.fence.yield(s.now, link)
		}
	}
	m.holdClaims(s.now, s.etcd, true)
	m.revision = s.revision
}

func (s *simulation) call(from, to *simulatedMember) {
	from.peers[to.name].triedAt = s.now
	switch {
	case s.isCut[from.name+to.name] || to.isFrozen || to.isDead:
	case to.isOld:
		from.hearWithoutPulse(s.now, time.Time{}, to.name)
	default:
		s.calls++
		s.deliver(from, to, to.receiveCall)
		s.deliver(to, from, from.receive)
	}
}

func (s *simulation) deliver(from, to *simulatedMember, receive func(stamp, time.Time, pulse)) {
	// No two pulses have the same stamp.
	s.now++
	to.advance(s.now)
	receive(s.now, time.Time{}, from.compose(s.now, to.name))
	to.advance(s.now)
}

func (s *simulation) poll(m *simulatedMember) {
	if !m.links[rtuLink] || !m.fence.mayPoll(s.now, rtuLink) {
		return
	}
	if s.lastPoller != m.name && s.now < s.lastPollAt.add(rtuTimeout) {
		s.t.Fatalf("%s polls %v after %s", m.name, time.Duration(s.now-s.lastPollAt), s.lastPoller)
	}
	s.lastPoller = m.name
	s.lastPollAt = max(s.lastPollAt, s.now)
	if s.lends && m.fence.mayLend(s.now, rtuLink) {
		s.lastPollAt = s.now.add(maxProbeStart + probeClockSlack)
	}
}

// pollers names the members that poll a link.
func (s *simulation) pollers(link string) string {
	names := ""
	for _, m := range s.members {
		if !m.isDead && m.links[link] && m.fence.mayPoll(s.now, link) {
			names += m.name
		}
	}
	return names
}

func (s *simulation) loseEtcd(members ...*simulatedMember) {
	for _, m := range members {
		m.hasEtcd = false
	}
}

func TestWhoPollsAfterAFault(t *testing.T) {
	t.Parallel()
	const long = time.Minute
	tests := map[string]struct {
		fault func(s *simulation, a, b, c *simulatedMember)
		// rtu and tcp are who polls each link in the end. If a still polls rtuLink, pauses says whether it has paused.
		rtu, tcp string
		pauses   bool
	}{
		"a is cut from etcd": {rtu: "a", tcp: "a", fault: func(s *simulation, a, _, _ *simulatedMember) { s.loseEtcd(a) }},
		"a is cut from etcd, and cannot call": {rtu: "a", tcp: "a", fault: func(s *simulation, a, _, _ *simulatedMember) {
			s.loseEtcd(a)
			s.cut("ab", "ac")
		}},
		"a is cut from etcd, and cannot be called": {rtu: "a", tcp: "a", fault: func(s *simulation, a, _, _ *simulatedMember) {
			s.loseEtcd(a)
			s.cut("ba", "ca")
		}},
		"a is cut from the members": {rtu: "a", tcp: "a", fault: func(s *simulation, _, _, _ *simulatedMember) {
			s.cut("ab", "ba", "ac", "ca")
		}},
		"a is cut from etcd and from c": {rtu: "b", tcp: "ac", fault: func(s *simulation, a, _, _ *simulatedMember) {
			s.loseEtcd(a)
			s.cut("ac", "ca")
		}},
		"a and b are cut from etcd and from c": {rtu: "c", tcp: "ac", fault: func(s *simulation, a, b, _ *simulatedMember) {
			s.loseEtcd(a, b)
			s.cut("ac", "ca", "bc", "cb")
		}},
		"a finds c again after both have lost etcd": {rtu: "c", tcp: "c", fault: func(s *simulation, a, b, c *simulatedMember) {
			s.loseEtcd(a, b)
			s.cut("ac", "ca", "bc", "cb")
			s.run(long)
			s.loseEtcd(c)
			s.run(long)
			clear(s.isCut)
		}},
		"etcd is down": {rtu: "a", tcp: "a", fault: func(s *simulation, a, b, c *simulatedMember) { s.loseEtcd(a, b, c) }},
		"etcd is back for b alone": {rtu: "a", tcp: "a", fault: func(s *simulation, a, b, c *simulatedMember) {
			s.loseEtcd(a, b, c)
			s.run(long)
			b.hasEtcd = true
		}},
		"etcd goes after c has died": {rtu: "a", tcp: "a", fault: func(s *simulation, a, b, c *simulatedMember) {
			c.isDead = true
			s.run(leaseTTL + pulseInterval)
			s.loseEtcd(a, b)
		}},
		"c dies while etcd is down": {rtu: "", tcp: "a", fault: func(s *simulation, a, b, c *simulatedMember) {
			s.loseEtcd(a, b, c)
			s.run(long)
			c.isDead = true
		}},
		"c says goodbye while etcd is down": {rtu: "a", tcp: "a", fault: func(s *simulation, a, b, c *simulatedMember) {
			s.loseEtcd(a, b, c)
			s.run(long)
			c.standing.Goodbye = true
			s.run(advanceInterval)
			c.isDead = true
		}},
		"c dies while a is cut from etcd": {rtu: "a", tcp: "a", pauses: true, fault: func(s *simulation, a, _, c *simulatedMember) {
			s.loseEtcd(a)
			s.run(long)
			c.isDead = true
		}},
		"a wakes without etcd": {rtu: "c", tcp: "c", fault: func(s *simulation, a, b, _ *simulatedMember) {
			s.loseEtcd(a, b)
			a.isFrozen = true
			s.run(long)
			a.isFrozen = false
		}},
		"etcd is down, and c has no pulses": {rtu: "a", tcp: "a", fault: func(s *simulation, a, b, c *simulatedMember) {
			c.isOld = true
			s.loseEtcd(a, b, c)
		}},
		"etcd is back for b a little sooner, and c has no pulses": {
			rtu: "a", tcp: "a",
			fault: func(s *simulation, a, b, c *simulatedMember) {
				c.isOld = true
				s.loseEtcd(a, b, c)
				s.run(long)
				b.hasEtcd = true
				s.run(3 * time.Second)
				a.hasEtcd = true
			},
		},
		"a has no pulses, and is cut from etcd": {rtu: "", tcp: "a", fault: func(s *simulation, a, _, _ *simulatedMember) {
			a.isOld = true
			s.loseEtcd(a)
		}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(t, "a", "b", "c")
			s.lends = true
			test.fault(s, s.members[0], s.members[1], s.members[2])
			s.run(long)
			rtu := s.pollers(rtuLink)
			tcp := s.pollers(tcpLink)
			if rtu != test.rtu || tcp != test.tcp {
				t.Errorf("the exclusive link is polled by %q, and the other by %q", rtu, tcp)
			}
			if closed := s.members[0].closed; test.rtu == "a" && (closed > 0) != test.pauses {
				t.Errorf("a has paused for %d steps", closed)
			}
		})
	}
}

// joinUnawarePairs lets a member without etcd hear another that it takes for stopped. If that one reached etcd unheard,
// nothing could tell the first, and no rule covers that.
func (s *simulation) joinUnawarePairs() {
	for _, m := range s.members {
		for _, other := range s.members {
			if other != m && !m.peers[other.name].running && !m.hasLease(s.now) && !m.isFrozen {
				delete(s.isCut, m.name+other.name)
				other.isFrozen = false
			}
		}
	}
}

func (s *simulation) changeAtRandom(random *rand.Rand) {
	m := s.members[random.IntN(len(s.members))]
	other := s.members[random.IntN(len(s.members))]
	switch random.IntN(4) {
	case 0:
		m.hasEtcd = !m.hasEtcd
	case 1:
		m.isFrozen = !m.isFrozen && random.IntN(2) == 0
	case 2:
		s.isCut[m.name+other.name] = !s.isCut[m.name+other.name]
	default:
		isCut := random.IntN(2) == 0
		s.isCut[m.name+other.name] = isCut
		s.isCut[other.name+m.name] = isCut
	}
}

func TestNoSeriesOfFaultsLetsTwoMembersPollAnExclusiveLink(t *testing.T) {
	t.Parallel()
	const seeds = 40
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			s := newSimulation(t, []string{"a", "b", "c"}[:2+seed%2]...)
			for range 2000 {
				if random.IntN(20) == 0 {
					s.changeAtRandom(random)
				}
				s.joinUnawarePairs()
				s.run(advanceInterval)
			}

			clear(s.isCut)
			for _, m := range s.members {
				m.isFrozen = false
				m.hasEtcd = true
			}
			s.run(20 * time.Second)
			if len(s.pollers(rtuLink)) != 1 || len(s.pollers(tcpLink)) != 1 {
				t.Errorf("in the end %q and %q poll", s.pollers(rtuLink), s.pollers(tcpLink))
			}
		})
	}
}

func TestAPulseHasTheLinksOnlyUntilTheyAreEchoed(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, "a", "b")
	a := s.members[0]
	if out := a.compose(s.now, "b"); out.Links != nil || out.Running != nil {
		t.Errorf("a settled member sends %+v", out)
	}
	a.fence.drop(tcpLink)
	a.advance(s.now)
	if out := a.compose(s.now, "b"); out.Links == nil || !maps.Equal(unpackLinks(out.Links.Polled), linkSet{hash(rtuLink): true}) {
		t.Errorf("after a change it sends %+v", out)
	}
}

func TestTwoSettledMembersExchangeOneCallASecond(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, "a", "b")
	s.calls = 0
	s.run(time.Minute)
	if s.calls != 60 {
		t.Errorf("a minute has %d calls", s.calls)
	}
}

func TestAMemberThatHasLeftTheCallsToOthersDoesNotPauseWhenItLosesEtcd(t *testing.T) {
	t.Parallel()
	for steps := range pulseInterval / advanceInterval {
		s := newSimulation(t, "c", "b", "a")
		s.run(steps * advanceInterval)
		s.loseEtcd(s.members[0])
		s.run(20 * time.Second)
		if s.pollers(rtuLink) != "c" || s.members[0].closed > 0 {
			t.Errorf("%q polls, and c has paused for %d steps", s.pollers(rtuLink), s.members[0].closed)
		}
	}
}

func TestAMemberPausesOnceAThirdShowsThatOneWithoutPulsesCanTakeItsLinks(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, "a", "b", "c")
	a := s.members[0]
	// The simulation lets an old member neither call nor claim, so c stands for one that has taken the link unheard.
	s.members[2].isOld = true
	s.loseEtcd(a, s.members[2])
	s.run(leaseTTL + 2*pulseInterval)
	if a.fence.mayPoll(s.now, rtuLink) {
		t.Error("a still polls")
	}
	s.loseEtcd(s.members[1])
	s.run(time.Minute)
	if a.fence.mayPoll(s.now, rtuLink) || !a.fence.mayPoll(s.now, tcpLink) {
		t.Errorf("once b has lost etcd too, %q and %q poll", s.pollers(rtuLink), s.pollers(tcpLink))
	}
}

func TestASecondAgentUnderANameDoesNotSpeakForTheFirst(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, "a", "b")
	b := s.members[1]
	twin := pulse{Member: "a", Run: "twin", Contact: contact{URL: "elsewhere"}, Stamp: s.now, Version: 1, Links: &linkLists{}}
	b.receive(s.now, time.Time{}, twin)
	if b.peers.poller(s.now, rtuLink) != "a" || b.compose(s.now, "a").Echo.Run == twin.Run {
		t.Errorf("b knows of a: %+v", b.peers["a"])
	}
}
