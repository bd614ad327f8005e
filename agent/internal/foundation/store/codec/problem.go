package codec

import (
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A problem's flags are stored above the eight bits of its quality. Releases that
// knew no flags read only those eight, so the format is the same in both directions.
const problemFlagsShift = 8

// legacyUncheckedPrefix begins the reason that releases without flags gave for an unchecked value.
const legacyUncheckedPrefix = "not checked by "

// QualityAndFlags returns the number that is stored for a problem's quality and flags.
func QualityAndFlags(p sdk.Problem) int64 {
	return int64(p.Flags)<<problemFlagsShift | int64(p.Quality)
}

// WithQualityAndFlags returns a problem, which has its reason already,
// with the quality and flags of a stored number.
func WithQualityAndFlags(p sdk.Problem, stored int64) sdk.Problem {
	p.Quality = sdk.Quality(stored)
	p.Flags = sdk.ProblemFlags(stored >> problemFlagsShift)

	// An Uncertain value that a device reports has a flag, so one with none is from an earlier release.
	if p.Flags == 0 && p.Quality == sdk.Uncertain && strings.HasPrefix(p.Reason, legacyUncheckedPrefix) {
		p.Flags = sdk.Unchecked
	}
	return p
}
