package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
)

var (
	// bin is the folder that holds the programs under test.
	bin string
	// buildFlags are passed to every `go build`.
	buildFlags []string
)

func TestMain(m *testing.M) {
	var err error
	bin, err = os.MkdirTemp("", "rollcall-bin-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	args := slices.Concat([]string{"build"}, buildFlags, []string{"-o", bin + "/", "../cmd/..."})
	out, err := exec.Command("go", args...).CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("building the programs: %v\n%s", err, out))
	}
	m.Run()
}
