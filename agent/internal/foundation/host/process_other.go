//go:build !linux

package host

import "os/exec"

// isolate has nothing to add here: a plugin ignores Ctrl-C, and exits when its
// Watch stream breaks.
func isolate(*exec.Cmd) {}
