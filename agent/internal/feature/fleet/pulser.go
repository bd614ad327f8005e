package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

const (
	callPulse = "pulse"
	callLinks = "links"

	// advanceInterval is how often a member looks at what the passing of time has changed.
	advanceInterval = 100 * time.Millisecond
	// minPulseGap keeps a burst of changes from becoming a burst of pulses.
	minPulseGap = 20 * time.Millisecond
)

// pulser sends a member's pulses, and answers those of the others.
type pulser struct {
	member *member
	// contact is the member's own. It is looked up apart from the pulses, since that can read a file.
	contact atomic.Pointer[contact]
}

func newPulser(m *member) *pulser {
	p := &pulser{member: m}
	p.refreshContact()
	return p
}

func (p *pulser) refreshContact() { p.contact.Store(new(p.member.contact())) }

// run keeps a sender for each other member until ctx ends.
func (p *pulser) run(ctx context.Context) {
	m := p.member
	var senders sync.WaitGroup
	defer senders.Wait()
	stops := map[string]context.CancelFunc{}
	for {
		members := m.pulses.members()
		for _, name := range members {
			if stops[name] == nil {
				sending, stop := context.WithCancel(ctx)
				stops[name] = stop
				senders.Go(func() { p.sendTo(sending, name) })
			}
		}
		for name, stop := range stops {
			if !slices.Contains(members, name) {
				stop()
				delete(stops, name)
			}
		}

		m.pulses.update(func(_ stamp, s *pulseState) {
			if s.mustRebalance {
				s.mustRebalance = false
				m.wake()
			}
		})
		if !pause(ctx, advanceInterval) {
			return
		}
	}
}

// pause waits for a time, and reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// sendTo sends one member a pulse every second, and whenever there is something new to tell.
func (p *pulser) sendTo(ctx context.Context, name string) {
	ticks := time.NewTicker(pulseInterval)
	defer ticks.Stop()
	for {
		out, newVersion := p.compose(name)
		mustRepeat := p.mustCall(name) && p.exchange(ctx, name, out)
		if !pause(ctx, minPulseGap) {
			return
		}
		if mustRepeat {
			continue
		}
		select {
		case <-ticks.C:
		case <-newVersion:
		case <-ctx.Done():
			return
		}
	}
}

func (p *pulser) mustCall(name string) (must bool) {
	p.member.pulses.read(func(now stamp, s *pulseState) { must = !s.leavesCallTo(now, name) })
	return must
}

// compose returns the pulse for a member, and a channel that is closed when it is outdated.
func (p *pulser) compose(to string) (out pulse, newVersion <-chan struct{}) {
	m := p.member
	m.pulses.read(func(now stamp, s *pulseState) {
		out = s.compose(now, to)
		newVersion = m.pulses.newVersion
	})
	out.Contact = *p.contact.Load()
	out.Alerts = m.alerter.announcements(m.now())
	out.Time = m.now().UTC()
	m.mu.RLock()
	defer m.mu.RUnlock()
	out.Trouble = m.trouble
	return out, newVersion
}

// exchange sends a pulse and takes the answer. It reports whether the member turned out to lack this one's links.
func (p *pulser) exchange(ctx context.Context, name string, out pulse) (mustRepeat bool) {
	m := p.member
	ctx, cancel := context.WithTimeout(ctx, pulseTimeout)
	defer cancel()
	in, err := askOwner[pulse](ctx, m.peers, name, callPulse, out)
	predatesPulses := peer.IsUnknownCall(err)
	if errors.Is(err, errUnsigned) {
		target, _ := m.contactOf(name)
		predatesPulses = target.predatesPulses() && answersWithoutToken(ctx, m.peers.transports.to(name, target), target)
	}

	m.pulses.update(func(now stamp, s *pulseState) {
		other := s.peers[name]
		if other == nil {
			return
		}
		other.triedAt = out.Stamp
		if predatesPulses {
			s.hearWithoutPulse(now, m.now(), name)
		} else if err == nil && in.Member == name {
			s.receive(now, m.now(), in)
		}
	})
	return err == nil && out.Links == nil && in.Echo.Run != out.Run
}

// answer takes another member's pulse, and returns this one's.
func (p *pulser) answer(_ context.Context, in pulse) (pulse, error) {
	m := p.member
	m.pulses.update(func(now stamp, s *pulseState) { s.receiveCall(now, m.now(), in) })
	out, _ := p.compose(in.Member)
	return out, nil
}

// tellLinks answers a command on a stopped member, which sends no pulse.
func (p *pulser) tellLinks(context.Context, struct{}) (lists linkLists, err error) {
	p.member.pulses.read(func(_ stamp, s *pulseState) { lists = *s.packed })
	return lists, nil
}

// sayGoodbye tells the others that the member polls nothing and is stopping, and waits briefly until they have heard it.
func (p *pulser) sayGoodbye() {
	pulses := p.member.pulses
	pulses.update(func(_ stamp, s *pulseState) { s.standing.Goodbye = true })
	for start := time.Now(); time.Since(start) < pulseTimeout; time.Sleep(minPulseGap) {
		done := false
		pulses.read(func(now stamp, s *pulseState) {
			done = s.peers.haveEchoed(s.run, s.version, func(other *peerState) bool {
				return other.isHeard(now) && !other.hasNoPulse
			})
		})
		if done {
			return
		}
	}
}
