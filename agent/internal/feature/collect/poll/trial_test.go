package poll

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestOnlyAValueOrABrokenSensorIsAnAnswer(t *testing.T) {
	tests := []struct {
		first, second sdk.Quality
		want          Outcome
	}{
		{sdk.Good, sdk.Good, Answered},
		{sdk.Good, sdk.BadTimeout, Answered},
		{sdk.BadSensorFailure, sdk.BadTimeout, Answered},
		{sdk.BadTimeout, sdk.BadTimeout, Failed},
		{sdk.BadConfigurationError, sdk.BadCommunicationError, Failed},
		{sdk.BadResourceUnavailable, sdk.BadTimeout, NotTried},
	}
	for _, test := range tests {
		reading := &sdk.Reading{Values: make([]sdk.Value, 2)}
		for point, quality := range []sdk.Quality{test.first, test.second} {
			if quality != sdk.Good {
				reading.SetProblem(point, quality, "it failed")
			}
		}
		if got := OutcomeOf(reading.Problems, len(reading.Values)); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestVisitsLeaveNoRecordAndCostHealthyDevicesNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const own, answering, visited = 4, 5, 50
		p := newPlant(t, func(device, _ int) time.Duration {
			if device < answering {
				return 10 * time.Millisecond
			}
			return never
		})
		p.add(own, "", time.Second, time.Second)
		p.run(4, func() {
			for range visited {
				p.addWhileRunning("", time.Second, 3*time.Second)
			}
			trials := Trials{Devices: p.devices[own:], StartWithin: time.Second}
			if outcomes, err := p.poller.Try(t.Context(), trials); err != nil || len(outcomes) > 0 {
				t.Errorf("devices that are not on the roll gave %v, %v", outcomes, err)
			}

			trials.Devices = p.devices[own:answering]
			trials.Visiting = true
			if outcomes, err := p.poller.Try(t.Context(), trials); err != nil || outcomes[own] != Answered {
				t.Errorf("got %v, %v", outcomes, err)
			}
			// Trials get one of the four links that may be busy, so all dead devices but one come too late.
			trials.Devices = p.devices[answering:]
			if outcomes, err := p.poller.Try(t.Context(), trials); err != nil || len(outcomes) != 1 {
				t.Errorf("of many dead devices, got %v, %v", outcomes, err)
			}
			time.Sleep(time.Until(p.start.Add(10*time.Second - time.Millisecond)))
		})
		p.expect(0, own, 0, map[sdk.Quality]int{sdk.Good: own * 10})
		if len(p.records) != own || len(p.poller.scheduler.devices) != own || len(p.poller.scheduler.links.numbers) != own {
			t.Errorf("the visits have left something behind: %d devices have records", len(p.records))
		}
	})
}

func TestAnUrgentLoanGetsALinkWhosePollsAllTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, silentBelow(1, 0))
		p.add(1, "", time.Second, time.Second)
		p.run(0, func() {
			time.Sleep(3500 * time.Millisecond)
			err := p.poller.Lend(t.Context(), 0, 2*time.Second, true, func(length time.Duration) error {
				p.mu.Lock()
				before := p.polls[0]
				p.mu.Unlock()
				time.Sleep(length)
				p.mu.Lock()
				defer p.mu.Unlock()
				if length != 2*time.Second || p.polls[0] != before || p.inFlight > 0 {
					t.Errorf("a loan of %v had %d polls", length, p.polls[0]-before)
				}
				return nil
			})
			if err != nil {
				t.Error(err)
			}
			time.Sleep(2 * time.Second)
		})
		if slots := p.slots(0); len(slots) < 7 {
			t.Errorf("the slots are %v", slots)
		}
	})
}
