package fleet

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/coverage"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A pinned link is polled by its member or by nobody. This file accounts for the time in which it is nobody.

// pinView is what etcd says of a pipeline's pinned links.
type pinView struct {
	*view
	topology *topology
}

// pinnedOwner returns who should hold a pinned link, or "" for nobody. While the pin's member runs with other inputs,
// it may not know of the pin yet, so the link stays where it is.
func (v pinView) pinnedOwner(link string, self selfState) string {
	member := v.topology.pins[link]
	if !v.isAlive(member) || v.cards[member].Leaving {
		return ""
	}
	if !v.hasSameInputs(member, self) && self.polled[link] && !v.cards[self.name].Leaving {
		return self.name
	}
	return member
}

// linksToAwait lists the pinned links that have no claim, and no member to make one.
func (v pinView) linksToAwait(self selfState) []string {
	if self.justJoined {
		return nil
	}
	var links []string
	for link, member := range v.topology.pins {
		if v.claims[link].Holder == "" && !v.isAlive(member) {
			links = append(links, link)
		}
	}
	slices.Sort(links)
	return links
}

// awaitingClaims returns a released claim for each of the links, which says since when its slots are due. It leaves out
// the devices that have come from another link, since that link's claim says it for them.
func (v pinView) awaitingClaims(links []string) []claimChange {
	t := v.topology
	if len(links) == 0 {
		return nil
	}
	former := v.formerClaims(t)
	var changes []claimChange
	for _, link := range links {
		devices := slices.DeleteFunc(slices.Clone(t.links[link].devices), func(device uint32) bool {
			return former[device].Holder != ""
		})
		awaiting := claim{Holder: t.pins[link], From: t.since.UTC(), Released: true, Devices: devices}
		changes = append(changes, claimChange{link: link, claim: awaiting})
	}
	return changes
}

// awaitLinks returns the claims for pinned links that have none. If the fleet has had a link before, etcd has lost its
// claim, and the slots are due from before this member loaded its pipeline.
func (r *rebalancer) awaitLinks(links []string) []claimChange {
	changes := pinView{view: r.member.view, topology: r.session.topology}.awaitingClaims(links)
	for i, change := range changes {
		if from := r.firstClaimFrom(change.link); from.Before(change.claim.From) {
			changes[i].claim.From = from
		}
	}
	return changes
}

// awaitedDevices returns the hashes of the pinned devices that the claim of their link does not cover yet.
func (v pinView) awaitedDevices() map[uint32]bool {
	t := v.topology
	awaited := map[uint32]bool{}
	for link := range t.pins {
		for _, device := range t.links[link].devices {
			if !slices.Contains(v.claims[link].Devices, device) {
				awaited[device] = true
			}
		}
	}
	return awaited
}

// outages returns the slots of pinned links that nobody polls.
// progresses has what each member last said that it had stored.
func (v pinView) outages(isPolled map[string]bool, progresses map[string]progress, now time.Time) []*sdk.Outage {
	t := v.topology
	former := v.formerClaims(t)
	var outages []*sdk.Outage
	for link, member := range t.pins {
		if v.isInForce(v.claims[link]) || isPolled[link] {
			continue
		}
		contents := t.links[link]
		for _, d := range contents.settings {
			last, known := v.lastClaimOf(deviceHash(d.Source.Input, d.Source.Device), link, former)
			if !known || v.isInForce(last) {
				continue
			}
			schedule := clock.Of(d.Source)
			outage := &sdk.Outage{
				Source:  d.Source,
				From:    schedule.Ceil(last.unrecordedFrom(contents.inputs, progresses[last.Holder])),
				To:      schedule.FirstToPoll(now),
				Quality: sdk.BadOutOfService,
				Reason:  pinAbsenceReason(member),
			}
			if outage.From.Before(outage.To) {
				outages = append(outages, outage)
			}
		}
	}
	return outages
}

// lastClaimOf returns the claim that says since when a device has not been polled. It reports false for a device that
// was added to its link after that link's last claim.
func (v pinView) lastClaimOf(device uint32, link string, former map[uint32]claim) (claim, bool) {
	current, isClaimed := v.claims[link]
	if slices.Contains(current.Devices, device) {
		return current, true
	}
	if old, hasMoved := former[device]; hasMoved {
		return old, true
	}
	return claim{From: v.topology.since, Released: true}, !isClaimed
}

// pinLapses returns the slots that pinned links are missing for lack of their members.
func (m *member) pinLapses() []gaps.Lapse {
	var lapses []gaps.Lapse
	for _, outage := range m.pinOutages() {
		lapses = append(lapses, lapseOf(outage))
	}
	return lapses
}

// pinOutagesToStore returns the outages for this member's [pinRecorder]. Of the running members with the same inputs,
// only the first by name stores them. A member's own links are left to its take.
func (m *member) pinOutagesToStore() []*sdk.Outage {
	t := m.local.topology()
	m.mu.RLock()
	isAnothers := slices.ContainsFunc(m.view.members(), func(name string) bool {
		return name < m.name() && m.view.isAlive(name) && m.view.cards[name].Inputs == t.inputs
	})
	m.mu.RUnlock()
	if isAnothers {
		return nil
	}
	return slices.DeleteFunc(m.pinOutages(), func(o *sdk.Outage) bool { return t.pins[t.linkOf[o.Source]] == m.name() })
}

func (m *member) pinOutages() []*sdk.Outage {
	t := m.local.topology()
	if len(t.pins) == 0 {
		return nil
	}
	isPolled := map[string]bool{}
	progresses := map[string]progress{}
	own := m.local.polledLinks()
	for link := range t.pins {
		isPolled[link] = own[link] || m.pulses.poller(link) != ""
	}
	for _, name := range append(m.pulses.members(), m.name()) {
		progresses[name] = m.pulses.progressOf(name)
	}

	m.mu.RLock()
	defer m.mu.RUnlock()
	if !m.view.isAlive(m.name()) {
		return nil // Without having seen etcd, the member cannot tell who polls.
	}
	return pinView{view: m.view, topology: t}.outages(isPolled, progresses, m.now())
}

func pinAbsenceReason(member string) string {
	return coverage.PinnedReason + member + ", which was not polling it"
}

// pinAlerts returns an alert for each name that a running member has pinned links to, and that is not running itself.
func (v *view) pinAlerts() []fleetAlert {
	absent := map[string]bool{}
	for name := range v.alive {
		for _, member := range v.cards[name].PinnedTo {
			absent[member] = !v.isAlive(member)
		}
	}
	var alerts []fleetAlert
	for _, member := range slices.Sorted(maps.Keys(absent)) {
		if absent[member] {
			summary := "nobody polls the devices that are pinned to " + describeAbsent(v, member)
			alerts = append(alerts, fleetAlert{Name: config.PinnedMemberAbsent, Subject: member, Summary: summary})
		}
	}
	return alerts
}

// describeAbsent says why a pin's member does not poll its links.
func describeAbsent(v *view, member string) string {
	if _, isMember := v.cards[member]; !isMember {
		return fmt.Sprintf("%q, which is no member of the fleet; start it, or correct `member` and reload", member)
	}
	return fmt.Sprintf("the member %s, which is not running", member)
}
