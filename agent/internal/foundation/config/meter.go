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
	Pick       []string     `example:"[\"energy\", \"voltage_*\"]" help:"names or globs of the points to read and store; by default all"`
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

// withoutKeptKeys leaves out of the core's keys those of meters that the plugin declares, since it keeps them.
func withoutKeptKeys(core []*wire.Setting, plugin *wire.Description) []*wire.Setting {
	return slices.DeleteFunc(slices.Clone(core), func(s *wire.Setting) bool {
		return lookup(meterKeys, s.Name) != nil && lookup(plugin.GetSettings(), s.Name) != nil
	})
}

func withoutMeterKeys(core []*wire.Setting) []*wire.Setting {
	return withoutKeptKeys(core, &wire.Description{Settings: meterKeys})
}

// meterValues is a meterTable that has been read.
type meterValues struct {
	ratios  sdk.Meter
	parent  string
	enabled bool
	pick    Selector
}

// meterValues returns the inherited values, changed by those that a table gives.
func (il *inputLoader) meterValues(c checker, values map[string]any, inherited meterValues) meterValues {
	own := inherited
	readRatio := func(kind sdk.Ratio, target *float64) {
		text, given := values[ratioKeys[kind]].(string)
		if !given {
			return
		}
		var err error
		*target, err = ratio.Parse(text, kind, il.decimal)
		if err != nil {
			c.refuseKey(ratioKeys[kind], "%v", err)
		}
	}
	readRatio(sdk.RatioCT, &own.ratios.CT)
	readRatio(sdk.RatioPT, &own.ratios.PT)
	readRatio(sdk.RatioCTPT, &own.ratios.Multiplier)
	if parent, given := values["parent"].(string); given {
		own.parent = parent
	}
	if enabled, given := values["enabled"].(bool); given {
		own.enabled = enabled
	}
	if items, given := values["pick"].([]any); given {
		patterns := make([]string, len(items))
		for i, item := range items {
			patterns[i], _ = item.(string) // a refused one is empty
		}
		own.pick = Select(patterns...)
	}
	return own
}

// MeterFingerprint changes with the device's ratios, parent and pick. It is empty if it has none of them.
func (d *Device) MeterFingerprint() string {
	if d.Meter.Equal(&sdk.Meter{}) && len(d.Pick.patterns) == 0 {
		return ""
	}
	return fmt.Sprintf("%#v %v", d.Meter, d.Pick)
}

// ratioRefused reports whether a mistake has left one of the device's ratios unknown.
func (d *Device) ratioRefused() bool {
	for _, key := range ratioKeys {
		if d.Settings.owner(key).node.failed(key) {
			return true
		}
	}
	return false
}

// settleMultiplier compares the multiplier with the ratios, which then stand for it.
func (d *Device) settleMultiplier() Mistakes {
	m := &d.Meter
	if m.CT == 0 && m.PT == 0 || d.ratioRefused() {
		return nil
	}
	given := m.Multiplier
	ct := cmp.Or(m.CT, 1)
	pt := cmp.Or(m.PT, 1)
	product := ratio.Product(ct, pt)
	m.Multiplier = 0
	if product != ct*pt {
		m.Multiplier = product // so that the factor has no noise
	}
	if given == 0 || math.Abs(given-product) <= product*multiplierTolerance {
		return nil
	}
	return d.blameOwn("multiplier", fmt.Sprintf("the multiplier is %s, but ct_ratio × pt_ratio is %s × %s = %s; correct the one that is wrong, or add the ratio that is missing",
		ratio.Format(given), ratio.Format(ct), ratio.Format(pt), ratio.Format(product)))
}

// blameOwn places a mistake on the device's own key, or else on the device, which
// an inherited value does not fit.
func (d *Device) blameOwn(key, message string) Mistakes {
	if d.Settings.node.fields[key] == nil {
		return Mistakes{d.Settings.mistake(d.Settings.node, "", d.Settings.hideSecrets(message))}
	}
	return d.Settings.MistakesAt(key, message)
}

// CheckRatios compares a device's ratios with what its plugin says of its points.
// all is the kinds of ratio that its points have, picked or not.
func (d *Device) CheckRatios(all []sdk.Ratio) Mistakes {
	if d.ratioRefused() {
		return nil
	}
	var found Mistakes
	mustApply := func(kind sdk.Ratio, value float64) {
		if value == 0 || value == 1 || slices.Contains(all, kind) || slices.Contains(all, sdk.RatioCTPT) {
			return
		}
		wanted := choices(slices.Compact([]string{string(kind), string(sdk.RatioCTPT)}))
		found = append(found, d.blameOwn(ratioKeys[kind], fmt.Sprintf("%s is %s, but it applies to no point; set ratio = %s on the points that it multiplies, or make it 1",
			ratioKeys[kind], ratio.Format(value), wanted))...)
	}
	m := d.Meter
	if m.CT != 0 || m.PT != 0 {
		mustApply(sdk.RatioCT, m.CT)
		mustApply(sdk.RatioPT, m.PT)
		return found
	}
	if cmp.Or(m.Multiplier, 1) != 1 && (slices.Contains(all, sdk.RatioCT) || slices.Contains(all, sdk.RatioPT)) {
		return d.blameOwn("multiplier", "a multiplier alone does not say how to multiply the device's currents and voltages; "+
			"call it ct_ratio if there is no voltage transformer or you pick only power and energy, or else give both ct_ratio and pt_ratio")
	}
	mustApply(sdk.RatioCTPT, m.Multiplier)
	return found
}

// mayHaveOwnPoints reports whether a device's table has a key that can give it other points than its neighbors.
func (il *inputLoader) mayHaveOwnPoints(device *node) bool {
	return device.mentions("pick") || slices.ContainsFunc(il.plugin.GetSettings(), func(s *wire.Setting) bool {
		return device.mentions(s.Name) && (!isScalar(s) || s.Type == wire.Setting_PATH)
	})
}

// hidesPoints reports whether a selected device is disabled and can have points that no
// selected device which is enabled has. Its plugin is not asked, so they are not known.
func (in *Input) hidesPoints(selected Selector) bool {
	someEnabled := slices.ContainsFunc(in.Devices, func(d *Device) bool {
		return selected.Match(d.Name)
	})
	return slices.ContainsFunc(in.Disabled, func(d *Device) bool {
		return selected.Match(d.Name) && (d.ownPoints || !someEnabled)
	})
}
