package config

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// meterTable is the keys that stand on a device, or on an input for all its devices.
type meterTable struct {
	CTRatio    textOrNumber `toml:"ct_ratio" example:"\"600/5\"" help:"the current transformer's ratio, for the points whose ratio is ct or ct_pt"`
	PTRatio    textOrNumber `toml:"pt_ratio" example:"\"10kV/100V\"" help:"the voltage transformer's ratio, for the points whose ratio is pt or ct_pt"`
	Multiplier textOrNumber `example:"12000" help:"the product of both ratios, where only that is known"`
	Parent     textOrNumber `example:"\"device-1\"" help:"the device that already counts this one's consumption, as NAME or INPUT/NAME"`
	Enabled    bool         `default:"true" help:"false leaves a device out"`
	Pick       []string     `example:"[\"energy\", \"voltage_*\"]" help:"names or globs of the points to read and store, or after ! to leave out; by default all"`
}

// textOrNumber is a setting that needs no quotes when it is a number.
type textOrNumber string

func (t *textOrNumber) UnmarshalText(text []byte) error {
	*t = textOrNumber(text)
	return nil
}

var meterKeys = settings.Describe[meterTable]()

// ratioKeys has the key for each kind of ratio.
var ratioKeys = map[sdk.Ratio]string{sdk.RatioCT: "ct_ratio", sdk.RatioPT: "pt_ratio", sdk.RatioCTPT: "multiplier"}

// multiplierTolerance allows for a list that rounds 120 × 10000/110 to 10909.
const multiplierTolerance = 1e-4

// withoutMeterKeys leaves out the keys of meters, and the pin.
func withoutMeterKeys(core []*wire.Setting) []*wire.Setting {
	return withoutPluginsKeys(core, &wire.Description{Settings: slices.Concat(meterKeys, pinKeys)})
}

// meterValues is a meterTable that has been read.
type meterValues struct {
	ratios  sdk.Meter
	parent  string
	enabled bool
	pick    Selector
}

// override returns the values, changed by those that a table gives.
func (m meterValues) override(c checker, values map[string]any, decimal ratio.Decimal) meterValues {
	readRatio := func(kind sdk.Ratio, inherited float64) float64 {
		key := ratioKeys[kind]
		text, ok := values[key].(string)
		if !ok {
			return inherited
		}
		value, err := ratio.Parse(text, kind, decimal)
		if err != nil {
			c.refuseKey(key, "%v", err)
		}
		return value
	}
	m.ratios.CT = readRatio(sdk.RatioCT, m.ratios.CT)
	m.ratios.PT = readRatio(sdk.RatioPT, m.ratios.PT)
	m.ratios.Multiplier = readRatio(sdk.RatioCTPT, m.ratios.Multiplier)

	if parent, ok := values["parent"].(string); ok {
		m.parent = parent
	}
	if enabled, ok := values["enabled"].(bool); ok {
		m.enabled = enabled
	}
	if items, ok := values["pick"].([]any); ok {
		patterns := make([]string, len(items))
		for i, item := range items {
			patterns[i], _ = item.(string) // One that was refused stays empty.
		}
		m.pick = selectPoints(patterns...)
	}
	return m
}

// MeterFingerprint changes with the device's ratios, parent and pick. It is empty if it has none of them.
func (d *Device) MeterFingerprint() string {
	if d.Meter.Equal(&sdk.Meter{}) && d.Pick.selectsAll() {
		return ""
	}
	return fmt.Sprintf("%#v %v", d.Meter, d.Pick)
}

// hasRefusedRatio reports whether a mistake has left one of the device's ratios unknown.
func (d *Device) hasRefusedRatio() bool {
	for _, key := range ratioKeys {
		if d.Settings.ownerOf(key).node.isRefused(key) {
			return true
		}
	}
	return false
}

// reconcileMultiplier checks that a given multiplier equals the product of the two ratios. The ratios then replace it.
func (d *Device) reconcileMultiplier() Mistakes {
	m := &d.Meter
	if (m.CT == 0 && m.PT == 0) || d.hasRefusedRatio() {
		return nil
	}
	given := m.Multiplier
	ct := cmp.Or(m.CT, 1)
	pt := cmp.Or(m.PT, 1)
	product := ratio.Product(ct, pt)
	m.Multiplier = 0
	if product != ct*pt {
		m.Multiplier = product // This keeps the noise of binary fractions out of the factor.
	}

	if given == 0 || math.Abs(given-product) <= product*multiplierTolerance {
		return nil
	}
	message := fmt.Sprintf("the multiplier is %s, but ct_ratio × pt_ratio is %s × %s = %s; correct the one that is wrong, or add the ratio that is missing",
		ratio.Format(given), ratio.Format(ct), ratio.Format(pt), ratio.Format(product))
	return d.mistakesOnDevice("multiplier", message)
}

// mistakesOnDevice places a mistake on the device's own key. If the device inherits the value from its input, the
// mistake is placed on the device as a whole, since the value is wrong only for this device.
func (d *Device) mistakesOnDevice(key, message string) Mistakes {
	if !d.Settings.node.has(key) {
		return Mistakes{d.Settings.mistake(d.Settings.node, "", d.Settings.redact(message))}
	}
	return d.Settings.MistakesAt(key, message)
}

// CheckRatios compares a device's ratios with what its plugin says of its points.
// declared is the kinds of ratio that its points have, picked or not.
func (d *Device) CheckRatios(declared []sdk.Ratio) Mistakes {
	if d.hasRefusedRatio() {
		return nil
	}
	m := d.Meter
	if m.CT != 0 || m.PT != 0 {
		mistakes := d.checkRatioApplies(sdk.RatioCT, m.CT, declared)
		return append(mistakes, d.checkRatioApplies(sdk.RatioPT, m.PT, declared)...)
	}

	multiplies := m.Multiplier != 0 && m.Multiplier != 1
	if multiplies && (slices.Contains(declared, sdk.RatioCT) || slices.Contains(declared, sdk.RatioPT)) {
		return d.mistakesOnDevice("multiplier", "a multiplier alone does not say how to multiply the device's currents and voltages; "+
			"call it ct_ratio if there is no voltage transformer or you pick only power and energy, or else give both ct_ratio and pt_ratio")
	}
	return d.checkRatioApplies(sdk.RatioCTPT, m.Multiplier, declared)
}

// checkRatioApplies reports a ratio other than 1 that would multiply no point.
func (d *Device) checkRatioApplies(kind sdk.Ratio, value float64, declared []sdk.Ratio) Mistakes {
	if value == 0 || value == 1 || slices.Contains(declared, kind) || slices.Contains(declared, sdk.RatioCTPT) {
		return nil
	}
	key := ratioKeys[kind]
	fitting := slices.Compact([]string{string(kind), string(sdk.RatioCTPT)})
	message := fmt.Sprintf("%s is %s, but it applies to no point; set ratio = %s on the points that it multiplies, or make it 1",
		key, ratio.Format(value), formatChoices(fitting))
	return d.mistakesOnDevice(key, message)
}
