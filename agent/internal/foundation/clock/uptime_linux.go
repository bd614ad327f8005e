package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// Uptime returns the time since some moment in the past. It never steps, and unlike
// Go's monotonic clock it goes on while the machine is suspended.
func Uptime() time.Duration {
	var now unix.Timespec
	// Every kernel that Go supports has this clock.
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return time.Duration(now.Nano())
}
