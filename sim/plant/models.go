package plant

import "math"

// The models.
var (
	// Transmitter watches a room. Holding 0 to 9 are ten 16-bit measurements,
	// and holding 10 and 11 are its clock.
	Transmitter = newModel("th", "SIM-TH", transmitterPoints())
	// Meter is a three-phase energy meter, with the addresses of an Eastron SDM630.
	Meter = newModel("em", "SIM-EM", meterPoints())
	// Blank has only the registers that a test pins.
	Blank = newModel("dev", "", nil)
)

func transmitterPoints() []point {
	temperature := wander{channel: 1, level: 22, among: 3, swing: 1.5, period: 900, noise: 0.08}.at
	humidity := wander{channel: 2, level: 50, among: 8, swing: 5, period: 1300, noise: 0.2}.at
	holding := func(address int, name string, f format, decimals int, unit string, prone kind, s signal) point {
		return point{
			name:     name,
			table:    Holding,
			address:  address,
			format:   f,
			decimals: decimals,
			unit:     unit,
			prone:    prone,
			signal:   s,
		}
	}
	return []point{
		holding(0, "temperature", int16Format, 1, "°C", spike|outOfRange, temperature),
		holding(1, "humidity", uint16Format, 1, "%", marker, humidity),
		holding(2, "dew_point", int16Format, 1, "°C", 0, func(id identity, second int64) float64 {
			return dewPoint(temperature(id, second), humidity(id, second))
		}),
		holding(3, "pressure", uint16Format, 1, "hPa", 0, wander{
			channel: 3,
			level:   1013,
			among:   1,
			swing:   4,
			period:  86400,
			noise:   0.1,
		}.at),
		holding(4, "co2", uint16Format, 0, "ppm", 0, wander{
			channel: 4,
			level:   700,
			among:   100,
			swing:   150,
			period:  3600,
			noise:   4,
		}.at),
		holding(5, "light", uint16Format, 0, "lx", 0, wander{
			channel: 5,
			level:   450,
			among:   150,
			swing:   80,
			period:  7200,
			noise:   2,
		}.at),
		holding(6, "sound", uint16Format, 1, "dB", 0, wander{
			channel: 6,
			level:   58,
			among:   10,
			swing:   4,
			period:  240,
			noise:   1.5,
		}.at),
		holding(7, "dust", uint16Format, 0, "µg/m³", 0, wander{
			channel: 7,
			level:   20,
			among:   8,
			swing:   6,
			period:  1800,
			noise:   1,
		}.at),
		holding(8, "supply", uint16Format, 2, "V", 0, wander{
			channel: 8,
			level:   24,
			among:   0.3,
			swing:   0.05,
			period:  600,
			noise:   0.01,
		}.at),
		holding(9, "signal", int16Format, 0, "dBm", 0, wander{
			channel: 9,
			level:   -62,
			among:   12,
			swing:   3,
			period:  420,
			noise:   1,
		}.at),
		holding(10, "clock", uint32Format, 0, "s", 0, func(_ identity, second int64) float64 { return float64(second) }),
		{name: "fan", table: Coil, signal: positive(wander{channel: 10, swing: 1, period: 120})},
		{name: "door", table: Discrete, signal: positive(wander{channel: 11, level: -0.9, swing: 1, period: 70})},
	}
}

// dewPoint is the Magnus formula, over water.
func dewPoint(celsius, percent float64) float64 {
	const b, c = 17.62, 243.12
	gamma := math.Log(percent/100) + b*celsius/(c+celsius)
	return c * gamma / (b - gamma)
}

func positive(w wander) signal {
	return func(id identity, second int64) float64 {
		if w.at(id, second) > 0 {
			return 1
		}
		return 0
	}
}

func meterPoints() []point {
	factor := wander{channel: 1, level: 0.93, among: 0.03, swing: 0.02, period: 700, noise: 0.002}.at
	volts := func(phase uint64) signal {
		return wander{channel: 2 + phase, level: 230, among: 2, swing: 2, period: 500, noise: 0.3}.at
	}
	amps := func(phase uint64) signal {
		voltage := volts(phase)
		return func(id identity, second int64) float64 {
			return watts(id, second) / 3 / voltage(id, second) / factor(id, second)
		}
	}
	input := func(address int, name, unit string, prone kind, s signal) point {
		return point{
			name:    name,
			table:   Input,
			address: address,
			format:  float32Format,
			unit:    unit,
			counter: unit == "kWh",
			prone:   prone,
			signal:  s,
		}
	}
	return []point{
		input(0x00, "voltage_l1", "V", marker|spike|outOfRange, volts(0)),
		input(0x02, "voltage_l2", "V", 0, volts(1)),
		input(0x04, "voltage_l3", "V", 0, volts(2)),
		input(0x06, "current_l1", "A", 0, amps(0)),
		input(0x08, "current_l2", "A", 0, amps(1)),
		input(0x0A, "current_l3", "A", 0, amps(2)),
		input(0x34, "power", "W", 0, watts),
		input(0x3E, "power_factor", "", 0, factor),
		input(0x46, "frequency", "Hz", 0, wander{channel: 5, level: 50, swing: 0.03, period: 180, noise: 0.005}.at),
		input(0x48, "energy", "kWh", 0, kilowattHours),
		input(0x4A, "energy_export", "kWh", 0, func(identity, int64) float64 { return 0 }),
		input(0x156, "energy_total", "kWh", 0, kilowattHours),
	}
}

// A meter's load is a sine about its mean, so that its counter is the exact integral.
const (
	loadSwing  = 0.4
	loadPeriod = 1200
	// installed is 2025-01-01. Counting from 1970 would use up a float32's digits.
	installed = 1735689600
)

func meanWatts(id identity) float64 { return 9000 + 4000*id.with(0).spread() }

func watts(id identity, second int64) float64 {
	return meanWatts(id) * (1 + loadSwing*math.Sin(id.angle(second, loadPeriod)))
}

func kilowattHours(id identity, second int64) float64 {
	second = max(second, installed)
	swung := math.Cos(id.angle(installed, loadPeriod)) - math.Cos(id.angle(second, loadPeriod))
	return meanWatts(id) * (float64(second-installed) + loadSwing*loadPeriod/(2*math.Pi)*swung) / 3.6e6
}
