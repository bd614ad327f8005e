package exec

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestATimestampFarInTheFutureIsNotGood(t *testing.T) {
	now := time.Unix(1700000000, 0)
	for printed, want := range map[string]string{
		"m v=1 9000000000":  "BadSensorFailure: its timestamp, 2255-03-14T16:00:00Z, is more than a day in the future",
		"m v=1 1700086401":  "BadSensorFailure: its timestamp, 2023-11-15T22:13:21Z, is more than a day in the future",
		"m v=1 99000000000": "BadCommunicationError: …",
		// A script may print the local time of UTC+14 as if it were UTC.
		"m v=1 1700050400": "1.0 | at 1700050400000000000",
	} {
		d := newDevice(t, keys{"precision": "s"})
		got := outcome(d, func(r *sdk.Reading) error { return d.fill(r, []byte(printed), now) })
		if !matches(got, want) {
			t.Errorf("%q gives\n%s, want\n%s", printed, got, want)
		}
	}
}
