package clock

import (
	"os"
	"runtime/debug"
	"time"
)

// Earliest returns a time before which the clock cannot be right, since this
// program did not exist. It takes the earlier of the commit's time and the
// executable's, since either can come from a clock that was ahead.
func Earliest() time.Time {
	floor := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	var built time.Time
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "vcs.time" {
				built, _ = time.Parse(time.RFC3339, s.Value) // otherwise the floor serves
			}
		}
	}
	self, _ := os.Executable()
	if info, err := os.Stat(self); err == nil && info.ModTime().Before(built) {
		built = info.ModTime()
	}
	// A day allows for a clock that is set to local time.
	built = built.AddDate(0, 0, -1)
	if built.After(floor) {
		return built
	}
	return floor
}
