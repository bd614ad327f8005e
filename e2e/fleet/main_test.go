//go:build linux

package fleet

import (
	"os"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
)

var (
	// bin is the folder that holds the programs under test.
	bin string
	// buildFlags are passed to `go build`.
	buildFlags []string
)

func TestMain(m *testing.M) {
	var err error
	bin, err = os.MkdirTemp("", "rollcall-bin-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)

	plugins := []string{"input-modbus", "input-exec", "output-file", "output-influxdb"}
	if err := fleetrig.Build("../..", bin, buildFlags, plugins...); err != nil {
		panic(err)
	}
	m.Run()
}

// newFleet makes a fleet of the programs under test. These tests mostly wait, so they run in parallel.
func newFleet(t *testing.T, config fleetrig.Config) *fleetrig.Fleet {
	t.Helper()
	t.Parallel()
	config.Bin = bin
	return fleetrig.New(t, config)
}
