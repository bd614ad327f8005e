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

// child runs a plugin's program for go-plugin, whose own runner waits for as
// long as anything that the plugin forked holds its standard error.
type child struct {
	cmd     *exec.Cmd
	sockets string
	stdout  *os.File
	kill    func()
}

func newChild(path string, stderr io.Writer) *child {
	cmd := exec.Command(path)
	cmd.Stderr = stderr
	cmd.WaitDelay = 500 * time.Millisecond
	isolate(cmd)
	return &child{cmd: cmd, kill: func() {}}
}

func (c *child) prepare(_ hclog.Logger, spec *exec.Cmd, sockets string) (runner.Runner, error) {
	c.cmd.Env = append(wire.Environment(), spec.Env...)
	c.sockets = sockets
	return c, nil
}

func (c *child) Start(context.Context) error {
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	c.stdout = stdout
	c.cmd.Stdout = theirs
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

// connected removes the socket's name, and returns the process's id.
func (c *child) connected() (pid int) {
	os.RemoveAll(c.sockets)
	if c.cmd.Process != nil {
		return c.cmd.Process.Pid
	}
	return 0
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
