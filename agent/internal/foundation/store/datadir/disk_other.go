//go:build !linux && !windows

package datadir

import (
	"errors"
	"os"
)

// FreeSpace returns -1, since it cannot tell on this system. So the store keeps no ballast.
func FreeSpace(string) int64 { return -1 }

// Allocate is not supported on this system.
func Allocate(*os.File, int64) error { return errors.ErrUnsupported }
