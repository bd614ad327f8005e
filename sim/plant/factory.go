package plant

import (
	"math"
	"time"
)

// FactoryZone is where the factory stands. It is Asia/Shanghai.
var FactoryZone = time.FixedZone("UTC+8", 8*3600)

const (
	secondsPerHour = 3600
	hoursPerWeek   = 7 * 24
	dayShiftStart  = 8 // o'clock
	shiftHours     = 12
	// factoryOpened is Monday, 2025-01-06, at midnight in FactoryZone.
	factoryOpened = 1736092800
	// factoryLoss is what the transformer and the cables add to the sub-meters.
	factoryLoss = 0.025
	// partsPerKilowattHour is the output of the presses.
	partsPerKilowattHour = 2.5
)

// consumption is the kWh that something has used from factoryOpened until a second of Unix time.
type consumption func(second int64) float64

// weeklyLoad draws these kW in the day shift, in the night shift, and from
// Saturday morning to Monday morning. A slow swing makes the weeks differ.
func weeklyLoad(day, night, weekend float64) consumption {
	var used [hoursPerWeek + 1]float64 // from Monday's midnight
	for hour := range hoursPerWeek {
		sinceFirstShift := (hour - dayShiftStart + hoursPerWeek) % hoursPerWeek
		kilowatts := night
		switch {
		case sinceFirstShift >= 5*24:
			kilowatts = weekend
		case sinceFirstShift%24 < shiftHours:
			kilowatts = day
		}
		used[hour+1] = used[hour] + kilowatts
	}

	swing := 0.6 * min(day, night, weekend)
	swingHours := 100 + day
	return func(second int64) float64 {
		seconds := max(0, second-factoryOpened)
		hours := seconds / secondsPerHour
		hour := hours % hoursPerWeek
		withinHour := (used[hour+1] - used[hour]) * float64(seconds%secondsPerHour) / secondsPerHour
		angle := 2 * math.Pi * float64(seconds) / secondsPerHour / swingHours
		swung := swing * swingHours / (2 * math.Pi) * (1 - math.Cos(angle))
		return float64(hours/hoursPerWeek)*used[hoursPerWeek] + used[hour] + withinHour + swung
	}
}

// sumOf adds consumptions up, and multiplies them by a factor.
func sumOf(factor float64, parts ...consumption) consumption {
	return func(second int64) float64 {
		var sum float64
		for _, part := range parts {
			sum += part(second)
		}
		return factor * sum
	}
}

// factoryCounter is a device of the factory. A meter shows what it counts divided by its ratio.
type factoryCounter struct {
	name    string
	ratio   float64 // 0 for the counter of parts
	counted consumption
}

var factoryCounters = func() []factoryCounter {
	press1 := weeklyLoad(140, 110, 6)
	press2 := weeklyLoad(95, 30, 4)
	oven := weeklyLoad(120, 70, 15)
	paint := sumOf(1, oven, weeklyLoad(45, 12, 3))
	assembly := weeklyLoad(60, 8, 5)
	compressor := weeklyLoad(75, 50, 12)
	return []factoryCounter{
		{name: "main", ratio: 1000, counted: sumOf(1+factoryLoss, press1, press2, paint, assembly, compressor)},
		{name: "press-1", ratio: 80, counted: press1},
		{name: "press-2", ratio: 60, counted: press2},
		{name: "paint", ratio: 80, counted: paint},
		{name: "paint-oven", ratio: 60, counted: oven},
		{name: "assembly", ratio: 30, counted: assembly},
		{name: "compressor", ratio: 40, counted: compressor},
		{name: "press-line", ratio: 0, counted: sumOf(partsPerKilowattHour, press1, press2)},
	}
}()

// FactoryDevices returns the devices of conf/factory, not running, in the order
// of their unit ids. The meters have the point energy, and press-line has parts.
func FactoryDevices() []*Device {
	var devices []*Device
	for _, c := range factoryCounters {
		model := newModel("", "SIM-FACTORY", []point{c.point()})
		devices = append(devices, &Device{Name: c.name, Model: model})
	}
	return devices
}

// point returns the one point that the device has.
func (c factoryCounter) point() point {
	if c.ratio == 0 {
		parts := func(_ identity, second int64) float64 { return float64(int64(c.counted(second)) % (1 << 16)) }
		return point{name: "parts", table: Input, format: uint16Format, counter: true, signal: parts}
	}
	energy := func(_ identity, second int64) float64 { return c.counted(second) / c.ratio }
	return point{name: "energy", table: Input, format: uint32Format, decimals: 3, unit: "kWh", counter: true, signal: energy}
}

// FactoryTruth returns the kWh, or the parts, that really passed a device of the
// factory in a period, with no ratio and no rounding. It panics if there is no such device.
func FactoryTruth(name string, from, to time.Time) float64 {
	for _, c := range factoryCounters {
		if c.name == name {
			return c.counted(to.Unix()) - c.counted(from.Unix())
		}
	}
	panic("plant: the factory has no device " + name)
}
