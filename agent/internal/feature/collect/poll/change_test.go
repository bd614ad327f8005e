package poll

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// replace changes the last device for another version of it. It returns the instant of the change, and its outcome.
func (p *plant) replace(link string, interval time.Duration) (time.Time, Changed) {
	id := p.addWhileRunning(link, interval, 600*time.Millisecond)
	next := p.devices[id]
	next.Source.Device = p.devices[id-1].Source.Device
	next.First = time.Time{}

	var instant time.Time
	change := Change{Added: []Device{next}, Removed: []int{id - 1}, Before: func(at time.Time) { instant = at }}
	changed, err := p.poller.Change(p.t.Context(), change)
	if err != nil {
		p.t.Fatal(err)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.devices[id].First = changed.First[0]
	return instant, changed
}

// checkDrained is called when a replaced device has its link for the last time.
func (p *plant) checkDrained(id int) error {
	p.mu.Lock()
	defer p.mu.Unlock()

	link := p.devices[id].Link
	if p.busy[link] || link == p.devices[id+1].Link && p.polls[id+1] > 0 {
		return fmt.Errorf("device %d leaves a busy link, or after its successor's first poll", id)
	}
	return nil
}

func TestChangesHandOverBetweenSlotsAndCostTheOthersNothing(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { testRandomChanges(t, rand.New(rand.NewPCG(seed, 6))) })
		})
	}
}

func testRandomChanges(t *testing.T, random *rand.Rand) {
	const untouched, changes = 2, 25
	// Every third device is silent, and so has a poll in flight at most changes.
	p := newPlant(t, func(device, _ int) time.Duration {
		if device > untouched && device%3 == 0 {
			return never
		}
		return 30 * time.Millisecond
	})
	p.add(untouched+1, "gateway", time.Second, 200*time.Millisecond)

	replacedAt := map[int]time.Time{}
	p.run(8, func() {
		var drains sync.WaitGroup
		for id := untouched; id < untouched+changes; id++ {
			time.Sleep(time.Duration(random.Int64N(int64(3 * time.Second))))
			link := pick(random, "gateway", "")
			interval := pick(random, time.Second, 2*time.Second, 7*time.Second)
			instant, changed := p.replace(link, interval)
			replacedAt[id] = instant
			drains.Go(func() {
				err := changed.Drains[0](t.Context(), func(time.Duration) error { return p.checkDrained(id) })
				if err != nil {
					t.Error(err)
				}
			})
		}
		drains.Wait()
		time.Sleep(10 * time.Second)
	})

	for id := range untouched {
		slots := p.slots(id)
		hasFailure := slices.ContainsFunc(slots, func(q sdk.Quality) bool { return q != sdk.Good })
		if hasFailure || len(slots) < int(time.Since(p.start).Seconds()) {
			t.Errorf("an untouched device has %v", slots)
		}
	}
	for id, instant := range replacedAt {
		d := p.devices[id]
		want := clock.Of(d.Source).Count(d.First, instant.Add(time.Nanosecond))
		if got := int64(len(p.slots(id))); got != want {
			t.Errorf("device %d has %d slots of %d up to %v", id, got, want, instant)
		}
		if next := p.devices[id+1]; !next.First.Equal(clock.Of(next.Source).Next(instant)) {
			t.Errorf("device %d ends at %v, and its successor begins at %v", id, instant, next.First)
		}
	}
	if left := len(p.poller.scheduler.devices) + len(p.poller.scheduler.retired); left != untouched+1 {
		t.Errorf("%d devices are left on the roll", left)
	}
}
