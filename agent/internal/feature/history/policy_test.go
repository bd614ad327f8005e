package history

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// at describes a store with one record for each second. The store "A" or "A0" is of the member "a".
func at(id string, seconds int64) copies.Info {
	return copies.Info{
		Store:   id,
		Member:  strings.ToLower(id[:1]),
		Through: epoch.Add(time.Duration(seconds) * time.Second),
		End:     catalog.Position{Segment: 1, Sequence: seconds},
	}
}

func has(own copies.Info, held ...copies.Info) member {
	return member{State: State{Own: own, Copies: held}}
}

func away(m member) member {
	m.away = true
	return m
}

func damaged(info copies.Info) copies.Info {
	info.Damaged = true
	return info
}

// describeWork lists a store's keepers, and then what each member that answers does about it.
func describeWork(fleet members, id string) string {
	where := makePlan(fleet)[id]
	words := []string{strings.Join(where.keepers, "+")}
	for _, name := range slices.Sorted(maps.Keys(fleet)) {
		if source := where.source(name); source != "" && !fleet[name].away {
			words = append(words, name+" pulls from "+source)
		}
		if where.isSurplus(name) {
			words = append(words, name+" deletes")
		}
	}
	return strings.Join(words, ", ")
}

func TestWhoKeepsAStore(t *testing.T) {
	a := has(at("A", 100))
	b := func(held ...copies.Info) member { return has(at("B", 100), held...) }
	c := func(held ...copies.Info) member { return has(at("C", 100), held...) }
	d := func(held ...copies.Info) member { return has(at("D", 100), held...) }
	failing := b(at("A", 10))
	failing.Failing = map[string]string{"A": "the disk is full"}
	cutOff := b(at("A", 10))
	cutOff.Unreached = []string{"a"}
	seeding := c()
	seeding.Seeding = map[string]int64{"A": 0}
	emptied := has(at("A2", 1))

	tests := map[string]struct {
		fleet members
		want  string
	}{
		"one member":              {members{"a": a}, "a"},
		"a new fleet":             {members{"a": a, "b": b(), "c": c()}, "a+b, b pulls from a"},
		"a copy stays":            {members{"a": a, "b": b(), "c": c(at("A", 99))}, "a+c, c pulls from a"},
		"a seed goes on":          {members{"a": a, "b": b(), "c": seeding}, "a+c, c pulls from a"},
		"the keeper restarts":     {members{"a": a, "b": away(b(at("A", 50))), "c": c()}, "a+b"},
		"the owner restarts":      {members{"a": away(a), "b": b(at("A", 100)), "c": c()}, "a+b"},
		"an absent member is new": {members{"a": a, "b": away(b()), "c": c()}, "a+c, c pulls from a"},
		"the keeper is gone":      {members{"a": a, "c": c()}, "a+c, c pulls from a"},
		"the keeper cannot write": {members{"a": a, "b": failing, "c": c()}, "a+c, b pulls from a, c pulls from a"},
		"the keeper is cut off":   {members{"a": a, "b": cutOff, "c": c(at("A", 99))}, "a+c, c pulls from a"},
		"the owner is gone":       {members{"b": b(at("A", 99)), "c": c()}, "b+c, c pulls from b"},
		"the owner's disk is new": {members{"a": emptied, "b": b(at("A", 99))}, "b+a, a pulls from b"},
		"a former store is level": {members{"b": b(at("A", 99)), "c": c(at("A", 99)), "d": d()}, "b+c"},
		"a former copy is damaged": {
			members{"b": b(damaged(at("A", 99))), "c": c(at("A", 99))}, "b+c, b pulls from c",
		},
		"the keeper is back, and far behind": {
			members{"a": a, "b": b(at("A", 10)), "c": c(at("A", 99))}, "a+b, b pulls from a, c pulls from a",
		},
		"the keeper is nearly level": {
			members{"a": a, "b": b(at("A", 98)), "c": c(at("A", 99))}, "a+b, b pulls from a",
		},
		"the keeper has caught up": {
			members{"a": a, "b": b(at("A", 99)), "c": c(at("A", 99))}, "a+b, b pulls from a, c deletes",
		},
		"the keeper has caught up, with damage": {
			members{"a": a, "b": b(damaged(at("A", 99))), "c": c(at("A", 99))}, "a+b, b pulls from a, c pulls from a",
		},
		"the keeper had caught up, and does not answer": {
			members{"a": a, "b": away(b(at("A", 99))), "c": c(at("A", 99))}, "a+b, c pulls from a",
		},
		"the owner is behind its copies": {
			members{"a": has(at("A", 5)), "b": b(at("A", 99)), "c": c(at("A", 99))}, "a+b, b pulls from a",
		},
		"a third member has merged more": {
			members{"b": b(at("A", 50)), "c": c(at("A", 50)), "d": d(at("A", 99))}, "b+c, b pulls from d, c pulls from d",
		},
		"the last copy": {members{"b": b(at("A", 99))}, "b"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			if got := describeWork(test.fleet, "A"); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

// model is a fleet in which every pull finishes at once.
type model struct {
	fleet members
	// seeds counts the copies that have been made from nothing.
	seeds int
}

func (m *model) join(name string) {
	own := at(strings.ToUpper(name)+fmt.Sprint(m.seeds), 1)
	own.Member = name
	m.fleet[name] = has(own)
}

// act has one member do what it would on its own view of the fleet.
func (m *model) act(self string, view members) (changed bool) {
	state := m.fleet[self]
	for id, where := range makePlan(view) {
		isCopy := func(info copies.Info) bool { return info.Store == id }
		before, had := findCopy(state.Copies, id)
		best, _ := where.best()
		switch {
		case where.source(self) != "" && (!had || before != best.info):
			if !had {
				m.seeds++
			}
			state.Copies = append(slices.DeleteFunc(slices.Clone(state.Copies), isCopy), best.info)
			changed = true
		case where.isSurplus(self):
			state.Copies = slices.DeleteFunc(slices.Clone(state.Copies), isCopy)
			changed = true
		}
	}
	m.fleet[self] = state
	return changed
}

// settle runs rounds in which all members act on the same view.
func (m *model) settle(t *testing.T) {
	t.Helper()
	for range 10 {
		view := maps.Clone(m.fleet)
		changed := false
		for name := range view {
			changed = m.act(name, view) || changed
		}
		if !changed {
			return
		}
	}
	t.Fatal("the copies never come to rest")
}

// loads returns the least and the greatest number of copies that a member keeps.
func (m *model) loads() (least, most int) {
	var counts []int
	for _, state := range m.fleet {
		counts = append(counts, len(state.Copies))
	}
	return slices.Min(counts), slices.Max(counts)
}

func (m *model) requireTwoPlaces(t *testing.T, stores int) {
	t.Helper()
	p := makePlan(m.fleet)
	if len(p) != stores {
		t.Fatalf("%d of %d stores are left", len(p), stores)
	}
	for id, where := range p {
		best, _ := where.best()
		if got := where.holdersOf(best.info); len(got) != min(wantedPlaces, len(m.fleet)) {
			t.Fatalf("%s is on %v of %d members", id, got, len(m.fleet))
		}
	}
}

func TestMembersThatStartTogetherKeepOneCopyEach(t *testing.T) {
	for size := 2; size <= 20; size++ {
		m := &model{fleet: members{}}
		for i := range size {
			m.join(fmt.Sprintf("m%02d", i))
		}
		m.settle(t)
		if least, most := m.loads(); least != 1 || most != 1 {
			t.Errorf("%d members keep from %d to %d copies", size, least, most)
		}
	}
}

// To the policy, a member that has been upgraded is one that joins.
func TestARollingUpgradeCopiesEachStoreOnce(t *testing.T) {
	for seed := range uint64(20) {
		m := &model{fleet: members{}}
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(20) {
			m.join(fmt.Sprintf("m%02d", i))
			m.settle(t)
		}
		m.requireTwoPlaces(t, 20)
		if _, most := m.loads(); m.seeds != 20 || most > 2 {
			t.Errorf("20 stores took %d seeds, and a member keeps %d", m.seeds, most)
		}
	}
}

func TestComingsAndGoingsCopyOnlyWhatIsLacking(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 1))
		m := &model{fleet: members{}}
		stores := 5
		for i := range stores {
			m.join(fmt.Sprintf("m%02d", i))
		}
		m.settle(t)

		for range 30 {
			name := fmt.Sprintf("m%02d", random.IntN(10))
			lacking := 0
			if lost, ok := m.fleet[name]; ok {
				lacking += 1 + len(lost.Copies)
			}
			// The member joins, comes back with an empty disk, or leaves.
			if lacking == 0 || len(m.fleet) <= 3 || random.IntN(2) == 0 {
				m.join(name)
				stores++
				lacking++
			} else {
				delete(m.fleet, name)
			}

			_, mostBefore := m.loads()
			before := m.seeds
			m.settle(t)
			m.requireTwoPlaces(t, stores)
			if m.seeds-before != lacking {
				t.Fatalf("seed %d: %d copies were lacking, and %d were made", seed, lacking, m.seeds-before)
			}
			// A member takes a copy only while it is among those that keep the fewest.
			share := (2*stores-len(m.fleet))/(len(m.fleet)-1) + 1
			if _, most := m.loads(); most > max(mostBefore, share) {
				t.Fatalf("seed %d: a member keeps %d copies, where the share is %d", seed, most, share)
			}
		}
	}
}

// randomView returns the fleet as one member might see it in a partition.
func randomView(random *rand.Rand, fleet members, self string) members {
	view := members{}
	for _, name := range slices.Sorted(maps.Keys(fleet)) {
		other := fleet[name]
		switch chance := random.IntN(8); {
		case name == self || chance > 2:
			view[name] = other
		case chance == 0:
			view[name] = away(other)
		case chance == 1:
			other.Failing = map[string]string{"C": "the disk is full"}
			view[name] = other
		}
	}
	return view
}

func TestMembersThatDisagreeNeverDeleteWhatIsNeeded(t *testing.T) {
	deletions := 0
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 2))
		fleet := members{}
		for _, name := range []string{"a", "b", "d", "e", "f"} {
			fleet[name] = has(at(strings.ToUpper(name), 1), at("C", random.Int64N(3)))
		}
		if random.IntN(2) == 0 {
			fleet["c"] = has(at("C", random.Int64N(3)))
		}

		// All members decide at the same moment.
		var before, after []int64
		for _, place := range makePlan(fleet)["C"].places {
			before = append(before, place.info.End.Sequence)
			if makePlan(randomView(random, fleet, place.member))["C"].isSurplus(place.member) {
				deletions++
			} else {
				after = append(after, place.info.End.Sequence)
			}
		}
		slices.Sort(before)
		slices.Sort(after)
		if len(after) < 2 || !cmp.Equal(before[len(before)-2:], after[len(after)-2:]) {
			t.Fatalf("seed %d: of copies that reach to %v, %v are left", seed, before, after)
		}
	}
	if deletions == 0 {
		t.Error("no copy was ever surplus")
	}
}

func TestAKeeperIsReplacedOnlyAfterALongAbsence(t *testing.T) {
	states := map[string]State{"b": has(at("B", 1), at("A", 1)).State, "c": has(at("C", 1)).State}
	onlyC := survey{states: map[string]State{"c": states["c"]}, absent: absent("b"), older: []string{"old"}}
	keepersAfter := func(known contacts, d time.Duration) string {
		fleet, _ := known.after(onlyC, epoch.Add(d)).split(epoch.Add(d), defaultTiming.away)
		fleet["a"] = has(at("A", 1))
		return strings.Join(makePlan(fleet)["A"].keepers, "+")
	}

	surveyed := contacts{}.after(survey{states: states}, epoch)
	restarted := restoreContacts(surveyed.heard(), epoch)
	for _, known := range []contacts{surveyed, restarted} {
		if got := keepersAfter(known, defaultTiming.away); got != "a+b" {
			t.Errorf("during a reboot of b, the keepers are %s", got)
		}
		if got := keepersAfter(known, defaultTiming.away+time.Second); got != "a+c" {
			t.Errorf("long after b has gone, the keepers are %s", got)
		}
	}
}
