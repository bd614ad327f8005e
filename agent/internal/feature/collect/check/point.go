package check

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// PointIn returns the index that a point of one configuration of a device has in
// another, or -1. With another type, unit, ratio or scale, its values cannot be compared.
func PointIn(other, source *sdk.Source, point int) int {
	want := source.Points[point]
	isSame := func(p sdk.Point) bool { return p.Name == want.Name && p.Type == want.Type && p.Unit == want.Unit }
	i := point
	if i >= len(other.Points) || !isSame(other.Points[i]) {
		i = slices.IndexFunc(other.Points, isSame)
	}
	if i < 0 || other.Meter.Factor(i) != source.Meter.Factor(point) {
		return -1
	}

	a := other.Meter.Point(i)
	b := source.Meter.Point(point)
	scalesKnown := a.Scale != 0 && b.Scale != 0
	if scalesKnown && (a.Scale != b.Scale || a.Offset != b.Offset) {
		return -1
	}
	return i
}
