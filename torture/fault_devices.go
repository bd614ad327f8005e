//go:build linux

package main

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// deviceFaults makes simulated devices fail for a few seconds.
type deviceFaults struct {
	world   *world
	journal *journal
	timing  *timing
}

func (f *deviceFaults) failDevice(context.Context) error {
	const serverDeviceFailure = 4 // the Modbus exception
	failures := []plant.Fault{plant.Silent(), plant.Exception(serverDeviceFailure), plant.Delay(700 * time.Millisecond)}
	failure := pick(f.timing.random, failures)

	// The devices that keep a log fail three times as often, which gives backfill work to do.
	devices := slices.Concat(f.world.plant.Devices(), f.world.logged, f.world.logged)
	device := pick(f.timing.random, devices)
	return f.inject("fault in a device", device, failure)
}

func (f *deviceFaults) failSensor(context.Context) error {
	device := pick(f.timing.random, f.world.plant.Devices())
	return f.inject("sensor out of range", device, plant.OutOfRange())
}

func (f *deviceFaults) inject(description string, device *plant.Device, failure plant.Fault) error {
	f.journal.addFault(description)
	if err := device.Set(failure); err != nil {
		return err
	}

	length := time.Second + f.timing.upTo(3*time.Second)
	f.timing.endAfter(length, func() {
		if err := device.Clear(failure); err != nil {
			f.journal.addProblem("healing %s: %v", device.Name, err)
		}
	})
	return nil
}
