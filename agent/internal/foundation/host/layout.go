package host

import (
	"math"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// unpackLimits returns the limits of each point. Only finite numbers are kept,
// since no table holds others.
func unpackLimits(l *wire.Layout) []sdk.Limits {
	all := make([]sdk.Limits, len(l.Points))
	for i, p := range l.Points {
		limits := &all[i]
		if low, high := p.Limits.GetMin(), p.Limits.GetMax(); low <= high {
			limits.Min = clampToFinite(low)
			limits.Max = clampToFinite(high)
		}
		for _, m := range p.Limits.GetMarkers() {
			if m.Value == clampToFinite(m.Value) && m.Tolerance >= 0 {
				limits.Markers = append(limits.Markers, sdk.Marker{
					Value:     m.Value,
					Tolerance: clampToFinite(m.Tolerance),
					Exact:     m.Exact,
				})
			}
		}
	}
	return all
}

func clampToFinite(f float64) float64 { return min(max(f, -math.MaxFloat64), math.MaxFloat64) }
