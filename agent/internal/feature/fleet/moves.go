package fleet

import (
	"maps"
	"slices"
)

// selfState is what a member knows of itself when it decides on its moves.
type selfState struct {
	name     string
	topology *topology
	polled   map[string]bool
	// justJoined is set for a while after the member has reached etcd. Members that seem to be lost may then still be
	// polling, and be about to reach etcd too.
	justJoined bool
	// kept has, by link, the member that polls it or may still be polling it, although no claim on it is in force.
	kept map[string]string
	// provenBy has, by link, the member that has just had an answer from it and is to get it.
	provenBy map[string]string
	// adopts says that the member claims the free links which others should have claimed, and keepsSurplus that it gives
	// up none for the sake of even shares. See [adoption].
	adopts, keepsSurplus bool
}

// moves lists a member's next actions, each with the links that it applies to.
type moves struct {
	resume         []string // start polling these, which the member has already claimed
	claim          []string // claim these free links, and poll them
	handOver       []string // close these, and then release their claims
	closeTaken     []string // close these, since another member has claimed them
	updateDevices  []string // rewrite the claims of these, whose devices have changed
	releaseRemoved []string // release these, since they have left its pipeline
	releasePinned  []string // release these without polling them, since they are now pinned to another member
	await          []string // note since when these pinned links wait for their member
	deleteClaim    []string // delete the claims of these, which are in nobody's pipeline

	// wanted says how many of its links the member should offer to each other one.
	wanted map[string]int
	// leftToOthers counts the free links that the member could poll, and that are another's share.
	leftToOthers int
}

// decideMoves says what one member does about what etcd holds.
func (v *view) decideMoves(self selfState) moves {
	var m moves
	links := slices.Sorted(maps.Keys(self.topology.links))
	owners, wanted := v.intendedOwners(links, self)
	m.wanted = wanted
	own := v.cards[self.name]
	for _, link := range links {
		holder := v.heldBy(link, self)
		polled := self.polled[link]
		mayAdopt := !own.Leaving && !own.Unfit && !own.CutOff && self.topology.pins[link] == ""
		switch {
		// A free link that the member already polls is claimed even beyond its share, so that it can be handed over
		// properly.
		case holder == "" && (polled || owners[link] == self.name || mayAdopt && self.adopts):
			m.claim = append(m.claim, link)
		case holder == "" && mayAdopt:
			m.leftToOthers++
		case holder != self.name:
			if polled && (v.isAlive(holder) || self.kept[link] != "" || own.Leaving) {
				m.closeTaken = append(m.closeTaken, link)
			}
		case !polled && !self.topology.allows(link, self.name):
			m.releasePinned = append(m.releasePinned, link)
		case !polled:
			m.resume = append(m.resume, link)
		case owners[link] != self.name && (!mayAdopt || !self.keepsSurplus || self.provenBy[link] != ""):
			m.handOver = append(m.handOver, link)
		case !slices.Equal(v.claims[link].Devices, self.topology.links[link].devices):
			m.updateDevices = append(m.updateDevices, link)
		}
	}
	m.await = pinView{view: v, topology: self.topology}.linksToAwait(self)
	m.releaseRemoved, m.deleteClaim = v.obsoleteClaims(links, self)
	return m
}

// intendedOwners shares the links among the members that have this one's inputs. Members
// with other inputs keep what they hold, and a free link goes to whoever claims it first.
// Pinned links take no part in that. wanted is as from [sharing.assignByProof].
func (v *view) intendedOwners(links []string, self selfState) (owners map[string]string, wanted map[string]int) {
	s := sharing{view: v, holders: map[string]string{}}
	for _, link := range links {
		holder := v.heldBy(link, self)
		isShared := holder == "" || v.isAlive(holder) && v.hasSameInputs(holder, self)
		if isShared && self.topology.pins[link] == "" {
			s.links = append(s.links, link)
			s.holders[link] = holder
		}
	}

	s.staying = slices.DeleteFunc(v.staying(), func(member string) bool { return !v.hasSameInputs(member, self) })
	s.candidates = slices.DeleteFunc(slices.Clone(s.staying), func(member string) bool { return v.cards[member].Unfit })
	if len(s.candidates) == 0 {
		s.candidates = s.staying
	}
	if s.needsProofs() {
		owners, wanted = s.assignByProof(self)
	} else {
		owners = assignLinks(s.links, s.candidates, s.holders)
	}

	pins := pinView{view: v, topology: self.topology}
	for link := range self.topology.pins {
		owners[link] = pins.pinnedOwner(link, self)
	}
	return owners, wanted
}

// obsoleteClaims returns the claimed links that are not in this member's pipeline: those
// that it holds, and those that no member can need any longer.
func (v *view) obsoleteClaims(links []string, self selfState) (held, unneeded []string) {
	allAlike := !slices.ContainsFunc(v.members(), func(member string) bool { return !v.hasSameInputs(member, self) })
	// When a device's address changes, only the old link's claim says when it was last polled. So that claim is kept
	// until every new link is claimed.
	allClaimed := !slices.ContainsFunc(links, func(link string) bool { return v.claims[link].Holder == "" })
	awaited := pinView{view: v, topology: self.topology}.awaitedDevices()
	isAwaited := func(device uint32) bool { return awaited[device] }
	for link, c := range v.claims {
		if self.topology.has(link) {
			continue
		}
		holder := v.heldBy(link, self)
		switch {
		case holder == self.name:
			held = append(held, link)
		case holder == "" && allAlike && allClaimed && !slices.ContainsFunc(c.Devices, isAwaited):
			unneeded = append(unneeded, link)
		}
	}
	return held, unneeded
}

func (v *view) hasSameInputs(member string, self selfState) bool {
	return v.cards[member].Inputs == self.topology.inputs
}

// heldBy returns the member whose claim or pulse keeps others from a link, or "".
func (v *view) heldBy(link string, self selfState) string {
	c := v.claims[link]
	if !c.Released && (v.isAlive(c.Holder) || self.justJoined) {
		return c.Holder
	}
	return self.kept[link]
}
