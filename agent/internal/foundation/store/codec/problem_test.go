package codec

import (
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAProblemsFlagsAreStoredWithItsQuality(t *testing.T) {
	const uncheckedReason = "not checked by rate: it is down"
	for _, c := range []struct {
		name          string
		quality       sdk.Quality
		reason        string
		written, read sdk.ProblemFlags
	}{
		{"unchecked", sdk.Uncertain, "any reason", sdk.Unchecked, sdk.Unchecked},
		{"reported by a device", sdk.Uncertain, uncheckedReason, sdk.DeviceReported, sdk.DeviceReported},
		{"a verdict", sdk.UncertainSensorNotAccurate, uncheckedReason, 0, 0},
		{"unchecked in an earlier release", sdk.Uncertain, uncheckedReason, 0, sdk.Unchecked},
		{"reported by a device in an earlier release", sdk.Uncertain, "warming up", 0, 0},
	} {
		bare := sdk.Problem{Reason: c.reason, Suspect: sdk.FloatValue(20)}
		problem := bare
		problem.Quality = c.quality

		problem.Flags = c.written
		stored := QualityAndFlags(problem)
		got := WithQualityAndFlags(bare, stored)
		want := problem
		want.Flags = c.read
		if got != want {
			t.Errorf("%s: read %+v with the flags %d, want %d", c.name, got, got.Flags, c.read)
		}
		if sdk.Quality(stored) != c.quality {
			t.Errorf("%s: an earlier release reads %v", c.name, sdk.Quality(stored))
		}
	}
}
