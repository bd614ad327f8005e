package fleet

import (
	"maps"
	"slices"
)

// standing is what a member knows of itself.
type standing struct {
	name   string
	chart  *Chart
	polled map[string]bool
	// wary is set just after it has reached etcd. Members that seem gone may then
	// be polling as before, and about to reach it too.
	wary bool
}

// moves is what a member does next, by link.
type moves struct {
	resume []string // its own by their claims, and not polled
	claim  []string
	give   []string // close, and then release
	drop   []string // close, since another has claimed them
	amend  []string // its own, whose devices have changed
	disown []string // release, since they have left its pipeline
	erase  []string // the claims of links that are in nobody's pipeline
}

// moves shares the links among the members that have this one's inputs. Those
// with other inputs keep what they hold, and a free link goes to whoever is first.
func (v *View) moves(s standing) (m moves) {
	alike := func(member string) bool { return v.cards[member].Inputs == s.chart.Inputs }
	all := slices.Sorted(maps.Keys(s.chart.Links))
	var shared []string
	holders := map[string]string{}
	for _, link := range all {
		if holder := v.heldBy(link, s); holder == "" || v.isAlive(holder) && alike(holder) {
			shared = append(shared, link)
			holders[link] = holder
		}
	}
	members := slices.DeleteFunc(v.staying(), func(member string) bool { return !alike(member) })
	if fit := slices.DeleteFunc(slices.Clone(members), func(member string) bool { return v.cards[member].Unfit }); len(fit) > 0 {
		members = fit
	}
	owners := share(shared, members, holders)
	leaving := v.cards[s.name].Leaving
	for _, link := range all {
		switch holder, polled := v.heldBy(link, s), s.polled[link]; {
		// What it polls unclaimed it claims even if that is too much, so as to hand it over in order.
		case holder == "" && (polled || owners[link] == s.name):
			m.claim = append(m.claim, link)
		case holder != s.name:
			if polled && (v.isAlive(holder) || leaving) {
				m.drop = append(m.drop, link)
			}
		case !polled:
			m.resume = append(m.resume, link)
		case owners[link] != s.name:
			m.give = append(m.give, link)
		case !slices.Equal(v.claims[link].Devices, s.chart.Links[link].Devices):
			m.amend = append(m.amend, link)
		}
	}
	unanimous := !slices.ContainsFunc(slices.Collect(maps.Keys(v.cards)), func(member string) bool { return !alike(member) })
	// A device with a new address has its past in the old claim, until its new link is taken.
	taken := !slices.ContainsFunc(all, func(link string) bool { return v.claims[link].Holder == "" })
	for link := range v.claims {
		switch holder := v.heldBy(link, s); {
		case s.chart.Links[link] != nil:
		case holder == s.name:
			m.disown = append(m.disown, link)
		case holder == "" && unanimous && taken:
			m.erase = append(m.erase, link)
		}
	}
	return m
}

// heldBy returns the member whose claim keeps others from a link, or "".
func (v *View) heldBy(link string, s standing) string {
	if c := v.claims[link]; !c.Released && (v.isAlive(c.Holder) || s.wary) {
		return c.Holder
	}
	return ""
}
