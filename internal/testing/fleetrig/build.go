package fleetrig

import (
	"fmt"
	"os/exec"
	"slices"
)

// Build compiles the agent and some of its plugins, such as "input-modbus", from the source in root into bin.
func Build(root, bin string, flags []string, plugins ...string) error {
	args := slices.Concat([]string{"build"}, flags, []string{"-o", bin + "/", "./cmd/rollcall"})
	for _, name := range plugins {
		args = append(args, "./cmd/rollcall-"+name)
	}
	cmd := exec.Command("go", args...)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs: %w\n%s", err, out)
	}
	return nil
}
