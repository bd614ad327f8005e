package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

const (
	// wantedPlaces is on how many members each store should be.
	wantedPlaces = 2
	// maxLag is how far a copy may trail the best one, and still count as following it.
	maxLag = 30 * time.Second
)

// member is what the policy knows of a member that keeps copies.
type member struct {
	State
	// away says that it has just failed to answer, so its state is an earlier one. It is expected back soon.
	away bool
}

// members are the members that count, by name. One that has been away for long is not among them.
type members map[string]member

// place is a member that has a store whole, as its own or as a copy.
type place struct {
	member string
	info   copies.Info
	away   bool
}

// placement says where a store is, and where it should be.
type placement struct {
	// owner is the member whose own store it is, or "" if that member is gone or has another store now.
	owner string
	// places are in the order of precedence, which begins with the owner.
	places []place
	// keepers are the members that should have it, the owner among them.
	keepers []string
}

// plan has the placement of each store, by its id. Members that know the same states make the same plan.
type plan map[string]*placement

// makePlan leaves every copy where it is as long as it is needed, since moving one costs years of history. A store that
// lacks a place gets the member that keeps the fewest copies.
func makePlan(fleet members) plan {
	p := findPlaces(fleet)
	ids := slices.SortedFunc(maps.Keys(p), func(a, b string) int {
		return cmp.Or(cmp.Compare(p[a].origin(), p[b].origin()), cmp.Compare(a, b))
	})

	load := map[string]int{}
	for _, id := range ids {
		p[id].keepHolders(id, fleet)
		for _, keeper := range p[id].keepers {
			if keeper != p[id].owner {
				load[keeper]++
			}
		}
	}
	for _, id := range ids {
		p[id].addKeepers(id, fleet, load)
	}
	return p
}

// findPlaces returns a plan that has no keepers yet.
func findPlaces(fleet members) plan {
	p := plan{}
	names := slices.Sorted(maps.Keys(fleet))
	for _, name := range names {
		for _, info := range fleet[name].Copies {
			if info.Store == fleet[name].Own.Store {
				continue
			}
			if p[info.Store] == nil {
				p[info.Store] = &placement{}
			}
			p[info.Store].places = append(p[info.Store].places, place{member: name, info: info, away: fleet[name].away})
		}
	}
	for _, s := range p {
		origin := s.origin()
		slices.SortFunc(s.places, func(a, b place) int { return compareAfter(origin, a.member, b.member) })
	}

	for _, name := range names {
		own := fleet[name].Own
		if own.Store == "" {
			continue
		}
		if p[own.Store] == nil {
			p[own.Store] = &placement{}
		}
		s := p[own.Store]
		s.owner = name
		s.places = slices.Insert(s.places, 0, place{member: name, info: own, away: fleet[name].away})
	}
	return p
}

// compareAfter orders names as a ring that begins after origin. The order of a store's places is thus the same for all
// members, whichever others they can see.
func compareAfter(origin, a, b string) int {
	if (a > origin) == (b > origin) {
		return strings.Compare(a, b)
	}
	if a > origin {
		return -1
	}
	return 1
}

// origin returns the member whose store it is or was.
func (s *placement) origin() string { return cmp.Or(s.owner, s.places[0].info.Member) }

// keepHolders makes keepers of the members that have the store, and then of those that have begun to copy it.
func (s *placement) keepHolders(id string, fleet members) {
	for _, at := range s.places {
		if at.member == s.owner || s.canKeep(id, fleet[at.member]) {
			s.addKeeper(at.member)
		}
	}
	for _, name := range s.candidates(id, fleet) {
		if _, isSeeding := fleet[name].Seeding[id]; isSeeding {
			s.addKeeper(name)
		}
	}
}

// addKeepers fills the places that are lacking, and counts them in load.
func (s *placement) addKeepers(id string, fleet members, load map[string]int) {
	if _, isReachable := s.best(); !isReachable {
		return
	}
	for len(s.keepers) < wantedPlaces {
		present := slices.DeleteFunc(s.candidates(id, fleet), func(name string) bool { return fleet[name].away })
		if len(present) == 0 {
			return
		}
		keeper := slices.MinFunc(present, func(a, b string) int { return cmp.Compare(load[a], load[b]) })
		s.addKeeper(keeper)
		load[keeper]++
	}
}

func (s *placement) addKeeper(name string) {
	if len(s.keepers) < wantedPlaces {
		s.keepers = append(s.keepers, name)
	}
}

// candidates returns the members that could become keepers, in the order of precedence.
func (s *placement) candidates(id string, fleet members) []string {
	var names []string
	for name, m := range fleet {
		if !slices.Contains(s.keepers, name) && s.canKeep(id, m) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return compareAfter(s.origin(), a, b) })
	return names
}

func (s *placement) canKeep(id string, m member) bool {
	return m.Own.Store != id && m.Failing[id] == "" && !slices.Contains(m.Unreached, s.owner)
}

// best returns the place that answers and reaches furthest. An owner that answers is always the best.
func (s *placement) best() (place, bool) {
	present := s.present()
	if len(present) == 0 {
		return place{}, false
	}
	if present[0].member == s.owner {
		return present[0], true
	}
	return slices.MaxFunc(present, comparePlaces), true
}

// comparePlaces orders places by how far they reach. Of two that are level, one with damage is the lesser.
func comparePlaces(a, b place) int {
	if order := a.info.Compare(b.info); order != 0 || a.info.Damaged == b.info.Damaged {
		return order
	}
	if a.info.Damaged {
		return -1
	}
	return 1
}

// has reports whether the place answers, is sound, and has all of some records.
func (at place) has(records copies.Info) bool {
	return !at.away && !at.info.Damaged && at.info.Compare(records) >= 0
}

// lagBehind returns the time for which the place may lack records that the best one has.
func (at place) lagBehind(best place) time.Duration {
	if at.info.Compare(best.info) >= 0 {
		return 0
	}
	return max(0, best.info.Through.Sub(at.info.Through))
}

// present returns the places that answer.
func (s *placement) present() []place {
	return slices.DeleteFunc(slices.Clone(s.places), func(at place) bool { return at.away })
}

// indexOf returns a member's index in places, or -1.
func (s *placement) indexOf(name string) int {
	return slices.IndexFunc(s.places, func(at place) bool { return at.member == name })
}

// source returns the member from which self should pull the store now, or "" if it has nothing to do. A member that is
// no keeper any more goes on until the keepers have caught up.
func (s *placement) source(self string) string {
	best, ok := s.best()
	if !ok || self == s.owner || self == best.member {
		return ""
	}
	own := s.indexOf(self)
	if !slices.Contains(s.keepers, self) && (own < 0 || s.isFollowed()) {
		return ""
	}
	if best.member != s.owner && own >= 0 && comparePlaces(best, s.places[own]) <= 0 {
		return ""
	}
	return best.member
}

// isFollowed reports whether the store has all the keepers that it needs, and each is near the best place.
func (s *placement) isFollowed() bool {
	best, _ := s.best()
	following := 0
	for _, at := range s.present() {
		if slices.Contains(s.keepers, at.member) && !at.info.Damaged && at.lagBehind(best) <= maxLag {
			following++
		}
	}
	return following == wantedPlaces
}

// isSurplus reports whether self may delete its copy: two keepers have just said that they have the store whole and at
// least as far. Both must take precedence over self. Members whose views differ then cannot each count on the other's
// copy, and the first two places are never given up.
func (s *placement) isSurplus(self string) bool {
	own := s.indexOf(self)
	if own < 0 {
		return false
	}
	safe := 0
	for _, at := range s.places[:own] {
		if slices.Contains(s.keepers, at.member) && at.has(s.places[own].info) {
			safe++
		}
	}
	return safe == wantedPlaces
}

// holdersOf returns the members that answer, and have a sound store with all of some records.
func (s *placement) holdersOf(records copies.Info) []string {
	var names []string
	for _, at := range s.places {
		if at.has(records) {
			names = append(names, at.member)
		}
	}
	return names
}
