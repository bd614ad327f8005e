// Package conformance tests that a plugin keeps the promises which the agent
// relies on: deadlines, cancelling, restart, replay and bad settings. It runs
// the plugin as a program, so that may be written in any language. The command
// `rollcall conform` runs the same checks.
//
//	func TestConformance(t *testing.T) {
//		address := startFakeScale(t)
//		conformance.Test(t, conformance.Plugin{
//			Program:  conformance.Build(t, "."),
//			Settings: fmt.Sprintf("address = %q", address),
//			Peer:     address,
//			Invalid:  []string{`address = "no port"`},
//		})
//	}
//
// An input is really polled, and an output really writes: records of the site
// and the input "conformance". Give it a device or a database that is for tests.
package conformance

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/conform"
)

// Plugin is a program, and what the checks need to put it to work. A check that
// lacks what it needs is skipped, and says so.
type Plugin struct {
	// Program is the path of the executable.
	Program string
	// Settings is TOML with the plugin's own keys, under which it works. For an
	// input they are those of one device. Paths are relative to the working folder.
	Settings string
	// Invalid lists TOML that must be refused. Each replaces keys of Settings.
	Invalid []string
	// Peer is the TCP address of the device or server, as it is spelled in
	// Settings. The checks replace it with that of a relay on 127.0.0.1, with
	// which they make the peer fall silent and go down.
	Peer string
	// Silent is for an input that has no such peer. It is TOML that replaces keys
	// of Settings, so that they name a device which never answers.
	Silent string
	// Stored lists all that an output has stored, in any form and a steady order.
	// It is called before the first write too.
	Stored func() (string, error)
	// Channels names the channels of the run that a processor of streams is fed.
	// By default they are lf and lma.
	Channels []string
	// Patience is how long to wait for what should come at once, such as a value
	// from a device that is back. By default it is 15 s.
	Patience time.Duration
}

// Test runs each check for the plugin's kind as a subtest, one after the other.
func Test(t *testing.T, p Plugin) {
	t.Helper()
	suite, err := conform.New(t.Context(), conform.Plugin(p))
	if err != nil {
		t.Fatal(err)
	}
	defer suite.Close()
	for _, check := range suite.Checks {
		t.Run(check.Name, func(t *testing.T) {
			err := suite.Run(t.Context(), check)
			if _, skipped := errors.AsType[conform.Skipped](err); skipped {
				t.Skip(err)
			}
			if err != nil {
				t.Errorf("the rule: %s\n%v", check.Rule, err)
			}
		})
	}
}

// Build compiles a main package, such as ".", and returns the path of the
// program, which lasts as long as the test.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", dir, pkg)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
	built, err := os.ReadDir(dir)
	if err != nil || len(built) != 1 {
		t.Fatalf("%s is not one main package", pkg)
	}
	return filepath.Join(dir, built[0].Name())
}
