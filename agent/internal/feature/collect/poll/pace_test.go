package poll

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
)

// expectSlowness asks for the status each second, and wants the same answer each time.
func (p *plant) expectSlowness(seconds int, want Slowness) {
	p.t.Helper()
	for range seconds {
		time.Sleep(time.Second)
		status, err := p.poller.Status(p.t.Context())
		if got := status.SlowInputs[""]; err != nil || got != want {
			p.t.Errorf("after %v the slowness is %d, want %d: %v", time.Since(p.start), got, want, err)
			return
		}
	}
}

func TestAnInputWhoseDevicesMissSlotsIsSlowUntilThatEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		p := newPlant(t, func(int, int) time.Duration {
			if since := time.Since(start); since > 20*time.Second && since < time.Minute {
				return 400 * time.Millisecond
			}
			return 10 * time.Millisecond
		})
		p.add(5, "bus", time.Second, time.Second)
		p.run(0, func() {
			p.expectSlowness(20, 0)
			time.Sleep(10 * time.Second)
			p.expectSlowness(30, MissesSlots)
			time.Sleep(15 * time.Second)
			p.expectSlowness(10, 0)
		})
	})
}

func TestDeadDevicesDoNotMakeAnInputSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, silentBelow(4, 10*time.Millisecond))
		p.add(2, "", time.Second, 3*time.Second)
		p.add(6, "bus", time.Second, time.Second)
		p.run(0, func() { p.expectSlowness(200, 0) })
	})
}

// tardyInput passes polls on to a plant only after a delay.
type tardyInput struct {
	*plant
	delay time.Duration
}

func (in tardyInput) Poll(requests []host.PollRequest) error {
	for _, request := range requests {
		time.AfterFunc(in.delay, func() { _ = in.plant.Poll([]host.PollRequest{request}) })
	}
	return nil
}

func TestAPluginThatAnswersPastItsTimeoutsIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlant(t, silentBelow(0, time.Millisecond))
		p.add(1, "", 5*time.Second, time.Second)
		p.devices[0].Input = tardyInput{plant: p, delay: 3 * time.Second}
		p.run(0, func() {
			time.Sleep(15 * time.Second)
			p.expectSlowness(30, AnswersLate)
		})
	})
}
