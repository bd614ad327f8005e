//go:build linux

package fleet

import (
	"os"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
)

const sourceRoot = "../.."

var (
	// bin is the folder that holds the programs under test.
	bin string
	// buildFlags are passed to `go build`.
	buildFlags []string
	plugins    = []string{"input-modbus", "output-influxdb"}
)

func TestMain(m *testing.M) {
	var err error
	bin, err = os.MkdirTemp("", "rollcall-bin-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	if err := fleetrig.Build(sourceRoot, bin, buildFlags, plugins...); err != nil {
		panic(err)
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
