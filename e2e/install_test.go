package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestSystemdIsToldWhenTheAgentIsReadyAliveAndStopping(t *testing.T) {
	s, _ := newPlantSite(t, plant.Config{Transmitters: 1}, "1s", "")
	// The socket is abstract, since the path of a socket must be short.
	address := &net.UnixAddr{Net: "unixgram", Name: "@" + filepath.Base(filepath.Dir(s.Dir))}
	systemd, err := net.ListenUnixgram("unixgram", address)
	must(t, err)
	defer systemd.Close()
	must(t, systemd.SetDeadline(time.Now().Add(time.Minute)))
	next := func() string {
		message := make([]byte, 100)
		n, err := systemd.Read(message)
		must(t, err)
		return string(message[:n])
	}

	s.Env = append(s.Env, "NOTIFY_SOCKET="+address.Name, "WATCHDOG_USEC=2000000")
	agent := s.start()
	if first := next(); first != "READY=1" || !s.status().Running {
		t.Fatalf("the first message is %q", first)
	}

	for range 2 {
		if message := next(); message != "WATCHDOG=1" {
			t.Fatalf("got %q while it runs", message)
		}
	}

	must(t, agent.Process().Signal(os.Interrupt))
	for message := next(); message != "STOPPING=1"; message = next() {
		assertMatches(t, message, "^WATCHDOG=1$")
	}
}

// It stages the programs that the tests have built, as `make install` does its own.
func TestAnInstallationIsWhole(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "opt")
	stage := exec.Command("packaging/stage.sh", bin, prefix, prefix)
	stage.Dir = ".."
	// GOFLAGS is cleared because the script lists packages without cgo, which -race needs.
	stage.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", "GOFLAGS=")
	if out, err := stage.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	installed := func(name string) string { return readFile(t, filepath.Join(prefix, name)) }
	s := newSite(t, "")
	s.Bin = filepath.Join(prefix, "bin")
	s.Env = append(s.Env, "GOPROXY=off")
	if s.expect(0, "plugins").Stdout != newSite(t, "").expect(0, "plugins").Stdout {
		t.Error("the installed plugins are not all that were built")
	}

	s.expect(0, "check", "-c", filepath.Join(prefix, "share/rollcall/rollcall.toml"))
	assertMatches(t, installed("share/bash-completion/completions/rollcall"), "__start_rollcall")
	assertMatches(t, installed("share/doc/rollcall/THIRD-PARTY-LICENSES"),
		`hashicorp/go-plugin@v\S+: LICENSE\n+[^=]*Mozilla Public License`, `modernc.org/sqlite@`, `uplot-LICENSE`)

	if output := s.expect(0, "scaffold", "input", "scale", "--dir", s.Dir); output.Stderr != "" {
		t.Errorf("the installed SDK lacks something: %s", output.Stderr)
	}
	assertMatches(t, s.readFile("go.mod"), regexp.QuoteMeta(filepath.Join(prefix, "share/rollcall/sdk")))

	unit := filepath.Join(prefix, "lib/systemd/system/rollcall.service")
	assertMatches(t, readFile(t, unit), "ExecStart="+regexp.QuoteMeta(s.Bin))
	out, err := exec.Command(testserver.Need(t, "systemd-analyze"), "verify", "--man=no", unit).CombinedOutput()
	if err != nil || strings.Contains(string(out), "rollcall.service") { // An unknown key is only a warning.
		t.Errorf("systemd-analyze verify: %v\n%s", err, out)
	}
}
