//go:build linux

package fleetrig

import (
	"fmt"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/relay"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// The names of the inputs.
const (
	PlainInput  = "meters"
	LoggedInput = "logged"
	SerialInput = "serial"
)

const (
	// The two points take a request each, whose answers have the same length. So on a serial line, one answer can pass
	// for the other.
	energyPoint = `{ name = "energy", register = "holding:10", type = "uint32", counter = true }`
	serialPoint = `{ name = "serial", register = "holding:200", type = "uint32" }`
	serialAt    = 200

	// busDelay is how long a meter behind a gateway takes to answer.
	busDelay    = 20 * time.Millisecond
	logCapacity = 3600
)

// Meter is a simulated device with a link of its own. Its counter "energy" is the Unix second times its number, so a
// value shows which meter and which second it is from. Unless it keeps a log, its point "serial" is that number.
type Meter struct {
	// Device takes faults, which all members then see.
	Device *plant.Device
	// Name is m1, m2 and so on.
	Name   string
	Number int
	Input  string
	// Gateway is nil unless the meter is behind one.
	Gateway *Gateway

	multiplier int
	relay      *relay.Relay
	history    string
}

// Energy returns the meter's counter at a time.
func (m *Meter) Energy(at time.Time) float64 { return float64(at.Unix()) * float64(m.multiplier) }

// Meter returns the meter of a name, or nil.
func (f *Fleet) Meter(name string) *Meter {
	for _, meter := range f.Meters {
		if meter.Name == name {
			return meter
		}
	}
	return nil
}

func (f *Fleet) startMeters() {
	for _, device := range f.startPlant(plant.Config{Transmitters: f.Config.Meters}) {
		f.addMeter(PlainInput, device, device.Address)
	}
	for _, device := range f.startPlant(plant.Config{Transmitters: f.Config.Logged}) {
		log := device.KeepLog(plant.LogConfig{Points: []string{"clock"}, Interval: f.Config.Interval, Capacity: logCapacity})
		meter := f.addMeter(LoggedInput, device, device.Address)
		meter.history = strings.ReplaceAll(log.TOML(), `name = "clock"`, `name = "energy"`)
	}
	for _, device := range f.startPlant(plant.Config{Transmitters: f.Config.Gateways, RTU: true, Delay: busDelay}) {
		gateway, err := startGateway(device.Address)
		f.must(err)
		f.t.Cleanup(gateway.close)
		meter := f.addMeter(SerialInput, device, gateway.address())
		meter.Gateway = gateway
	}
}

func (f *Fleet) startPlant(config plant.Config) []*plant.Device {
	if config.Transmitters == 0 {
		return nil
	}
	p, err := plant.Start(config)
	f.must(err)
	f.t.Cleanup(p.Close)
	return p.Devices()
}

func (f *Fleet) addMeter(input string, device *plant.Device, address string) *Meter {
	number := len(f.Meters) + 1
	device.Pin(plant.Holding, serialAt, 0, uint16(number))
	meter := &Meter{
		Device:     device,
		Name:       fmt.Sprint("m", number),
		Number:     number,
		Input:      input,
		multiplier: number,
		relay:      f.newRelay(address),
	}
	if f.Config.NoRatios {
		meter.multiplier = 1
	}
	f.Meters = append(f.Meters, meter)
	return meter
}

// inputs returns the pipeline's tables for the meters.
func (f *Fleet) inputs() string {
	energy := energyPoint
	if !f.Config.NoRatios {
		energy = strings.Replace(energy, " }", `, ratio = "ct_pt" }`, 1)
	}
	bothPoints := fmt.Sprintf("points = [%s, %s]\n", energy, serialPoint)
	return f.input(PlainInput, bothPoints) +
		f.input(SerialInput, "framing = \"rtu\"\n"+bothPoints) +
		f.input(LoggedInput, fmt.Sprintf("points = [%s]\n", energy))
}

// input returns "" for an input with no meters.
func (f *Fleet) input(name, settings string) string {
	var devices strings.Builder
	var history string
	for _, meter := range f.Meters {
		if meter.Input != name {
			continue
		}
		fmt.Fprintf(&devices, "  { name = %q, address = %q", meter.Name, meter.relay.Address())
		if !f.Config.NoRatios {
			fmt.Fprintf(&devices, ", multiplier = %d", meter.multiplier)
		}
		devices.WriteString(" },\n")
		history = meter.history
	}
	if devices.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("[[inputs.modbus]]\nname = %q\ninterval = %q\n%sdevices = [\n%s]\n%s\n",
		name, f.Config.Interval, settings, &devices, history)
}
