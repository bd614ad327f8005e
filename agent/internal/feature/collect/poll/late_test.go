package poll

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAnAgentThatWakesLateInASlotLeavesItUnpolled(t *testing.T) {
	for late, want := range map[time.Duration][]sdk.Quality{
		10 * time.Second: {sdk.Good, sdk.BadOutOfService, sdk.Good, sdk.Good},
		40 * time.Minute: {sdk.Good, sdk.BadOutOfService, sdk.BadOutOfService, sdk.Good},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPlant(t, silentBelow(0, time.Millisecond))
			p.add(1, "", time.Hour, time.Second)
			p.run(0, func() {
				time.Sleep(time.Second)
				p.clock.skew.Store(int64(2*time.Hour + late))
				time.Sleep(time.Hour)
			})
			if got := p.slots(0); !slices.Equal(got, want) {
				t.Errorf("%v late, the slots are %v, want %v", late, got, want)
			}
		})
	}
}

func TestAPluginThatIsBackLateInASlotIsNotAskedForIt(t *testing.T) {
	for downFor, want := range map[time.Duration][]sdk.Quality{
		10 * time.Second: {sdk.Good, sdk.Good},
		40 * time.Minute: {sdk.BadResourceUnavailable, sdk.Good},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPlant(t, silentBelow(0, time.Millisecond))
			p.add(1, "", time.Hour, time.Second)
			p.down.Store(true)
			p.run(0, func() {
				time.Sleep(downFor)
				p.down.Store(false)
				time.Sleep(time.Hour)
			})
			if got := p.slots(0); !slices.Equal(got, want) {
				t.Errorf("down for %v, the slots are %v, want %v", downFor, got, want)
			}
		})
	}
}
