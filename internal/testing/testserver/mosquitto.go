package testserver

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// MosquittoServer is a real Mosquitto whose methods fail the test on any error.
type MosquittoServer struct {
	// Address is the server's host and port.
	Address string

	t            testing.TB
	program, dir string
	daemon       daemon
}

// Without its first line, a broker that root starts would become a user who cannot read the test's files.
const mosquittoConfig = `user root
allow_anonymous true
max_queued_messages 100000
listener %s %s
%s
`

// Mosquitto starts a broker with these further lines of configuration, and
// stops it when the test ends. Anyone may connect, unless the lines say otherwise.
func Mosquitto(t testing.TB, lines ...string) *MosquittoServer {
	t.Helper()
	onPath, _ := exec.LookPath("mosquitto") // Debian's is in sbin, which a user's PATH lacks
	s := &MosquittoServer{
		Address: FreeAddress(t),
		t:       t,
		program: Need(t, cmp.Or(onPath, "/usr/sbin/mosquitto")),
		dir:     t.TempDir(),
	}
	host, port, _ := net.SplitHostPort(s.Address)
	config := fmt.Sprintf(mosquittoConfig, port, host, strings.Join(lines, "\n"))
	if err := os.WriteFile(filepath.Join(s.dir, "mosquitto.conf"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	s.Start()
	return s
}

// Start starts a stopped server on the same port, and waits until it listens.
func (s *MosquittoServer) Start() {
	s.t.Helper()
	cmd := exec.Command(s.program, "-c", filepath.Join(s.dir, "mosquitto.conf"))
	err := s.daemon.start(cmd, filepath.Join(s.dir, "log"), func() bool {
		conn, err := net.Dial("tcp", s.Address)
		if err != nil {
			return false
		}
		conn.Close()
		return true
	})
	if err != nil {
		s.t.Fatal(err)
	}
}

// Stop kills the server and waits until it is gone.
func (s *MosquittoServer) Stop() { s.daemon.stop(os.Kill) }

// Process returns the running server's process, to send it signals.
func (s *MosquittoServer) Process() *os.Process { return s.daemon.process }
