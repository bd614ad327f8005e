//go:build !unix

package host

import "math"

// MostFiles returns how many descriptors a plugin can have open.
func MostFiles() int { return math.MaxInt32 }
