package revise

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// unknownFactor stands for the factor of a point whose units in earlier slots are not known.
const unknownFactor = 0

// unknownUnits is the reason for which a value with that factor is refused.
const unknownUnits = "the point had another ratio then, and its scale may have held the rest; " +
	"multiply the values in a table, and import that without --apply-ratio"

// meterThen returns the present meter with the ratios and the parent of an earlier
// source. A point that the earlier one lacks gets the ratio of its kind.
func meterThen(now, then *sdk.Source) *sdk.Meter {
	if now.Meter == nil && then.Meter == nil {
		return nil
	}

	meter := copyOfMeter(then)
	meter.Points = make([]sdk.Metering, len(now.Points))
	for i, point := range now.Points {
		meter.Points[i] = now.Meter.Point(i)
		at := indexOfPoint(then, point.Name)
		if at < 0 {
			continue
		}
		if then.Meter.Factor(at) == now.Meter.Factor(i) {
			meter.Points[i].Ratio = then.Meter.Point(at).Ratio
		} else {
			meter.Points[i] = then.Meter.Point(at)
		}
	}
	return meter
}

// factorThen returns what a present point's value, as the meter shows it, must be
// multiplied by to be in the units of an earlier source, or unknownFactor.
func factorThen(now, then *sdk.Source, point int) float64 {
	present := now.Meter.Factor(point)
	at := indexOfPoint(then, now.Points[point].Name)
	if at < 0 {
		// The point was added later. A ratio of 1 may mean that no point needed one yet.
		earlier := meterThen(now, then).Factor(point)
		if earlier == 1 && present != 1 {
			return unknownFactor
		}
		return earlier
	}

	earlier := then.Meter.Factor(at)
	if earlier == present {
		return present
	}

	was := then.Meter.Point(at)
	is := now.Meter.Point(point)
	sameScale := was.Scale == is.Scale && was.Offset == is.Offset
	sameProduct := ratio.Product(was.Scale, earlier) == ratio.Product(is.Scale, present) &&
		ratio.Product(was.Offset, earlier) == ratio.Product(is.Offset, present)
	switch {
	case was.Scale != 0 && sameScale:
		return earlier
	case was.Scale != 0 && sameProduct: // the ratio has moved between the scale and the device
		return present
	case sameScale && was.Ratio != "" && is.Ratio != "": // the plugin tells no scale, but left the ratio to the agent
		return earlier
	}
	return unknownFactor
}

// multiply turns a reading's values, which are as the meter shows them, into those of its
// slot. It refuses a value whose factor is not known. present is the device as it is now.
func (p *pastDevice) multiply(r *sdk.Reading, present *sdk.Meter, tally *Tally) {
	for point, c := range cellsOf(r) {
		if c.value.IsZero() {
			continue
		}
		switch {
		case p.factors[point] == unknownFactor:
			r.Values[point] = sdk.Value{} // or it would be kept as a suspect value
			r.SetProblem(point, sdk.BadConfigurationError, unknownUnits)
			tally.refuse(unknownUnits, 1)
		case p.factors[point] != present.Factor(point):
			tally.EarlierRatio++
		}
	}
	ratio.ApplyFactors(r, func(point int) float64 { return p.factors[point] })
}

// ValueAsShown returns a stored reading's value of a point of the present source as the
// meter showed it, which is how its log has it. It returns no value if there is none to compare.
func ValueAsShown(r *sdk.Reading, now *sdk.Source, point int) sdk.Value {
	at := indexOfPoint(r.Source, now.Points[point].Name)
	if at < 0 || r.Source.Points[at].Unit != now.Points[point].Unit {
		return sdk.Value{}
	}

	value := r.Values[at]
	factor := factorThen(now, r.Source, point)
	switch {
	case factor == unknownFactor:
		return sdk.Value{}
	case factor != 1 && value.Type().Numeric():
		return sdk.FloatValue(ratio.Quotient(value.Float(), factor))
	}
	return value
}
