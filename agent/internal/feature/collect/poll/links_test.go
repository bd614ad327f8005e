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
				p.mu.Lock()
				p.add(1, fmt.Sprint("gateway-", id), time.Second, 200*time.Millisecond)
				next := p.devices[id]
				p.mu.Unlock()
				changed, err := p.poller.Change(t.Context(), Change{Added: []Device{next}, Removed: []int{id - 1}, Before: func(time.Time) {}})
				if err == nil {
					err = changed.Drains[0](t.Context(), func(time.Duration) error { return nil })
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(2 * time.Second)
		})
		roll := p.poller.roll
		if len(roll.linkNames) != 1 || len(roll.links) > 2 {
			t.Errorf("one device has %d names of links, and %d links", len(roll.linkNames), len(roll.links))
		}
		for id := range p.devices {
			if p.polls[id] == 0 {
				t.Errorf("device %d was never polled", id)
			}
		}
	})
}
