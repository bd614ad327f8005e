//go:build !linux

package clock

import "time"

var processStart = time.Now()

// Uptime returns the time since some moment in the past. It never steps.
func Uptime() time.Duration { return time.Since(processStart) }
