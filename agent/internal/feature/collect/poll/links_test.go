package poll

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestALinkIsFreedWithItsLastDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, func(int, int) time.Duration { return 30 * time.Millisecond })
		p.add(1, "gateway-0", time.Second, 200*time.Millisecond)
		p.run(8, func() {
			for id := 1; id <= 50; id++ {
				time.Sleep(1010 * time.Millisecond)
				p.addWhileRunning(fmt.Sprint("gateway-", id), time.Second, 200*time.Millisecond)
				change := Change{Added: []Device{p.devices[id]}, Removed: []int{id - 1}, Before: func(time.Time) {}}
				changed, err := p.poller.Change(t.Context(), change)
				if err != nil {
					t.Fatal(err)
				}
				err = changed.Drains[0](t.Context(), func(time.Duration) error { return nil })
				if err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(2 * time.Second)
		})

		links := p.poller.scheduler.links
		if len(links.numbers) != 1 || len(links.states) > 2 {
			t.Errorf("one device has %d names of links, and %d links", len(links.numbers), len(links.states))
		}
		for id := range p.devices {
			if p.polls[id] == 0 {
				t.Errorf("device %d was never polled", id)
			}
		}
	})
}
