package stream

import (
	"math"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// SamplesBetween returns the samples at two places on an axis and between them.
func SamplesBetween(axis sdk.Axis, from, to float64) store.Stretch {
	const (
		far   = 1 << 60 // the sample that stands for an infinite position
		slack = 1e-6    // for the rounding of the division
	)
	a := (from - axis.Start) / axis.Step
	b := (to - axis.Start) / axis.Step
	first := math.Ceil(min(a, b) - slack)
	last := math.Floor(max(a, b) + slack)
	return store.Stretch{
		First: int64(min(max(first, -far), far)),
		End:   int64(min(max(last, -far), far)) + 1,
	}
}
