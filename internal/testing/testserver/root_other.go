//go:build !unix

package testserver

import "os/exec"

func leaveRoot(*exec.Cmd) error { return nil }
