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

// process is one life of the plugin.
type process struct {
	*trial
	client      *plugin.Client
	conn        *grpc.ClientConn
	description *wire.Description
	beats       grpc.ServerStreamingClient[wire.Empty]
	// abandon breaks the Watch stream, as the agent's death does.
	abandon context.CancelFunc
	// kill is kill -9, and waits.
	kill func()
}

func (t *trial) start() *process {
	cmd := exec.Command(t.Program)
	cmd.Env = append(wire.Environment(), plugin.EnvUnixSocketDir+"="+t.dir)
	p := &process{
		trial: t,
		client: plugin.NewClient(&plugin.ClientConfig{
			HandshakeConfig:  wire.Handshake(),
			Plugins:          wire.Plugins(nil),
			AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
			Cmd:              cmd,
			SkipHostEnv:      true,
			StartTimeout:     max(t.Patience, 20*time.Second),
			AutoMTLS:         runtime.GOOS == "windows",
			Logger:           hclog.NewNullLogger(),
			Stderr:           &t.printed,
			SyncStderr:       &t.printed,
			SyncStdout:       &t.printed,
		}),
	}
	var watching context.Context
	watching, p.abandon = context.WithCancel(t.ctx)
	p.kill = sync.OnceFunc(func() {
		if cmd.Process != nil {
			_ = cmd.Process.Kill() // fails only when it is gone
		}
		p.abandon()
		reaped := make(chan struct{})
		go func() {
			defer close(reaped)
			p.client.Kill()
		}()
		select {
		case <-reaped:
		case <-time.After(t.Patience): // go-plugin also waits for whatever the plugin forked
		}
	})
	t.ends = append(t.ends, p.kill)

	protocol, err := p.client.Client()
	t.must("it did not answer as a plugin for this Rollcall", err)
	conn, err := protocol.Dispense(wire.PluginName)
	t.must("connecting", err)
	p.conn = conn.(*grpc.ClientConn)
	p.description, err = call(t, wire.NewPluginClient(p.conn).Describe, &wire.Empty{})
	t.must("Describe", err)
	p.beats, err = wire.NewPluginClient(p.conn).Watch(watching, &wire.Empty{})
	t.must("Watch", err)
	return p
}

// remove gives up an id, beside one that was never used.
func (p *process) remove(id uint32) {
	_, err := call(p.trial, wire.NewPluginClient(p.conn).Remove, &wire.Removal{Ids: []uint32{id, 1 << 30}})
	p.must("Remove", err)
}

var errDied = errors.New("the plugin died")

// call makes one call, which has the trial's patience. The plugin is told of no
// deadline, as it is not by the agent.
func call[Q, A any](t *trial, method func(context.Context, Q, ...grpc.CallOption) (A, error), request Q) (A, error) {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	return await(t, func() (A, error) { return method(ctx, request) })
}

// await waits for a call or a message. One that it gives up on ends with the trial.
func await[A any](t *trial, f func() (A, error)) (none A, _ error) {
	var answer A
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = f()
		done <- err
	}()
	select {
	case err := <-done:
		return answer, explain(err)
	case <-time.After(t.Patience):
		return none, fmt.Errorf("no answer in %v", t.Patience)
	}
}

func explain(err error) error {
	switch s, ok := status.FromError(err); {
	case err == nil || !ok:
		return err
	case s.Code() == codes.Unavailable:
		return errDied
	default:
		return errors.New(s.Message())
	}
}

// panicked finds the words in which the Go SDK reports a panic that it has caught.
func panicked(reason string) bool { return strings.Contains(reason, wire.Panicked) }

// excerpt keeps the start of what a plugin prints, which is where a panic says why.
type excerpt struct {
	mu   sync.Mutex
	text []byte
}

func (e *excerpt) Write(b []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.text = append(e.text, b[:min(len(b), 2000-len(e.text))]...)
	return len(b), nil
}

func (e *excerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.TrimSpace(string(e.text))
}
