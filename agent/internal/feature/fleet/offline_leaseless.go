package fleet

import (
	"context"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// leaselessMembers is what a command knows of the members that have no lease, and may be polling all the same.
type leaselessMembers struct {
	mu sync.Mutex
	// view is the one for which they were asked.
	view  *view
	links map[string]linkSet
}

// poller returns the member without a lease that says that it polls a link, or "".
func (l *leaselessMembers) poller(link string, v *view, self string, group peer.Group) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.view != v {
		l.view = v
		l.links = askLeaseless(v, self, group)
	}
	for name, links := range l.links {
		if links.has(link) {
			return name
		}
	}
	return ""
}

// askLeaseless returns the links of each member without a lease that answers.
func askLeaseless(v *view, self string, group peer.Group) map[string]linkSet {
	ctx, cancel := context.WithTimeout(context.Background(), pulseTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	answers := map[string]linkSet{}
	for _, name := range v.members() {
		if name == self || v.isAlive(name) {
			continue
		}
		asking.Go(func() {
			lists, err := askOwner[linkLists](ctx, group, name, callLinks, struct{}{})
			links := unpackLinks(slices.Concat(lists.Polled, lists.Wanted))
			if peer.IsUnknownCall(err) {
				links = claimedBy(v, name)
			}
			mu.Lock()
			defer mu.Unlock()
			answers[name] = links
		})
	}
	asking.Wait()
	return answers
}

// claimedBy returns the links that a member has claimed and not released.
func claimedBy(v *view, member string) linkSet {
	links := linkSet{}
	for link, c := range v.claims {
		if c.Holder == member && !c.Released {
			links.add(link)
		}
	}
	return links
}
