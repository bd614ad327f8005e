package procgroup

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// Lead makes cmd start a group of its own.
func Lead(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// Tether has the kernel kill the group that p leads when this process ends in
// any way, which Pdeathsig does for p alone. This process holds both ends of a
// pipe, and the closing of either signals the owner of the other.
func Tether(p *os.Process) *Group {
	g := &Group{leader: p}
	if ends := make([]int, 2); unix.Pipe2(ends, unix.O_CLOEXEC) == nil { // if not, Kill still works
		g.tether = ends
	}
	for _, end := range g.tether {
		for _, step := range [][2]int{{unix.F_SETOWN, -p.Pid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			_, _ = unix.FcntlInt(uintptr(end), step[0], step[1])
		}
	}
	return g
}

// Terminate asks the group to end.
func (g *Group) Terminate() {
	_ = unix.Kill(-g.leader.Pid, unix.SIGTERM)
} // fails only when all of them are gone

// Kill ends the group now.
func (g *Group) Kill() {
	_ = unix.Kill(-g.leader.Pid, unix.SIGKILL) // fails only when all of them are gone
	g.Release()
}

// Release lets what is left of the group live on.
func (g *Group) Release() {
	for _, end := range g.tether {
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETFL, 0)
	}
	for _, end := range g.tether {
		unix.Close(end)
	}
	g.tether = nil
}
