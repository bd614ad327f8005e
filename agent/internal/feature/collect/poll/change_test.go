package poll

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestChangesHandOverBetweenSlotsAndCostTheOthersNothing(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 6))
			// Every third device is silent, and so has a poll in flight at most changes.
			p := newPlant(t, func(device, _ int) time.Duration {
				if device > 2 && device%3 == 0 {
					return never
				}
				return 30 * time.Millisecond
			})
			p.add(3, "gateway", time.Second, 200*time.Millisecond)
			current := 2
			ends := map[int]time.Time{}
			var farewells sync.WaitGroup
			p.run(8, func() {
				for range 25 {
					time.Sleep(time.Duration(random.Int64N(int64(3 * time.Second))))
					p.mu.Lock()
					p.add(1, []string{"gateway", ""}[random.IntN(2)], []time.Duration{time.Second, 2 * time.Second, 7 * time.Second}[random.IntN(3)], 600*time.Millisecond)
					old := p.devices[current]
					next := &p.devices[current+1]
					next.Source.Device = "2"
					next.First = time.Time{}
					p.mu.Unlock()
					changed, err := p.poller.Change(t.Context(), Change{Added: []Device{*next}, Removed: []int{current}, Before: func(at time.Time) { ends[current] = at }})
					if err != nil {
						t.Fatal(err)
					}
					p.mu.Lock()
					next.First = changed.First[0]
					current = current + 1
					p.mu.Unlock()
					farewells.Go(func() {
						if err := changed.Drains[0](t.Context(), func(time.Duration) error {
							p.mu.Lock()
							defer p.mu.Unlock()
							if p.busy[old.Link] || old.Link == p.devices[old.ID+1].Link && p.polls[old.ID+1] > 0 {
								t.Errorf("seed %d: device %d leaves a busy link, or after its successor's first poll", seed, old.ID)
							}
							return nil
						}); err != nil {
							t.Error(err)
						}
					})
				}
				farewells.Wait()
				time.Sleep(10 * time.Second)
			})
			for id := range 2 {
				if slots := p.slots(id); slices.ContainsFunc(slots, func(q sdk.Quality) bool { return q != sdk.Good }) || len(slots) < int(time.Since(p.start).Seconds()) {
					t.Errorf("seed %d: an untouched device has %v", seed, slots)
				}
			}
			for id, end := range ends {
				d := p.devices[id]
				next := p.devices[id+1]
				if got, want := int64(len(p.slots(id))), clock.Of(d.Source).Count(d.First, end.Add(1)); got != want || !next.First.Equal(clock.Of(next.Source).Next(end)) {
					t.Errorf("seed %d: device %d has %d slots of %d up to %v, and its successor begins at %v", seed, id, got, want, end, next.First)
				}
			}
			if left := len(p.poller.roll.devices) + len(p.poller.roll.retired); left != 3 {
				t.Errorf("seed %d: %d devices are left on the roll", seed, left)
			}
		})
	}
}
