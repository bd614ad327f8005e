package revise

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// downForDevice fails the calls with a certain device until a time. It notes the most devices that it knew at once.
type downForDevice struct {
	device      string
	until       time.Time
	known       map[*sdk.Source]bool
	mostDevices int
}

func (c *downForDevice) Check(_ context.Context, request host.CheckRequest) ([]host.Verdict, error) {
	for _, row := range request.Readings.Rows {
		c.known[row.Source] = true
		if row.Source.Device == c.device && time.Now().Before(c.until) {
			return nil, errors.New("it is down")
		}
	}
	c.mostDevices = max(c.mostDevices, len(c.known))
	return nil, nil
}

func (c *downForDevice) Forget(func(*sdk.Source) bool) { clear(c.known) }

func TestRechecksGoByGroupsOfDevicesAndLeaveNoneOut(t *testing.T) {
	const devices = 5
	const slots = 3
	points := make([]sdk.Point, maxGroupPoints/2)
	for i := range points {
		points[i] = sdk.Point{Name: fmt.Sprint("p", i), Type: sdk.Int}
	}

	withAgent(t, t.TempDir(), func(a *testAgent) {
		a.check.down.Store(true)
		for device := range devices {
			source := &sdk.Source{Device: fmt.Sprint(device), Interval: time.Second, Points: points}
			for second := range slots {
				slot := a.slot.Add(time.Duration(second) * time.Second)
				reading := &sdk.Reading{Source: source, Slot: slot, CollectedAt: slot, Revision: 1}
				for range points {
					reading.Values = append(reading.Values, sdk.IntValue(1))
				}
				a.storePolled(reading)
			}
		}

		checker := &downForDevice{device: "2", until: time.Now().Add(10 * time.Second), known: map[*sdk.Source]bool{}}
		step := &check.Step{Name: "rate", Checker: checker, Selects: func(*sdk.Source) []int { return []int{0, 1} }}
		a.reviser.Chain.Change([]*check.Step{step}, time.Time{})
		a.recheck()

		good := 0
		query := store.Query{From: a.slot, To: a.slot.Add(time.Minute), Source: func(*sdk.Source) bool { return true }}
		must(t, a.reviser.Store.QueryReadings(query, onlyReadings(func(reading *sdk.Reading) error {
			if reading.Quality() == sdk.Good {
				good++
			}
			return nil
		})))
		if good != devices*slots || checker.mostDevices != 2 {
			t.Errorf("%d readings are Good, and %d devices were checked together", good, checker.mostDevices)
		}
	})
}
