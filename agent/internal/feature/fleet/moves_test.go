package fleet

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// numberedNames returns n numbered names, in sorted order.
func numberedNames(prefix string, n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf("%s%03d", prefix, i)
	}
	return list
}

// linksPerMember returns how many links each of the members owns.
func linksPerMember(owners map[string]string, members []string) []int {
	n := make([]int, len(members))
	for _, owner := range owners {
		if at := slices.Index(members, owner); at >= 0 {
			n[at]++
		}
	}
	return n
}

// fewestMoves is how many links must leave a member for the shares to be even.
func fewestMoves(held []int, links int) (moves int) {
	slices.Sort(held)
	for i, n := range held {
		share := links / len(held)
		if len(held)-i <= links%len(held) {
			share++
		}
		moves += max(0, n-share)
	}
	return moves
}

func TestSharesAreEvenAndMoveOnlyWhatMust(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		links := numberedNames("link", r.IntN(200))
		members := numberedNames("member", 1+r.IntN(9))
		holders := map[string]string{}
		// The links are held unevenly, and some by members that have gone.
		for _, link := range links {
			holders[link] = fmt.Sprintf("member%03d", r.IntN(1+r.IntN(12)))
		}
		owners := assignLinks(links, members, holders)
		moved := 0
		if n := linksPerMember(owners, members); len(owners) != len(links) || slices.Max(n)-slices.Min(n) > 1 {
			t.Fatalf("seed %d: %d links are shared as %v", seed, len(links), n)
		}
		for link, holder := range holders {
			if owners[link] != holder && slices.Contains(members, holder) {
				moved++
			}
		}
		if want := fewestMoves(linksPerMember(holders, members), len(links)); moved != want {
			t.Fatalf("seed %d: %d links move, where %d must", seed, moved, want)
		}
		// Halfway through the moves, some links are released, and some are taken already.
		for _, link := range links {
			if owners[link] != holders[link] {
				holders[link] = []string{holders[link], "", owners[link]}[r.IntN(3)]
			}
		}
		if again := assignLinks(links, members, holders); !maps.Equal(again, owners) {
			t.Fatalf("seed %d: halfway through, the shares change", seed)
		}
	}
}

// world simulates members that share one view, and act in any order.
type world struct {
	*view
	topologies map[string]*topology
	polled     map[string]map[string]bool
	moved      int
}

func topologyOf(inputs string, links []string) *topology {
	top := newTopology(inputs, time.Time{})
	for _, link := range links {
		top.add(link, "env", link)
	}
	return top
}

func newWorld() *world {
	return &world{view: newView(), topologies: map[string]*topology{}, polled: map[string]map[string]bool{}}
}

func (w *world) join(name string, top *topology) {
	w.cards[name] = card{Name: name, Inputs: top.inputs, Probes: true}
	w.alive[name] = presence{}
	w.topologies[name] = top
	w.polled[name] = map[string]bool{}
}

// act makes a member's moves, and reports whether it had any.
func (w *world) act(name string) bool {
	top := w.topologies[name]
	polled := w.polled[name]
	m := w.decideMoves(selfState{name: name, topology: top, polled: polled})
	for _, link := range slices.Concat(m.claim, m.resume, m.updateDevices) {
		w.claims[link] = claim{Holder: name, Devices: top.links[link].devices}
		polled[link] = true
	}

	for _, link := range slices.Concat(m.handOver, m.releaseRemoved) {
		w.claims[link] = claim{Holder: name, Released: true}
	}
	for _, link := range slices.Concat(m.handOver, m.closeTaken, m.releaseRemoved) {
		delete(polled, link)
	}

	for _, link := range m.deleteClaim {
		delete(w.claims, link)
	}
	w.moved += len(m.handOver)
	return len(slices.Concat(m.claim, m.resume, m.updateDevices, m.handOver, m.closeTaken, m.releaseRemoved, m.deleteClaim)) > 0
}

// runUntilStable lets the members act in random order until none has a move left.
// Each link must then be polled by exactly one of them.
func (w *world) runUntilStable(t *testing.T, r *rand.Rand) {
	t.Helper()
	busy := true
	for round := 0; busy; round++ {
		order := slices.Sorted(maps.Keys(w.alive))
		r.Shuffle(len(order), func(i, j int) {
			order[i], order[j] = order[j], order[i]
		})
		busy = false
		if round > 5 {
			t.Fatal("the members do not come to rest")
		}
		for _, name := range order {
			if w.act(name) {
				busy = true
			}
		}
	}

	for name := range w.alive {
		for link := range w.topologies[name].links {
			members := slices.Collect(maps.Keys(w.alive))
			pollers := slices.DeleteFunc(members, func(m string) bool { return !w.polled[m][link] })
			if len(pollers) != 1 && !w.cards[name].Leaving {
				t.Fatalf("%s is polled by %v", link, pollers)
			}
		}
	}
}

func TestAJoinOrALeaveMovesOnlyThatMembersShare(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := newWorld()
		top := topologyOf("same", numberedNames("link", 1+r.IntN(100)))
		for range 30 {
			name := fmt.Sprint("member", r.IntN(6))
			wantMoved := 0
			w.moved = 0
			switch {
			case !w.isAlive(name):
				others := len(w.alive)
				w.join(name, top)
				if others > 0 {
					wantMoved = len(top.links) / (others + 1)
				}
			case r.IntN(2) == 0:
				delete(w.alive, name)
			default:
				w.cards[name] = card{Name: name, Inputs: "same", Leaving: true}
				wantMoved = len(w.polled[name])
			}
			w.runUntilStable(t, r)
			if w.moved != wantMoved {
				t.Fatalf("seed %d: %d links moved, want %d", seed, w.moved, wantMoved)
			}
			if w.cards[name].Leaving {
				delete(w.alive, name)
			}
		}
	}
}

func TestMembersWithOtherInputsLeaveNoLinkOut(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := newWorld()
		links := numberedNames("link", 40)
		members := numberedNames("member", 3)
		next := topologyOf("new", links[10:])
		for _, name := range members {
			w.join(name, topologyOf("old", links[:30]))
		}
		w.runUntilStable(t, r)
		// The members reload, one by one.
		for _, name := range members {
			w.topologies[name] = next
			w.cards[name] = card{Name: name, Inputs: next.inputs}
			w.runUntilStable(t, r)
		}
		if len(w.claims) != 30 || slices.ContainsFunc(members, func(name string) bool {
			return len(w.polled[name]) != 10
		}) {
			t.Fatalf("seed %d: %d claims, and the members poll %v", seed, len(w.claims), w.polled)
		}
	}
}

func TestAClaimOutlastsItsLinkUntilTheNewLinksAreTaken(t *testing.T) {
	w := newWorld()
	w.join("a", topologyOf("same", []string{"new"}))
	w.claims["old"] = claim{Holder: "a", Released: true}
	for _, want := range []int{2, 1} {
		w.act("a")
		if len(w.claims) != want {
			t.Errorf("claims %v, want %d", w.claims, want)
		}
	}
}

func TestAMemberThatHasJustReachedEtcdWaitsForTheOthers(t *testing.T) {
	w := newWorld()
	w.join("a", topologyOf("same", []string{"held", "released"}))
	w.claims["held"] = claim{Holder: "b"}
	w.claims["released"] = claim{Holder: "b", Released: true}
	tests := []struct {
		justJoined bool
		wantClaims []string
	}{
		{justJoined: true, wantClaims: []string{"released"}},
		{justJoined: false, wantClaims: []string{"held", "released"}},
	}
	for _, test := range tests {
		m := w.decideMoves(selfState{name: "a", topology: w.topologies["a"], justJoined: test.justJoined})
		if !slices.Equal(m.claim, test.wantClaims) {
			t.Errorf("justJoined %v: claims %v, want %v", test.justJoined, m.claim, test.wantClaims)
		}
	}
}

func TestAnOutageBeginsWhereTheHolderIsLastKnownToHaveStored(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	p := progress{Revision: 7, Due: map[string]time.Time{"fast": at(50), "slow": at(60), "stuck": at(5)}}
	for name, c := range map[string]struct {
		claim
		inputs []string
		want   int64
	}{
		"its slowest input":             {claim{From: at(10), revision: 7}, []string{"slow", "fast"}, 50},
		"claimed after that progress":   {claim{From: at(10), revision: 8}, []string{"fast"}, 10},
		"released":                      {claim{From: at(55), Released: true}, []string{"slow"}, 55},
		"an input that it did not have": {claim{From: at(10)}, []string{"new"}, 10},
		"never before its claim":        {claim{From: at(10)}, []string{"stuck"}, 10},
	} {
		if got := c.unrecordedFrom(c.inputs, p); !got.Equal(at(c.want)) {
			t.Errorf("%s: %d, want %d", name, got.Unix(), c.want)
		}
	}
}
