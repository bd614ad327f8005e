//go:build linux

package fleet

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/relay"
)

var (
	seed   = flag.Uint64("seed", 1, "chooses the order of the faults, their victims and their lengths")
	rounds = flag.Int("rounds", 0, "how often to deal every fault; with 0, a few are dealt once")
)

// maxPause is the longest time between two faults. It is short, so that a fault often hits a fleet that has not recovered.
const maxPause = 3 * time.Second

// storm deals faults to a fleet of three members.
type storm struct {
	t      *testing.T
	fleet  *fleetrig.Fleet
	random *rand.Rand
	// retired counts the members that have left, and lostStores the data folders that are gone.
	retired    int
	lostStores int
}

func TestAFleetBreaksNoPromiseInAStorm(t *testing.T) {
	db := startDatabase(t)
	f := fleetrig.New(t, fleetrig.Config{Bin: bin, Members: 3, Meters: 3, Logged: 3, Gateways: 3, Extra: db.output()})
	f.Start()
	from := f.NextSlot()

	s := &storm{t: t, fleet: f, random: rand.New(rand.NewPCG(*seed, 0))}
	deck := s.deck()
	for _, next := range deck {
		victim := f.Members[s.random.IntN(len(f.Members))]
		t.Logf("%s %s: %s", time.Now().UTC().Format(time.TimeOnly), victim.Name, next.name)
		next.deal(s, victim)
		f.Heal()
		s.pause(maxPause)
	}

	s.awaitCover(f.Members...)
	to := f.AwaitSlots(1)
	t.Logf("seed %d: %d faults in %v", *seed, len(deck), to.Sub(from))
	checker{t: t, fleet: f, lostStores: s.lostStores}.check(db, from, to)
}

// deck returns the faults in the order in which they come.
func (s *storm) deck() []fault {
	deck := slices.Repeat(faults, *rounds)
	if *rounds == 0 {
		deck = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !f.inShortStorm })
	}
	s.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

func (s *storm) pause(limit time.Duration) { time.Sleep(time.Duration(s.random.Int64N(int64(limit)))) }

func (s *storm) anyCut() relay.Cut {
	if s.random.IntN(2) == 0 {
		return relay.Refused
	}
	return relay.Silent
}
