package summary

import (
	"cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Series is one numeric point of one device. A change of unit begins another,
// since values in two units must not meet in one figure.
type Series struct {
	Site, Input, Device, Point, Unit string
	Counter                          bool
}

// SeriesOf returns the series of one of a device's points.
func SeriesOf(s *sdk.Source, p sdk.Point) Series {
	return Series{Site: s.Site, Input: s.Input, Device: s.Device, Point: p.Name, Unit: p.Unit, Counter: p.Counter}
}

// Key returns the series' device.
func (s Series) Key() ledger.Key {
	return ledger.Key{Site: s.Site, Input: s.Input, Device: s.Device}
}

// CompareNames orders series by site, input, device and point. Those that differ only in their unit are equal.
func CompareNames(a, b Series) int {
	return cmp.Or(
		cmp.Compare(a.Site, b.Site),
		cmp.Compare(a.Input, b.Input),
		cmp.Compare(a.Device, b.Device),
		cmp.Compare(a.Point, b.Point),
	)
}
