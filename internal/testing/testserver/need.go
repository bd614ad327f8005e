// Package testserver starts, on loopback, the real servers that tests talk to.
// Each server has a file of its own, and daemon.go has the process handling that they share.
package testserver

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// Missing skips the test for want of a program, or fails it when
// ROLLCALL_REQUIRE_SERVERS is set, as it is in CI.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("ROLLCALL_REQUIRE_SERVERS") != "" {
		t.Fatalf("%s is not installed, and ROLLCALL_REQUIRE_SERVERS is set", what)
	}
	t.Skipf("%s is not installed; see docs/development.md", what)
}

// Need returns the path of a program, or calls [Missing].
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program)
	}
	return path
}

// Eventually waits until done reports true, and fails the test after a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	Within(t, time.Minute, what, done)
}

// Within is [Eventually] with another limit, for conditions that the product itself may delay by a minute.
func Within(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(25 * time.Millisecond)
	}
}
