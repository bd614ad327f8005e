//go:build !linux && !windows

package store

import (
	"errors"
	"os"
)

// freeSpace cannot tell, so there is no ballast.
func freeSpace(string) int64 { return -1 }

func allocate(*os.File, int64) error { return errors.ErrUnsupported }
