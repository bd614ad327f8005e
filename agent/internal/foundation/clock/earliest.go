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
	floor := time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	built := commitTime()
	if modified, ok := executableTime(); ok && modified.Before(built) {
		built = modified
	}

	// A day allows for a clock that is set to local time.
	built = built.AddDate(0, 0, -1)
	if built.After(floor) {
		return built
	}
	return floor
}

// commitTime returns the time of the commit that this program was built from, or the zero time.
func commitTime() time.Time {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return time.Time{}
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			committed, _ := time.Parse(time.RFC3339, setting.Value) // an error leaves the zero time
			return committed
		}
	}
	return time.Time{}
}

// executableTime returns when this program's file was last modified.
func executableTime() (time.Time, bool) {
	path, err := os.Executable()
	if err != nil {
		return time.Time{}, false
	}
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}, false
	}
	return info.ModTime(), true
}
