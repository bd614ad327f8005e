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
func FlagDeviceReported(r *sdk.Reading) { flagDeviceReported(r.Problems) }

func flagDeviceReported(problems []sdk.Problem) {
	for i, p := range problems {
		if p.Quality.IsUncertain() {
			problems[i].Flags = sdk.DeviceReported
		}
	}
}

// uncheckedProblem makes a value Uncertain until it has been checked again.
func uncheckedProblem(point int, reason string) sdk.Problem {
	return sdk.Problem{Point: point, Quality: sdk.Uncertain, Flags: sdk.Unchecked, Reason: reason}
}
