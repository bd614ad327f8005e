//go:build !unix

package host

import "math"

// MaxOpenFiles returns how many descriptors a plugin can have open.
func MaxOpenFiles() int { return math.MaxInt32 }
