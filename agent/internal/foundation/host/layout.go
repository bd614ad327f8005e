package host

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// layout is the points that some devices have in common, with what their plugin declares of each.
type layout struct {
	points   []sdk.Point
	limits   []sdk.Limits
	metering []sdk.Metering
	mistakes map[int][]*wire.Mistake // by point
	// err says why the layout cannot be used. It is ignored for a device that has mistakes in its settings.
	err error
}

// layoutCache lets like devices share a layout although a long list is configured in many calls.
type layoutCache struct {
	mu         sync.Mutex
	lastPacked *wire.Layout
	last       layout
}

func (c *layoutCache) unpack(packed *wire.Layout) layout {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastPacked == nil || !proto.Equal(packed, c.lastPacked) {
		c.lastPacked = packed
		c.last = unpackLayout(packed)
	}
	return c.last
}

func unpackLayout(packed *wire.Layout) layout {
	l := layout{mistakes: map[int][]*wire.Mistake{}}
	for i, point := range packed.Points {
		l.limits = append(l.limits, unpackLimits(point.Limits))
		if len(point.Mistakes) > 0 {
			l.mistakes[i] = point.Mistakes
		}
	}
	l.points, l.err = unpackPoints(packed)
	if l.err != nil {
		return l
	}
	l.metering, l.err = unpackMetering(packed, l.points)
	return l
}

// unpackPoints returns all points even with an error.
func unpackPoints(packed *wire.Layout) ([]sdk.Point, error) {
	points := wireconv.UnpackPoints(packed)
	var errs []error
	for i, point := range packed.Points {
		points[i].Unit = truncate(point.Unit, maxReasonBytes)
		if point.Type < wire.Type_FLOAT || point.Type > wire.Type_STRING {
			errs = append(errs, fmt.Errorf("the plugin gave the point %q no type", point.Name))
		}
	}
	return points, errors.Join(errs...)
}

// unpackMetering returns an entry for each of a layout's points, or nil if none declares anything.
func unpackMetering(packed *wire.Layout, points []sdk.Point) ([]sdk.Metering, error) {
	all := wireconv.UnpackMetering(packed)
	for i, m := range all {
		m.Ratio = sdk.Ratio(truncate(string(m.Ratio), maxReasonBytes)) // The error may quote it.
		if err := m.Check(points[i]); err != nil {
			return nil, fmt.Errorf("the plugin declared something impossible of the point %q: %w", points[i].Name, err)
		}
	}
	return all, nil
}

// unpackLimits keeps only finite numbers, since no imported table holds others.
// The comparisons are all false for NaN, which is how that is left out.
func unpackLimits(packed *wire.Limits) sdk.Limits {
	var limits sdk.Limits
	if packed.GetMin() <= packed.GetMax() {
		limits.Min = clampToFinite(packed.GetMin())
		limits.Max = clampToFinite(packed.GetMax())
	}
	for _, m := range packed.GetMarkers() {
		if m.Value == clampToFinite(m.Value) && m.Tolerance >= 0 {
			marker := sdk.Marker{Value: m.Value, Tolerance: clampToFinite(m.Tolerance), Exact: m.Exact}
			limits.Markers = append(limits.Markers, marker)
		}
	}
	return limits
}

func clampToFinite(f float64) float64 {
	return min(max(f, -math.MaxFloat64), math.MaxFloat64)
}
