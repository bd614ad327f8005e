//go:build !linux

package procgroup

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
)

// Lead has nothing to prepare here.
func Lead(*exec.Cmd) {}

// Tether returns p's group. Nothing here ends it with this process.
func Tether(p *os.Process) *Group { return &Group{leader: p} }

// Terminate ends the whole tree on Windows, and elsewhere asks the leader to end.
func (g *Group) Terminate() {
	// Either fails only when the leader is gone.
	if runtime.GOOS == "windows" {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(g.leader.Pid)).Run()
	} else {
		_ = g.leader.Signal(syscall.SIGTERM)
	}
}

// Kill ends the leader now.
func (g *Group) Kill() { _ = g.leader.Kill() } // fails only when it is gone

// Release has nothing to undo here.
func (g *Group) Release() {}
