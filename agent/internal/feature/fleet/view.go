package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// view is a member's copy of what etcd holds for its site.
type view struct {
	cards  map[string]card       // by member
	alive  map[string]presence   // by member
	claims map[string]claim      // by link
	raised map[string]fleetAlert // by name and subject
	// forgotten has the values of forgottenKeys, by member.
	forgotten map[string]time.Time
}

func newView() *view {
	return &view{
		cards:  map[string]card{},
		alive:  map[string]presence{},
		claims: map[string]claim{},
		raised: map[string]fleetAlert{},

		forgotten: map[string]time.Time{},
	}
}

func (v *view) isAlive(member string) bool {
	_, ok := v.alive[member]
	return ok
}

// members lists every member that has ever joined and has not been forgotten, in order.
func (v *view) members() []string {
	return slices.Sorted(maps.Keys(v.cards))
}

// staying lists the members that are running and not about to stop, in order.
func (v *view) staying() []string {
	running := slices.Sorted(maps.Keys(v.alive))
	return slices.DeleteFunc(running, func(name string) bool { return v.cards[name].Leaving })
}

// isInForce reports whether a claim is that of a running member which has not released it.
func (v *view) isInForce(c claim) bool {
	return !c.Released && v.isAlive(c.Holder)
}

// isHandedOver reports whether a claim has been released by a member that still has its lease.
func (v *view) isHandedOver(c claim) bool { return c.Released && v.isAlive(c.Holder) }

// formerClaims returns, by device hash, each device's last claim among the links that have left the pipeline.
func (v *view) formerClaims(t *topology) map[uint32]claim {
	former := map[uint32]claim{}
	for link, c := range v.claims {
		if t.has(link) {
			continue
		}
		for _, device := range c.Devices {
			other, ok := former[device]
			if !ok || v.supersedes(c, other) {
				former[device] = c
			}
		}
	}
	return former
}

// supersedes reports whether c counts instead of other: c is in force, or neither is and c is the later.
func (v *view) supersedes(c, other claim) bool {
	if v.isInForce(c) {
		return true
	}
	return !v.isInForce(other) && c.From.After(other.From)
}

// holder returns the running member that has a link open, or "". known is false for a link that has no claim.
func (v *view) holder(link string) (member string, known bool) {
	c, known := v.claims[link]
	if !v.isInForce(c) {
		return "", known
	}
	return c.Holder, true
}

// peers describes each of the members.
func (v *view) peers() []peer.Peer {
	links := map[string]int{}
	for _, c := range v.claims {
		if !c.Released {
			links[c.Holder]++
		}
	}
	var peers []peer.Peer
	for _, name := range v.members() {
		c := v.cards[name]
		peers = append(peers, peer.Peer{Name: c.Name, URL: c.URL, Inputs: c.Inputs, Alive: v.isAlive(name), Links: links[name]})
	}
	return peers
}
