package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

const (
	// reachInterval is how often a member looks for links to probe.
	reachInterval = 500 * time.Millisecond
	// recentPulse is how lately a member must have been heard to be lent a link.
	recentPulse = 2 * pulseInterval
)

// prober finds out which members reach this one's links, and answers the probes of the others.
type prober struct {
	member *member
	local  *localLinks
	// wasCutOff is as of the last call to tend.
	wasCutOff bool
}

// run works until ctx ends, and returns when all links that it has lent are back.
func (p *prober) run(ctx context.Context) {
	offers := &offerer{prober: p, turns: map[string]offerTurn{}}
	var workers sync.WaitGroup
	defer workers.Wait()
	for _, step := range []func(context.Context){p.tend, p.probeSilentLinks, offers.step} {
		workers.Go(func() {
			for pause(ctx, reachInterval) {
				step(ctx)
			}
		})
	}
}

// borrowers lists the other members that could take a link which they get an answer from, in order.
func (p *prober) borrowers(t *topology) []string {
	m := p.member
	heard := m.pulses.heard()
	m.mu.RLock()
	defer m.mu.RUnlock()
	if !m.view.followsProofs() {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(heard)), func(name string) bool {
		h := heard[name]
		c := m.view.cards[name]
		isReady := h.answers && m.now().Sub(h.at) < recentPulse && h.pulse.HasEtcd && !h.pulse.Unfit
		// A member that has started without etcd does not know the others' inputs. They check for themselves.
		return !isReady || c.Leaving || c.Inputs != "" && c.Inputs != t.inputs
	})
}

// probeSilentLinks makes one round of probes.
func (p *prober) probeSilentLinks(ctx context.Context) {
	m := p.member
	t := p.local.topology()
	silences := m.reach.silences
	silences.prune(t, p.local.polls, time.Now())
	members := p.borrowers(t)
	probes := silences.dueProbes(t, members, time.Now())
	if len(probes) == 0 {
		return
	}

	lender{local: p.local, member: m, topology: t, isUrgent: true}.run(ctx, probes, func(made probe) {
		if made.there == poll.Answered {
			made.here = p.tryAgain(ctx, made)
		}
		if silences.conclude(made, t, len(members), time.Now()) {
			m.reach.unreachable.add(made.link, time.Now())
			m.reach.prove(made.link, made.member)
			m.wake()
		}
	})
}

// tryAgain polls a device that another member has had an answer from, since it may just have come back.
func (p *prober) tryAgain(ctx context.Context, made probe) poll.Outcome {
	d := made.device.Device
	d.Timeout = fullTimeout(made.device)
	// An error means that the agent is stopping. The device then counts as not tried.
	outcomes, _ := p.local.poller.Try(ctx, poll.Trials{Devices: []poll.Device{d}, StartWithin: loanTimeout + d.Timeout})
	return outcomes[d.ID]
}

// tend keeps the file, the card and the alert in line with the links that the member cannot reach.
func (p *prober) tend(context.Context) {
	m := p.member
	t := p.local.topology()
	record := m.reach.unreachable
	record.removeIf(func(link string) bool { return !t.has(link) || t.pins[link] != "" })
	if err := record.save(); err != nil {
		m.log.Error("cannot save which links this member does not reach", "error", err)
	}

	// Without etcd the member cannot hand a link over. But one that it stops polling is free for the others.
	if !m.pulses.hasEtcd() {
		links := slices.DeleteFunc(slices.Collect(maps.Keys(m.reach.provenBy())), func(link string) bool {
			return !m.reach.isGivingUp(link) || !p.local.polls(link)
		})
		if len(links) > 0 {
			m.pulses.yield(links)
		}
	}

	if isCutOff := !record.isEmpty(); isCutOff != p.wasCutOff {
		p.wasCutOff = isCutOff
		m.wake()
	}
	p.setAlert(t)
}

// setAlert raises the alert that the member is cut off, or resolves it.
func (p *prober) setAlert(t *topology) {
	name := p.member.name()
	key := alert.Key{Name: config.MemberCutOff, Subject: name}
	link := p.member.reach.unreachable.example()
	if !t.has(link) {
		p.local.alerts.Resolve(key, "the member "+name+" is no longer known to be cut off from any device")
		return
	}
	source := t.links[link].settings[0].Source
	summary := fmt.Sprintf("the member %s cannot reach devices that other members reach, such as %s/%s; "+
		"they poll those until it can again, so check its network", name, source.Input, source.Device)
	p.local.alerts.Raise(alert.Alert{Key: key, Severity: alert.Warning, Summary: summary})
}

// releaseAlerts resolves the alerts of the links that have gone to other members. Of a link that this member could not
// reach, it says that the devices were not at fault. The caller holds l.changing.
func releaseAlerts(l *localLinks, hasGone func(link string) bool) {
	linkOf := func(name string) string { return cmp.Or(l.linksByName[name], name) }
	notAtFault := fmt.Sprintf("is not at fault: the member %s cannot reach it, and another member now polls it", l.memberName)
	l.alerts.Release(notAtFault, func(name string) bool { return hasGone(linkOf(name)) && l.isUnreachable(linkOf(name)) })
	l.alerts.Release("is now watched by another member of the fleet", func(name string) bool { return hasGone(linkOf(name)) })
}
