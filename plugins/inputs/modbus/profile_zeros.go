package modbus

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/link"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Some meters answer 0 for a quantity that their model or wiring lacks. A dead phase and a site that never
// exports also read 0, so 0 cannot be a no-value marker. When such a point of a built-in profile reads 0, the
// meter's model or wiring is read to decide.

// zeroRule says how to learn whether a point's 0 is a measurement.
type zeroRule struct {
	points []string
	setup  register.Span // the registers that hold the meter's wiring or model
	// measures reports whether the meter measures a point. setup is nil if the meter has not supplied it.
	measures func(point string, setup []byte) bool
	reason   string
}

var phasePoints = []string{"voltage_l1", "voltage_l2", "voltage_l3", "current_l2", "current_l3"}

const reasonNoPhase = "it reads 0, and the meter does not report a wiring that has this quantity"

var zeroRules = map[string][]zeroRule{
	"eastron-sdm630": {
		{
			points:   phasePoints,
			setup:    register.Span{Table: register.Holding, Start: 0x0A, Count: 2}, // the system type
			measures: sdm630Measures,
			reason:   reasonNoPhase,
		},
	},
	"schneider-iem3000": {
		{
			points:   phasePoints,
			setup:    register.Span{Table: register.Holding, Start: 2013, Count: 2}, // the numbers of phases and wires
			measures: iem3000Measures,
			reason:   reasonNoPhase,
		},
		{
			points:   []string{"energy_export"},
			setup:    register.Span{Table: register.Holding, Start: 49, Count: 20}, // the model's name
			measures: iem3000Exports,
			reason:   "it reads 0, and the meter does not report a model that counts exported energy",
		},
	},
}

// wiringMeasures reports whether a wiring has a point's quantity. phases and wires are 0 if unknown. A current
// needs no neutral, and 0 A is usual, so only single-phase wiring rules a current out.
func wiringMeasures(point string, phases, wires int) bool {
	switch point {
	case "voltage_l1":
		return wires == 4 || phases == 1
	case "voltage_l2", "voltage_l3":
		return wires == 4
	}
	return wires != 2
}

func sdm630Measures(point string, systemType []byte) bool {
	if systemType != nil {
		switch math.Float32frombits(binary.BigEndian.Uint32(systemType)) {
		case 1: // one phase and two wires
			return wiringMeasures(point, 1, 2)
		case 2: // three phases and three wires
			return wiringMeasures(point, 3, 3)
		case 3: // three phases and four wires
			return wiringMeasures(point, 3, 4)
		}
	}
	return wiringMeasures(point, 0, 0)
}

func iem3000Measures(point string, setup []byte) bool {
	if setup == nil {
		return wiringMeasures(point, 0, 0)
	}
	phases := int(binary.BigEndian.Uint16(setup))
	wires := int(binary.BigEndian.Uint16(setup[2:]))
	return wiringMeasures(point, phases, wires)
}

// iem3000Exports reports whether the model counts exported energy. The iEM3155 and the other x55 models do,
// and the iEM3150, 3250 and 3350 do not.
func iem3000Exports(_ string, model []byte) bool { return bytes.Contains(model, []byte("55")) }

const (
	// setupLifetime is how long a meter's answer about its setup, or its refusal, is kept.
	setupLifetime = 10 * time.Minute
	// setupRetryPause is the pause before the setup is requested again, if the meter did not answer.
	setupRetryPause = 10 * time.Second
)

// zeroCheck is a rule, with the setup that one device has reported.
type zeroCheck struct {
	*zeroRule
	indexes   []int // of its points in the layout
	setupData []byte
	refreshAt time.Time
}

// newZeroChecks returns the checks for a built-in profile. A point that the
// pipeline defines anew is left as the user has written it.
func newZeroChecks(profile string, l *layout, inline []pointSettings) []zeroCheck {
	var checks []zeroCheck
	rules := zeroRules[profile]
	for i := range rules {
		check := zeroCheck{zeroRule: &rules[i]}
		for index, p := range l.described {
			replaced := slices.ContainsFunc(inline, func(s pointSettings) bool { return s.Name == p.Name })
			if !replaced && slices.Contains(check.points, p.Name) {
				check.indexes = append(check.indexes, index)
			}
		}
		checks = append(checks, check)
	}
	return checks
}

// checkZeros makes a problem of each 0 in the reading that is no measurement.
func (d *device) checkZeros(ctx context.Context, r *sdk.Reading) {
	for i := range d.zeroChecks {
		check := &d.zeroChecks[i]
		for _, index := range check.indexes {
			if v := r.Values[index]; v.IsZero() || v.Float() != 0 {
				continue
			}
			check.refresh(ctx, d.link)
			if !check.measures(d.layout.described[index].Name, check.setupData) {
				r.SetProblem(index, sdk.BadConfigurationError, check.reason)
			}
		}
	}
}

// refresh reads the meter's setup again, if that is due.
func (c *zeroCheck) refresh(ctx context.Context, l *link.Link) {
	if time.Now().Before(c.refreshAt) {
		return
	}
	data, err := l.ReadInSequence(ctx, c.setup)
	if err != nil && sdk.QualityOf(err) != sdk.BadConfigurationError {
		c.refreshAt = time.Now().Add(setupRetryPause)
		return
	}
	c.setupData = slices.Clone(data)
	c.refreshAt = time.Now().Add(setupLifetime)
}

// forgetSetup discards the setup that the device has reported.
func (d *device) forgetSetup() {
	for i := range d.zeroChecks {
		d.zeroChecks[i].setupData = nil
		d.zeroChecks[i].refreshAt = time.Time{}
	}
}
