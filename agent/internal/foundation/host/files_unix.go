//go:build unix

package host

import (
	"math"
	"syscall"
)

// MaxOpenFiles returns how many descriptors a plugin can have open. That is the
// hard limit, to which a Go program raises its soft one as it starts.
func MaxOpenFiles() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
