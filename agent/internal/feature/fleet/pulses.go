package fleet

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// pulses is a member's [pulseState], for any goroutine. Its lock is never held across I/O, so that nothing slow holds up
// a pulse or a poll.
type pulses struct {
	local localAgent
	now   func() time.Time

	mu    sync.Mutex
	state *pulseState
	// confirmedAt is the session's, or nil before the first.
	confirmedAt *atomic.Pointer[time.Time]
	// newVersion is closed and replaced when the member has something new to tell.
	newVersion chan struct{}
}

func newPulses(m *member) *pulses {
	return &pulses{
		local:      m.local,
		now:        m.now,
		state:      newPulseState(stampNow(), m.name(), m.runID, m.local.topology()),
		newVersion: make(chan struct{}),
	}
}

// update runs change on a state that is up to date, and then draws the conclusions.
func (p *pulses) update(change func(now stamp, s *pulseState)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.state
	now := stampNow()
	version := s.version
	if p.confirmedAt != nil {
		s.leasedAt = max(s.leasedAt, now.add(-age(*p.confirmedAt.Load(), p.now())))
	}
	s.advance(now)
	change(now, s)
	s.advance(now)
	if s.version != version {
		close(p.newVersion)
		p.newVersion = make(chan struct{})
	}
}

// age returns the time since t. Go's monotonic clock stands still in a suspend, and the wall clock can be set back, so
// the longer of the two counts.
func age(t, now time.Time) time.Duration { return max(now.Sub(t), now.Round(0).Sub(t.Round(0))) }

// read runs look on the state as it is.
func (p *pulses) read(look func(now stamp, s *pulseState)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	look(stampNow(), p.state)
}

// mayPoll reports whether a poll may be sent on a link now.
func (p *pulses) mayPoll(link string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state.fence.mayPoll(stampNow(), link)
}

// mayLend reports whether another member may be asked now to poll a link.
func (p *pulses) mayLend(link string) (may bool) {
	p.read(func(now stamp, s *pulseState) { may = s.fence.mayLend(now, link) })
	return may
}

// followLease has the fence go by a session's lease.
func (p *pulses) followLease(confirmedAt *atomic.Pointer[time.Time]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.confirmedAt = confirmedAt
}

// followPoller must be called when the pipeline or the polled links have changed.
func (p *pulses) followPoller() {
	p.update(func(now stamp, s *pulseState) { s.fence.setLinks(now, p.local.topology(), p.local.polledLinks()) })
}

// loseEtcd notes that the member's claims can no longer be kept in line with its links.
func (p *pulses) loseEtcd() {
	p.update(func(_ stamp, s *pulseState) { s.loseEtcd() })
}

// yield sends no further poll on some links.
func (p *pulses) yield(links []string) {
	p.update(func(now stamp, s *pulseState) {
		for _, link := range links {
			s.fence.yield(now, link)
		}
	})
}

// drop tells the others that some links have been closed.
func (p *pulses) drop(closed map[string]time.Time) {
	p.update(func(_ stamp, s *pulseState) {
		for link := range closed {
			s.fence.drop(link)
		}
	})
}

// hearing is what was last heard from a member.
type hearing struct {
	// at is when, by this member's clock. It is zero for a member that has not been heard in this run.
	at time.Time
	// pulse is empty if the member runs a version without pulses.
	pulse pulse
	// answers says that this was within silenceTimeout, and was no goodbye.
	answers bool
	// running says that the member may be running: it answers, or had a lease when etcd last said.
	running bool
}

// ahead returns by at least how much the member's clock is ahead of this one's. A pulse is sent before it is received, so
// only a positive result proves anything.
func (h hearing) ahead() time.Duration { return h.pulse.Time.Sub(h.at) }

// heard returns what was last heard from each other member.
func (p *pulses) heard() map[string]hearing {
	heard := map[string]hearing{}
	p.read(func(now stamp, s *pulseState) {
		for name, other := range s.peers {
			heard[name] = hearing{at: other.heardTime, pulse: other.last, answers: other.isHeard(now), running: other.running}
		}
	})
	return heard
}

// hasLease reports whether the member's lease is sure to last for a while yet.
func (p *pulses) hasLease() (has bool) {
	p.update(func(now stamp, s *pulseState) { has = s.hasLease(now) })
	return has
}

// hasEtcd reports whether the member has a lease, and its links agree with its claims.
func (p *pulses) hasEtcd() (has bool) {
	p.read(func(_ stamp, s *pulseState) { has = s.standing.HasEtcd })
	return has
}

// progressOf returns the last known progress of a member, which may be this one.
func (p *pulses) progressOf(member string) (known progress) {
	p.read(func(_ stamp, s *pulseState) {
		if member == s.name {
			known = s.progress.progress
		} else if other := s.peers[member]; other != nil {
			known = other.progress.progress
		}
	})
	return known
}

// contactOf returns how to reach another member, which its pulse can have said later than etcd.
func (p *pulses) contactOf(member string) (c contact, ok bool) {
	p.read(func(now stamp, s *pulseState) {
		other := s.peers[member]
		ok = other != nil && other.contact.URL != "" && (other.cardLostAt == 0 || other.isHeard(now))
		if ok {
			c = other.contact
		}
	})
	return c, ok
}

// poller returns another member that answers and says that it polls a link, or "".
func (p *pulses) poller(link string) (member string) {
	p.read(func(now stamp, s *pulseState) { member = s.peers.poller(now, link) })
	return member
}

// members lists the other members.
func (p *pulses) members() (names []string) {
	p.read(func(_ stamp, s *pulseState) { names = slices.Sorted(maps.Keys(s.peers)) })
	return names
}
