package conform

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// minStartTimeout allows for a program that is slow to start, whatever Patience says.
const minStartTimeout = 20 * time.Second

// process is one process of the plugin.
type process struct {
	*checkRun
	client      *plugin.Client
	conn        *grpc.ClientConn
	description *wire.Description
	heartbeats  grpc.ServerStreamingClient[wire.Empty]
	// breakWatch breaks the Watch stream, as the agent's death does.
	breakWatch context.CancelFunc
	// kill is kill -9, and waits.
	kill func()
}

func (t *checkRun) start() *process {
	cmd := exec.Command(t.Program)
	cmd.Env = append(wire.Environment(), plugin.EnvUnixSocketDir+"="+t.dir)
	p := &process{
		checkRun: t,
		client: plugin.NewClient(&plugin.ClientConfig{
			HandshakeConfig:  wire.Handshake(),
			Plugins:          wire.Plugins(nil),
			AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
			Cmd:              cmd,
			SkipHostEnv:      true,
			StartTimeout:     max(t.Patience, minStartTimeout),
			AutoMTLS:         runtime.GOOS == "windows",
			Logger:           hclog.NewNullLogger(),
			Stderr:           &t.printed,
			SyncStderr:       &t.printed,
			SyncStdout:       &t.printed,
		}),
	}
	var watching context.Context
	watching, p.breakWatch = context.WithCancel(t.ctx)
	p.kill = sync.OnceFunc(func() { p.killAndWait(cmd) })
	t.cleanups = append(t.cleanups, p.kill)

	protocol, err := p.client.Client()
	t.must("it did not answer as a plugin for this Rollcall", err)
	conn, err := protocol.Dispense(wire.PluginName)
	t.must("connecting", err)
	p.conn = conn.(*grpc.ClientConn)
	p.description, err = call(t, wire.NewPluginClient(p.conn).Describe, &wire.Empty{})
	t.must("Describe", err)
	p.heartbeats, err = wire.NewPluginClient(p.conn).Watch(watching, &wire.Empty{})
	t.must("Watch", err)
	return p
}

func (p *process) killAndWait(cmd *exec.Cmd) {
	if cmd.Process != nil {
		_ = cmd.Process.Kill() // This fails only when it is gone.
	}
	p.breakWatch()
	reaped := make(chan struct{})
	go func() {
		defer close(reaped)
		p.client.Kill()
	}()
	select {
	case <-reaped:
	case <-time.After(p.Patience): // go-plugin also waits for whatever the plugin forked.
	}
}

// remove asks the plugin to remove an id, together with an id that was never configured, which it must tolerate.
func (p *process) remove(id uint32) {
	_, err := call(p.checkRun, wire.NewPluginClient(p.conn).Remove, &wire.Removal{Ids: []uint32{id, 1 << 30}})
	p.must("Remove", err)
}

var errDied = errors.New("the plugin died")

// call makes one call, and waits for at most Patience. Like the agent, it sends the plugin no deadline.
func call[Q, A any](t *checkRun, method func(context.Context, Q, ...grpc.CallOption) (A, error), request Q) (A, error) {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	return await(t, func() (A, error) { return method(ctx, request) })
}

// await waits at most Patience for a call or a message. After a timeout, f keeps running until the check ends.
func await[A any](t *checkRun, f func() (A, error)) (A, error) {
	var answer A
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = f()
		done <- err
	}()
	select {
	case err := <-done:
		return answer, plainError(err)
	case <-time.After(t.Patience):
		var zero A
		return zero, fmt.Errorf("no answer in %v", t.Patience)
	}
}

// plainError takes gRPC's wrapping off an error.
func plainError(err error) error {
	s, ok := status.FromError(err)
	if err == nil || !ok {
		return err
	}
	if s.Code() == codes.Unavailable {
		return errDied
	}
	return errors.New(s.Message())
}

// mentionsPanic finds the words in which the Go SDK reports a panic that it has caught.
func mentionsPanic(reason string) bool { return strings.Contains(reason, wire.Panicked) }

// outputExcerpt keeps the start of what a plugin prints, which is where a panic says why.
type outputExcerpt struct {
	mu   sync.Mutex
	text []byte
}

func (e *outputExcerpt) Write(b []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	const maxBytes = 2000
	n := min(len(b), maxBytes-len(e.text))
	e.text = append(e.text, b[:n]...)
	return len(b), nil
}

func (e *outputExcerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.TrimSpace(string(e.text))
}
