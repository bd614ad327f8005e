package sdk_test

import (
	"errors"
	"fmt"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// An input with one counter embeds the keys in its own settings. It calls Metering
// in Describe, and keeps the result for [sdk.MeteringDescriber].
func ExampleMeteringSettings() {
	var settings struct {
		Address string `help:"host:port"`
		sdk.MeteringSettings
	}
	settings.Ratio = "ct_pt" // as the agent fills it from the pipeline
	settings.Resets = true

	var mistakes []error
	energy := sdk.Point{Name: "energy", Type: sdk.Float, Unit: "kWh", Counter: true}
	metering := settings.Metering(energy, func(key, format string, args ...any) {
		mistakes = append(mistakes, sdk.Invalid(key, format, args...))
	})
	fmt.Println(metering.Ratio, metering.Resets, errors.Join(mistakes...))
	// Output: ct_pt true <nil>
}
