package host

import (
	"os/exec"
	"syscall"
)

// isolate keeps Ctrl-C from reaching a plugin before the agent has flushed, and
// has the kernel end the plugin with the agent, even if the plugin is frozen.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
