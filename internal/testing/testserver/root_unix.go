//go:build unix

package testserver

import (
	"os"
	"os/exec"
	"syscall"
)

// dropRoot gives cmd and its folder to the user nobody, for a server that refuses to run as root.
func dropRoot(cmd *exec.Cmd) error {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return os.Chown(cmd.Dir, nobody, nobody)
}
