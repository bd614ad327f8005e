package relay

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// The columns of /proc/net/tcp.
const (
	localColumn  = 1
	remoteColumn = 2
	inodeColumn  = 9
)

// folderOf returns the working folder of the process that has the socket from one address to another, or "".
func folderOf(from, to net.Addr) string {
	socket := socketName(from, to)
	if socket == "" {
		return ""
	}

	// Processes end and descriptors close at any time, so the errors here mean only that there is no match.
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		descriptors, _ := os.ReadDir(filepath.Join(process, "fd"))
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(filepath.Join(process, "fd", descriptor.Name()))
			if target == socket {
				folder, _ := os.Readlink(filepath.Join(process, "cwd"))
				return folder
			}
		}
	}
	return ""
}

// socketName returns the name by which /proc shows the socket between two loopback ports, or "".
func socketName(from, to net.Addr) string {
	fromPort := fmt.Sprintf(":%04X", from.(*net.TCPAddr).Port)
	toPort := fmt.Sprintf(":%04X", to.(*net.TCPAddr).Port)

	// The table is no snapshot, and can skip a line while other sockets come and go.
	const tries = 3
	for range tries {
		table, _ := os.ReadFile("/proc/net/tcp")
		for line := range strings.Lines(string(table)) {
			if !strings.Contains(line, fromPort) {
				continue
			}
			columns := strings.Fields(line)
			isMatch := strings.HasSuffix(columns[localColumn], fromPort) && strings.HasSuffix(columns[remoteColumn], toPort)
			if isMatch {
				return "socket:[" + columns[inodeColumn] + "]"
			}
		}
	}
	return ""
}
