//go:build unix

package file

import (
	"path/filepath"
	"syscall"
	"testing"
)

func TestAFIFOIsRefusedWithoutBlocking(t *testing.T) {
	r := newRig(t)
	path := filepath.Join(t.TempDir(), "fifo")
	r.must(syscall.Mkfifo(path, 0o600))
	r.fails(r.restart(keys{"path": path}), "not a regular file")
}
