// Package procgroup ends a process together with those that it has started.
//
// Call [Lead] before the command starts, and [Tether] once it runs. To end it, call
// [Group.Terminate], wait a moment, and call [Group.Kill]. If it ends by itself, call [Group.Release].
//
// All of that works on Linux. On Windows, Terminate ends the whole tree. Elsewhere only the process itself is ended.
package procgroup

import "os"

// Group is a process and its descendants. Its owner calls Kill or Release, once.
type Group struct {
	leader *os.Process
	tether []int // on Linux, the ends of a pipe
}
