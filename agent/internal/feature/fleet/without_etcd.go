package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// linkKeeper changes a member's links as the pulses demand. It works beside the session, which may be waiting for etcd.
type linkKeeper struct {
	member *member
	// topology is the pipeline's as of the last step.
	topology *topology
	// paused is the summary of the alert that links are paused, or "".
	paused string
}

// run acts until ctx ends.
func (k *linkKeeper) run(ctx context.Context) {
	// The last run may have ended with the alert firing.
	k.member.local.setPaused("")
	for pause(ctx, advanceInterval) {
		// A change of the local agent's links must not end half done.
		k.step(context.WithoutCancel(ctx))
	}
}

func (k *linkKeeper) step(ctx context.Context) {
	m := k.member
	var toDisconnect []string
	var hasYielded, mayResume bool
	m.pulses.read(func(now stamp, s *pulseState) {
		toDisconnect = slices.Collect(maps.Keys(s.fence.toDisconnect))
		clear(s.fence.toDisconnect)
		hasYielded = len(s.fence.yielded) > 0
		mayResume = s.hasLostEtcd && !s.mustShed(now)
	})
	k.tellPause()
	if len(toDisconnect) > 0 {
		busy := m.local.disconnect(ctx, toDisconnect)
		m.pulses.read(func(_ stamp, s *pulseState) { s.fence.disconnectLater(busy) })
	}
	if !hasYielded && !mayResume {
		k.topology = m.local.topology()
		return
	}

	m.moving.Lock()
	defer m.moving.Unlock()
	k.closeYielded(ctx)
	k.noteNewLinks()
	k.resume(ctx)
}

// closeYielded takes the links that the member has left to others out of the poller.
func (k *linkKeeper) closeYielded(ctx context.Context) {
	m := k.member
	var links []string
	m.pulses.read(func(_ stamp, s *pulseState) { links = slices.Collect(maps.Keys(s.fence.yielded)) })
	if len(links) == 0 {
		return
	}
	m.meter.standStill()
	m.local.release(ctx, links, m.pulses.drop)
	m.pulses.followPoller()
	// If no other member polls them after all, this one takes them up again.
	for _, link := range links {
		m.fallbackLinks[link] = true
	}
	m.log.Warn("closed links for other members to poll", "links", len(links), "holds", len(m.local.polledLinks()))
	m.saveState()
	m.wake()
}

// noteNewLinks has the member ask for the links that a reload has added, since no claim can be made for them now.
func (k *linkKeeper) noteNewLinks() {
	top := k.member.local.topology()
	if top == k.topology {
		return
	}
	for link := range top.links {
		if !k.topology.has(link) {
			k.member.fallbackLinks[link] = true
		}
	}
	k.topology = top
}

// resume gives the poller the links that may have no other member while etcd cannot be used. The fence keeps them shut
// until the other members have answered.
func (k *linkKeeper) resume(ctx context.Context) {
	m := k.member
	candidates := m.local.topology().withoutEtcd(m.fallbackLinks, m.name())
	var resumed []handover
	var taken []string
	m.pulses.read(func(now stamp, s *pulseState) {
		if !s.hasLostEtcd {
			return
		}
		for _, link := range candidates {
			switch {
			case s.fence.inPoller[link]:
			case s.peers.poller(now, link) != "":
				taken = append(taken, link)
			case !s.mustShed(now) && !s.peers.isWanted(now, link) && !m.reach.isGivingUp(link):
				resumed = append(resumed, handover{link: link})
			}
		}
	})
	for _, link := range taken {
		delete(m.fallbackLinks, link)
	}
	if len(taken) > 0 {
		m.local.disown(taken)
	}
	if len(resumed) == 0 {
		return
	}

	m.meter.standStill()
	m.local.take(ctx, resumed)
	m.pulses.followPoller()
	for _, h := range resumed {
		delete(m.fallbackLinks, h.link)
	}
	m.saveState()
}

// tellPause logs and alerts that exclusive links are paused, and that they no longer are.
func (k *linkKeeper) tellPause() {
	m := k.member
	paused := m.pulses.whyPaused()
	if paused == k.paused {
		return
	}
	k.paused = paused
	if paused == "" {
		m.log.Info("no link is paused any longer")
		m.local.setPaused("")
		return
	}
	m.log.Warn("links are paused", "reason", paused)
	m.local.setPaused(fmt.Sprintf("the member %s has no lease in etcd, and %s", m.name(), paused))
}

// whyPaused says why the member does not poll its exclusive links, or returns "".
func (p *pulses) whyPaused() string {
	var until string
	links := 0
	p.read(func(now stamp, s *pulseState) {
		if s.fence.isSafe || !s.hasLostEtcd {
			return
		}
		until = "it reaches etcd or hears from " + strings.Join(s.peers.unpromising(now), ", ")
		if s.overtakenAt > s.leasedAt {
			until = "it reaches etcd, since a member of an earlier version may have taken them"
		}
		if s.hasNamesake {
			until = "the other agent under its name has stopped"
		}
		for link := range s.fence.inPoller {
			if s.fence.isExclusive(link) {
				links++
			}
		}
	})
	if links == 0 {
		return ""
	}
	return fmt.Sprintf("it has paused %d of its links, whose values would be wrong if two members polled them, until %s",
		links, until)
}

// leave closes the links that the member could not hand over through etcd, and says goodbye. It does not save the state,
// so that a start without etcd resumes those links.
func (m *member) leave(ctx context.Context) {
	m.moving.Lock()
	defer m.moving.Unlock()
	if links := slices.Collect(maps.Keys(m.local.polledLinks())); len(links) > 0 {
		m.meter.checkLinks()
		closed := map[string]time.Time{}
		m.local.release(ctx, links, func(from map[string]time.Time) { maps.Copy(closed, from) })
		m.meter.finish(closed)
		m.pulses.drop(closed)
	}
	m.pulser.sayGoodbye()
	m.savePulses(true)
}
