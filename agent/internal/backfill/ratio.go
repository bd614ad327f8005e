package backfill

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/ratio"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// useRatiosOf multiplies an offer's values by the ratios of a stored reading's source, in place
// of its own. A revision keeps that source, which says by what its values were multiplied.
func useRatiosOf(stored *sdk.Source, offer *sdk.Reading) {
	if stored.Meter.Equal(offer.Source.Meter) {
		return
	}
	convert := func(point int, v sdk.Value) sdk.Value {
		at := slices.IndexFunc(stored.Points, func(p sdk.Point) bool { return p.Name == offer.Source.Points[point].Name })
		revised := stored
		if at < 0 {
			at = len(stored.Points)
			revised = withPoint(stored, offer.Source, point)
		}
		return changeFactor(v, offer.Source.Meter.Factor(point), revised.Meter.Factor(at))
	}
	for point, v := range offer.Values {
		offer.Values[point] = convert(point, v)
	}
	for i, p := range offer.Problems {
		if !p.Suspect.IsZero() {
			offer.Problems[i].Suspect = convert(p.Point, p.Suspect)
		}
	}
}

// changeFactor keeps the value's type. It returns no value if the result does not fit that.
func changeFactor(v sdk.Value, from, to float64) sdk.Value {
	if from == to || !v.Type().Numeric() {
		return v
	}
	var shown sdk.Value
	switch v.Type() { // a point has whole numbers only if its factor is whole
	case sdk.Int:
		shown = sdk.IntValue(v.Int() / int64(from)) //nolint:forbidigo // its type is checked above
	case sdk.Uint:
		shown = sdk.UintValue(v.Uint() / uint64(from)) //nolint:forbidigo // its type is checked above
	default:
		shown = sdk.FloatValue(ratio.Product(v.Float(), 1/from))
	}
	changed, _ := ratio.Multiply(shown, to, v.Type())
	return changed
}
