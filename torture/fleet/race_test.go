//go:build linux && race

package fleet

// The programs under test get the race detector when the tests have it.
func init() { buildFlags = []string{"-race"} }
