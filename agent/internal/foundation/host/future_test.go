//go:build unix

package host

import (
	"strings"
	"testing"
	"time"
)

func TestValuesThatAnyPluginDatesFarAheadAreNotGood(t *testing.T) {
	read := startInput(t, newHost(t), "live in 2255", "live in 2600", "live in UTC+14")
	for device, year := range []string{"2255", "2262"} {
		want := "values: none, none; point 0 BadSensorFailure: the device's time, " + year
		if got := read(device, time.Minute); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s…", got, want)
		}
	}
	if got := read(2, time.Minute); got != goodAnswer {
		t.Errorf("a local time given as UTC: got %s", got)
	}
}
