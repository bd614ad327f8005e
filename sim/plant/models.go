package plant

import (
	"fmt"
	"math"
)

// The models.
var (
	// Transmitter watches a room. Holding 0 to 9 are ten 16-bit measurements,
	// and holding 10 and 11 are its clock.
	Transmitter = newModel("th", "SIM-TH", transmitterPoints())
	// Concentrator watches ten rooms. Holding 0 to 99 are a transmitter's ten measurements for each.
	Concentrator = newModel("hub", "SIM-HUB", concentratorPoints())
	// Meter is a three-phase energy meter, with the addresses of an Eastron SDM630.
	Meter = newModel("em", "SIM-EM", meterPoints())
	// Blank has only the registers that a test pins.
	Blank = newModel("dev", "", nil)
)

func transmitterPoints() []point {
	temperature := oscillation{channel: 1, level: 22, levelSpread: 3, swing: 1.5, period: 900, noise: 0.08}.at
	humidity := oscillation{channel: 2, level: 50, levelSpread: 8, swing: 5, period: 1300, noise: 0.2}.at
	pressure := oscillation{channel: 3, level: 1013, levelSpread: 1, swing: 4, period: 86400, noise: 0.1}.at
	co2 := oscillation{channel: 4, level: 700, levelSpread: 100, swing: 150, period: 3600, noise: 4}.at
	light := oscillation{channel: 5, level: 450, levelSpread: 150, swing: 80, period: 7200, noise: 2}.at
	sound := oscillation{channel: 6, level: 58, levelSpread: 10, swing: 4, period: 240, noise: 1.5}.at
	dust := oscillation{channel: 7, level: 20, levelSpread: 8, swing: 6, period: 1800, noise: 1}.at
	supply := oscillation{channel: 8, level: 24, levelSpread: 0.3, swing: 0.05, period: 600, noise: 0.01}.at
	strength := oscillation{channel: 9, level: -62, levelSpread: 12, swing: 3, period: 420, noise: 1}.at
	dew := func(id identity, second int64) float64 {
		return dewPoint(temperature(id, second), humidity(id, second))
	}

	clock := func(_ identity, second int64) float64 { return float64(second) }

	holding := func(address int, name string, f format, decimals int, unit string, faults faultKind, s signal) point {
		return point{
			name:       name,
			table:      Holding,
			address:    address,
			format:     f,
			decimals:   decimals,
			unit:       unit,
			affectedBy: faults,
			signal:     s,
		}
	}
	return []point{
		holding(0, "temperature", int16Format, 1, "°C", faultSpike|faultOutOfRange, temperature),
		holding(1, "humidity", uint16Format, 1, "%", faultMarker, humidity),
		holding(2, "dew_point", int16Format, 1, "°C", 0, dew),
		holding(3, "pressure", uint16Format, 1, "hPa", 0, pressure),
		holding(4, "co2", uint16Format, 0, "ppm", 0, co2),
		holding(5, "light", uint16Format, 0, "lx", 0, light),
		holding(6, "sound", uint16Format, 1, "dB", 0, sound),
		holding(7, "dust", uint16Format, 0, "µg/m³", 0, dust),
		holding(8, "supply", uint16Format, 2, "V", 0, supply),
		holding(9, "signal", int16Format, 0, "dBm", 0, strength),
		holding(10, "clock", uint32Format, 0, "s", 0, clock),
		{name: "fan", table: Coil, signal: positive(oscillation{channel: 10, swing: 1, period: 120})},
		{name: "door", table: Discrete, signal: positive(oscillation{channel: 11, level: -0.9, swing: 1, period: 70})},
	}
}

func concentratorPoints() []point {
	const (
		rooms        = 10
		measurements = 10
	)
	var points []point
	for room := range rooms {
		for _, p := range transmitterPoints()[:measurements] {
			inTransmitter := p.signal
			p.signal = func(id identity, second int64) float64 { return inTransmitter(id.derive(uint64(room)), second) }
			p.name = fmt.Sprintf("%s_%d", p.name, room+1)
			p.address += room * measurements
			points = append(points, p)
		}
	}
	return points
}

// dewPoint is the Magnus formula, over water.
func dewPoint(celsius, percent float64) float64 {
	const (
		b = 17.62
		c = 243.12
	)
	gamma := math.Log(percent/100) + b*celsius/(c+celsius)
	return c * gamma / (b - gamma)
}

// positive is 1 while a quantity is above 0, and otherwise 0.
func positive(o oscillation) signal {
	return func(id identity, second int64) float64 {
		if o.at(id, second) > 0 {
			return 1
		}
		return 0
	}
}

func meterPoints() []point {
	factor := oscillation{channel: 1, level: 0.93, levelSpread: 0.03, swing: 0.02, period: 700, noise: 0.002}.at
	volts := func(phase uint64) signal {
		return oscillation{channel: 2 + phase, level: 230, levelSpread: 2, swing: 2, period: 500, noise: 0.3}.at
	}
	amps := func(phase uint64) signal {
		voltage := volts(phase)
		return func(id identity, second int64) float64 {
			return watts(id, second) / 3 / voltage(id, second) / factor(id, second)
		}
	}

	input := func(address int, name, unit string, affectedBy faultKind, s signal) point {
		return point{
			name:       name,
			table:      Input,
			address:    address,
			format:     float32Format,
			unit:       unit,
			counter:    unit == "kWh",
			affectedBy: affectedBy,
			signal:     s,
		}
	}
	return []point{
		input(0x00, "voltage_l1", "V", faultMarker|faultSpike|faultOutOfRange, volts(0)),
		input(0x02, "voltage_l2", "V", 0, volts(1)),
		input(0x04, "voltage_l3", "V", 0, volts(2)),
		input(0x06, "current_l1", "A", 0, amps(0)),
		input(0x08, "current_l2", "A", 0, amps(1)),
		input(0x0A, "current_l3", "A", 0, amps(2)),
		input(0x34, "power", "W", 0, watts),
		input(0x3E, "power_factor", "", 0, factor),
		input(0x46, "frequency", "Hz", 0, oscillation{channel: 5, level: 50, swing: 0.03, period: 180, noise: 0.005}.at),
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

	joulesPerKilowattHour = 3.6e6
)

func meanWatts(id identity) float64 { return 9000 + 4000*id.derive(0).spread() }

func watts(id identity, second int64) float64 {
	return meanWatts(id) * (1 + loadSwing*math.Sin(id.angle(second, loadPeriod)))
}

func kilowattHours(id identity, second int64) float64 {
	second = max(second, installed)
	swung := math.Cos(id.angle(installed, loadPeriod)) - math.Cos(id.angle(second, loadPeriod))
	return meanWatts(id) * (float64(second-installed) + loadSwing*loadPeriod/(2*math.Pi)*swung) / joulesPerKilowattHour
}
