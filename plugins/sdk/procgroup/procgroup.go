// Package procgroup ends a process together with those that it has started.
package procgroup

import "os"

// Group is a process and its descendants. Its owner calls Kill or Release, once.
type Group struct {
	leader *os.Process
	tether []int // on Linux, the ends of a pipe
}
