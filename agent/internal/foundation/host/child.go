package host

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin/runner"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/procgroup"
)

// stderrWaitDelay is how long the standard error of a plugin that has ended is still read.
const stderrWaitDelay = 500 * time.Millisecond

// child implements [runner.Runner]. It replaces go-plugin's own runner, which waits
// for as long as anything that the plugin forked holds its standard error.
type child struct {
	cmd       *exec.Cmd
	socketDir string
	stdout    *os.File
	kill      func()
}

func newChild(path string, stderr io.Writer) *child {
	cmd := exec.Command(path)
	cmd.Stderr = stderr
	cmd.WaitDelay = stderrWaitDelay
	isolate(cmd)
	return &child{cmd: cmd, kill: func() {}}
}

// asRunner is go-plugin's RunnerFunc. It is called with the environment that the handshake needs.
func (c *child) asRunner(_ hclog.Logger, spec *exec.Cmd, socketDir string) (runner.Runner, error) {
	c.cmd.Env = append(wire.Environment(), spec.Env...)
	c.socketDir = socketDir
	return c, nil
}

func (c *child) Start(context.Context) error {
	stdout, childEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childEnd.Close()
	c.stdout = stdout
	c.cmd.Stdout = childEnd
	if err := c.cmd.Start(); err != nil {
		stdout.Close()
		return err
	}

	group := procgroup.Tether(c.cmd.Process)
	c.kill = sync.OnceFunc(func() {
		group.Kill()
		stdout.Close()
	})
	return nil
}

// removeSocketDir is called once the agent has connected. The open connection does not need the socket's file, and
// removing it now means that a crash cannot leave it behind.
func (c *child) removeSocketDir() {
	os.RemoveAll(c.socketDir)
}

// pid returns 0 if the program has not started.
func (c *child) pid() int {
	if c.cmd.Process == nil {
		return 0
	}
	return c.cmd.Process.Pid
}

func (c *child) Kill(context.Context) error {
	c.kill()
	return nil
}

func (c *child) ID() string {
	if c.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(c.cmd.Process.Pid)
}

func (c *child) Wait(context.Context) error { return c.cmd.Wait() }
func (c *child) Name() string               { return c.cmd.Path }
func (c *child) Stdout() io.ReadCloser      { return c.stdout }
func (c *child) Stderr() io.ReadCloser      { return io.NopCloser(strings.NewReader("")) }

func (c *child) Diagnose(context.Context) string {
	return "A plugin prints nothing on standard output before it serves, and is built for this machine."
}

func (c *child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
