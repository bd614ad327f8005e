//go:build !unix

package cli

// checkMayWrite has nothing to check on a system that has no root.
func checkMayWrite(string, string) error { return nil }
