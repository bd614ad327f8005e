//go:build unix

package cli

import (
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// mayWrite keeps root out of a data folder that is, or would be made in, one of
// the user who runs the service. One file of root's there keeps that from starting.
func mayWrite(dir, service string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := os.Stat(dir)
	for above := dir; err != nil && above != filepath.Dir(above); info, err = os.Stat(above) {
		above = filepath.Dir(above)
	}
	owner, unknown := user.Lookup(service)
	if err == nil && unknown == nil && owner.Uid != "0" && owner.Uid == strconv.Itoa(int(info.Sys().(*syscall.Stat_t).Uid)) {
		return wrong("%s is the user %s's, who could not open what root writes there; run this with `sudo -u %[2]s`", dir, service)
	}
	return nil
}
