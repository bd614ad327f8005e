package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/status"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

const (
	// startPatience bounds a plugin's start, and each call that configures it.
	startPatience = 20 * time.Second
	// frozenAfter is how long a plugin may go without a beat, or owe an answer.
	frozenAfter = 3 * wire.BeatInterval
)

// process is one life of a plugin.
type process struct {
	*censor
	conn        *grpc.ClientConn
	pid         int
	description *wire.Description
	// ctx ends, with the cause, when the process is found dead or is to be killed.
	ctx  context.Context
	kill context.CancelCauseFunc
	// gone is closed when the process has been reaped, and so holds no socket.
	gone chan struct{}
}

// start starts a plugin, which lives until the host is closed or it is killed.
func (h *Host) start(path string, censor *censor, log *slog.Logger) (*process, error) {
	// A socket's path must be short, so it cannot be in the data folder. Once
	// connected it needs no name, and so no crash leaves one behind.
	temp := wire.SocketRoot()
	printed := newPluginLog(censor, log)
	c := newChild(path, &lineWriter{pluginLog: printed})
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  wire.Handshake(),
		Plugins:          wire.Plugins(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		RunnerFunc:       c.prepare,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: temp},
		SkipHostEnv:      true,
		StartTimeout:     startPatience,
		AutoMTLS:         runtime.GOOS == "windows",
		Logger:           hclog.NewNullLogger(),
		SyncStderr:       &lineWriter{pluginLog: printed},
		SyncStdout:       &lineWriter{pluginLog: printed},
		GRPCDialOptions: []grpc.DialOption{grpc.WithStaticStreamWindowSize(wire.Window), grpc.WithStaticConnWindowSize(wire.Window),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(longestMessage), grpc.ForceCodecV2(wary{encoding.GetCodecV2("proto")}))},
	})
	p := &process{censor: censor, gone: make(chan struct{})}
	p.ctx, p.kill = context.WithCancelCause(h.ctx)
	started := make(chan error)
	h.running.Go(func() {
		// The kernel kills a plugin when the thread that started it ends, so
		// that thread is kept for as long as the plugin lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.gone)
		err := p.connect(client)
		p.pid = c.connected()
		started <- err
		if err == nil {
			err = p.watch()
		}
		p.kill(err)
		_ = c.Kill(p.ctx) // first, since go-plugin's Kill blocks on a frozen plugin
		client.Kill()
	})
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) connect(client *plugin.Client) error {
	protocol, err := client.Client()
	if err != nil {
		return fmt.Errorf("it did not answer as a plugin for this Rollcall: %w", err)
	}
	conn, err := protocol.Dispense(wire.PluginName)
	if err != nil {
		return err
	}
	p.conn = conn.(*grpc.ClientConn)
	p.description, err = call(p.ctx, p, startPatience, wire.NewPluginClient(p.conn).Describe, &wire.Empty{})
	return err
}

// watch returns when the plugin's beats stop.
func (p *process) watch() error {
	silence := startWatchdog(frozenAfter, func() { p.kill(fmt.Errorf("it gave no sign of life for %v", frozenAfter)) })
	defer silence.stop()
	beats, err := wire.NewPluginClient(p.conn).Watch(p.ctx, &wire.Empty{})
	for err == nil {
		_, err = beats.Recv()
		silence.reset()
	}
	return errExited
}

var errExited = errors.New("it exited")

// call makes one call to a plugin, and kills a plugin that does not answer in time.
func call[Q, A any](ctx context.Context, p *process, patience time.Duration, method func(context.Context, Q, ...grpc.CallOption) (A, error), request Q, options ...grpc.CallOption) (A, error) {
	late := startWatchdog(patience, func() { p.kill(fmt.Errorf("it did not answer in %v", patience)) })
	defer late.stop()
	answer, err := method(ctx, request, options...)
	return answer, p.explain(err)
}

// explain takes gRPC's wrapping off an error.
func (p *process) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case status.Code(err) == codes.Unavailable:
		p.kill(errExited)
		fallthrough
	case p.ctx.Err() != nil:
		return down(context.Cause(p.ctx))
	}
	return errors.New(shorten(p.hide(status.Convert(err).Message()), longestLine))
}

func down(cause error) error { return fmt.Errorf("the plugin is down: %w", cause) }
