package procgroup

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// Lead makes cmd start a group of its own.
func Lead(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// Tether makes the kernel kill the whole group that p leads when this process ends in any way. Pdeathsig would kill
// only p. This process holds both ends of a pipe, and each end is set to send SIGKILL to the group when the other end
// closes, as happens on exit.
func Tether(p *os.Process) *Group {
	ends := make([]int, 2)
	if err := unix.Pipe2(ends, unix.O_CLOEXEC); err != nil {
		return &Group{leader: p} // Kill still works without the pipe.
	}
	for _, end := range ends {
		fd := uintptr(end)
		_, _ = unix.FcntlInt(fd, unix.F_SETOWN, -p.Pid)
		_, _ = unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGKILL))
		_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
	}
	return &Group{leader: p, tether: ends}
}

// Terminate asks the group to end.
func (g *Group) Terminate() {
	_ = unix.Kill(-g.leader.Pid, unix.SIGTERM) // This fails only when all of them are gone.
}

// Kill ends the group now.
func (g *Group) Kill() {
	_ = unix.Kill(-g.leader.Pid, unix.SIGKILL) // This fails only when all of them are gone.
	g.Release()
}

// Release removes the tether, so that the group's remaining processes can outlive this one.
func (g *Group) Release() {
	// Both ends must stop signalling before either is closed.
	for _, end := range g.tether {
		_, _ = unix.FcntlInt(uintptr(end), unix.F_SETFL, 0)
	}
	for _, end := range g.tether {
		unix.Close(end)
	}
	g.tether = nil
}
