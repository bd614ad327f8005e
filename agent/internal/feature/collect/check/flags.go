package check

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A device may report any quality and reason, including those that the checks give.
// The flags of a problem keep the two apart, and this file is where they are set.

// IsUnchecked reports whether a problem is only that a processor gave no verdict.
func IsUnchecked(p sdk.Problem) bool { return p.Has(sdk.Unchecked) }

// HasUnchecked reports whether a reading has a value on which a processor gave no verdict.
func HasUnchecked(r *sdk.Reading) bool { return slices.ContainsFunc(r.Problems, IsUnchecked) }

// FlagDeviceReported flags the Uncertain values of a reading that no processor has seen yet.
func FlagDeviceReported(r *sdk.Reading) {
	for i, p := range r.Problems {
		if p.Quality.IsUncertain() {
			r.Problems[i].Flags = sdk.DeviceReported
		}
	}
}

// setUnchecked makes a value Uncertain until it has been checked again.
func setUnchecked(r *sdk.Reading, point int, reason string) {
	r.SetProblem(point, sdk.Uncertain, reason)
	i, _ := slices.BinarySearchFunc(r.Problems, point, func(p sdk.Problem, point int) int { return p.Point - point })
	r.Problems[i].Flags = sdk.Unchecked
}
