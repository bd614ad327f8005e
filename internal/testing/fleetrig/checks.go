//go:build linux

package fleetrig

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// settleTimeout is how long a check waits for records that are on their way.
const settleTimeout = 30 * time.Second

// RequireAllGood waits until a member's `gaps` has every slot of every meter in [from, to) as Good.
func (f *Fleet) RequireAllGood(m *Member, from, to time.Time) {
	f.t.Helper()
	f.awaitGaps(m, from, to, func(d DeviceGaps) bool { return d.Good == d.Expected })
}

// RequireAllCounted waits until a member's `gaps` expects every slot of every meter in [from, to), and returns its answer.
func (f *Fleet) RequireAllCounted(m *Member, from, to time.Time) Gaps {
	f.t.Helper()
	return f.awaitGaps(m, from, to, func(DeviceGaps) bool { return true })
}

func (f *Fleet) awaitGaps(m *Member, from, to time.Time, isRight func(DeviceGaps) bool) Gaps {
	f.t.Helper()
	due := int(to.Sub(from) / f.Config.Interval)
	deadline := time.Now().Add(settleTimeout)
	for {
		gaps := m.Gaps(from, to)
		right := 0
		for _, d := range gaps.Devices {
			if f.Meter(d.Device) != nil && d.Expected == due && isRight(d) {
				right++
			}
		}
		if right == len(f.Meters) {
			return gaps
		}
		if time.Now().After(deadline) {
			f.t.Fatalf("%d meters had %d slots each from %v, but %s says %+v", len(f.Meters), due, from, m.Name, gaps)
		}
		time.Sleep(statusPause)
	}
}

// RequireRightValues checks every value that the members' `query` gives, and that no gateway had two clients at once.
func (f *Fleet) RequireRightValues() {
	f.t.Helper()
	checked := 0
	for _, m := range f.Members {
		lines, _ := m.Query()
		for _, line := range lines {
			checked += len(line.Values)
			if err := f.CheckValues(line); err != nil {
				f.t.Errorf("%s: %v", m.Name, err)
			}
		}
	}
	if checked == 0 {
		f.t.Error("the members have no value")
	}

	for _, meter := range f.Meters {
		if meter.Gateway != nil && meter.Gateway.Collisions() > 0 {
			f.t.Errorf("%s was polled by two members at once, %d times", meter.Name, meter.Gateway.Collisions())
		}
	}
}

// CheckValues fails unless each value of a reading is its meter's own, from between the slot and the time of collection.
// A value from a log must be that of the very slot.
func (f *Fleet) CheckValues(line rig.Line) error {
	meter := f.Meter(line.Device)
	if meter == nil || line.Kind != "reading" {
		return nil
	}
	latest := line.CollectedAt
	if slices.Contains(line.Flags, "backfilled") {
		latest = line.Slot
	}

	energy, hasEnergy := line.Values["energy"].(float64)
	wrongEnergy := hasEnergy && (energy < meter.Energy(line.Slot) || energy > meter.Energy(latest))
	serial, hasSerial := line.Values["serial"].(float64)
	wrongSerial := hasSerial && serial != float64(meter.Number)
	if wrongEnergy || wrongSerial {
		return fmt.Errorf("%s has %v at %v, when its energy was %.0f", meter.Name, line.Values, line.Slot, meter.Energy(line.Slot))
	}
	return nil
}
