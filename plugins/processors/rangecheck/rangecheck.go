// Package rangecheck is the range processor, which flags values outside fixed bounds.
package rangecheck

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"strconv"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// minScientific is the size from which a bound is written with an exponent.
const minScientific = 1e21

// Serve runs the program as the processor.
func Serve() {
	summary := sdk.Summary("Flags values below a minimum or above a maximum")
	sdk.ServeDeviceProcessor[check]("range", summary, sdk.OneThread())
}

// check is the processor's settings.
type check struct {
	Min *float64 `help:"the lowest value that passes; give min, max or both" example:"-40"`
	Max *float64 `help:"the highest value that passes" example:"85"`
}

func (c *check) Validate() error {
	switch {
	case c.Min == nil && c.Max == nil:
		return errors.New("a range needs min, max or both")
	case c.Min != nil && c.Max != nil && *c.Min > *c.Max:
		return sdk.Invalid("min", "%s is above max, which is %s, so no value could pass",
			formatBound(*c.Min), formatBound(*c.Max))
	}
	return nil
}

func (c *check) CheckPoint(_ int, o *sdk.Observation) error {
	if !o.Value.Type().Numeric() {
		return nil
	}

	// The floats decide at once that a value is well inside, which nearly all are.
	number := o.Value.Float()
	switch {
	case math.IsNaN(number):
		return sdk.Errorf(sdk.BadSensorFailure, "not a number")
	case c.Min != nil && number <= *c.Min && compare(o.Value, *c.Min) < 0:
		return sdk.Errorf(sdk.UncertainEngineeringUnitsExceeded, "below %s", formatBound(*c.Min))
	case c.Max != nil && number >= *c.Max && compare(o.Value, *c.Max) > 0:
		return sdk.Errorf(sdk.UncertainEngineeringUnitsExceeded, "above %s", formatBound(*c.Max))
	}
	return nil
}

// compare compares a number with a bound exactly. Rounding a 64-bit integer to a float
// can make it equal to the bound but never carries it past, so only a tie needs more care.
func compare(v sdk.Value, bound float64) int {
	order := cmp.Compare(v.Float(), bound)
	if order != 0 {
		return order
	}

	switch v.Type() {
	case sdk.Int:
		return new(big.Float).SetInt64(v.Int()).Cmp(big.NewFloat(bound))
	case sdk.Uint:
		return new(big.Float).SetUint64(v.Uint()).Cmp(big.NewFloat(bound))
	}
	return 0
}

// formatBound writes a bound as a person does: 1000000, not 1e+06.
func formatBound(bound float64) string {
	switch {
	case math.Abs(bound) >= minScientific:
		return strconv.FormatFloat(bound, 'g', -1, 64)
	case bound == math.Trunc(bound):
		return strconv.FormatFloat(bound, 'f', 0, 64) // every digit, as it is compared
	}
	return strconv.FormatFloat(bound, 'f', -1, 64)
}
