package poll

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestNothingIsSentWhileTheGateIsShut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, func(int, int) time.Duration { return 10 * time.Millisecond })
		p.add(2, "gateway", time.Second, time.Second)
		p.add(1, "other", time.Second, time.Second)
		var isShut atomic.Bool
		p.gate = func(d *Device) bool { return d.Link != "gateway" || !isShut.Load() }

		p.run(0, func() {
			time.Sleep(1500 * time.Millisecond)
			isShut.Store(true)
			time.Sleep(time.Second)
			answers, err := p.poller.Read(t.Context(), []int{0}, false)
			if err != nil || answers[0].Reading.Quality() != sdk.BadResourceUnavailable {
				t.Errorf("a read gives %+v and %v", answers, err)
			}
			// The gate opens in the middle of a slot, which is then still polled.
			time.Sleep(2 * time.Second)
			isShut.Store(false)
			time.Sleep(time.Second)
		})

		want := []sdk.Quality{sdk.Good, sdk.Good, sdk.BadOutOfService, sdk.BadOutOfService, sdk.Good, sdk.Good}
		for device := range 2 {
			if got := p.slots(device); !slices.Equal(got, want) || p.polls[device] != 4 {
				t.Errorf("device %d was polled %d times, and has %v", device, p.polls[device], got)
			}
		}
		if p.polls[2] != len(want) {
			t.Errorf("the other link was polled %d times", p.polls[2])
		}
	})
}
