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
	// startTimeout bounds a plugin's start, and each call that configures it.
	startTimeout = 20 * time.Second
	// freezeTimeout is how long a plugin may go without a heartbeat, or be late with an answer.
	freezeTimeout = 3 * wire.BeatInterval
)

var errExited = errors.New("it exited")

// process is a plugin's program, from one start to its end.
type process struct {
	redactor    *redactor
	conn        *grpc.ClientConn
	pid         int
	description *wire.Description
	// ctx ends, with the cause, when the process is found dead or is to be killed.
	ctx  context.Context
	kill context.CancelCauseFunc
	// reaped is closed when the process has ended and been waited for, and so holds no socket.
	reaped  chan struct{}
	layouts layoutCache
}

// startProcess starts a plugin, which lives until it is killed or the host is closed.
func (h *Host) startProcess(path string, r *redactor, log *slog.Logger) (*process, error) {
	output := newPluginLog(r, log)
	program := newChild(path, &lineWriter{log: output})
	client := newClient(program, output)

	p := &process{redactor: r, reaped: make(chan struct{})}
	p.ctx, p.kill = context.WithCancelCause(h.ctx)
	started := make(chan error)
	h.goroutines.Go(func() { p.run(program, client, started) })
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func newClient(program *child, output *pluginLog) *plugin.Client {
	codec := limitedCodec{CodecV2: encoding.GetCodecV2("proto")}
	return plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  wire.Handshake(),
		Plugins:          wire.Plugins(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		RunnerFunc:       program.asRunner,
		// A socket's path must be short, so it cannot be in the data folder.
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: wire.SocketRoot()},
		SkipHostEnv:      true,
		StartTimeout:     startTimeout,
		AutoMTLS:         runtime.GOOS == "windows",
		Logger:           hclog.NewNullLogger(),
		SyncStderr:       &lineWriter{log: output},
		SyncStdout:       &lineWriter{log: output},
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithStaticStreamWindowSize(wire.Window),
			grpc.WithStaticConnWindowSize(wire.Window),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes), grpc.ForceCodecV2(codec)),
		},
	})
}

// run starts the program, sends the outcome of that to started, and returns once the program has ended.
func (p *process) run(program *child, client *plugin.Client, started chan<- error) {
	// The kernel kills a plugin when the thread that started it ends, so
	// that thread is kept for as long as the plugin lives.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.reaped)

	err := p.connect(client)
	program.removeSocketDir()
	p.pid = program.pid()
	started <- err
	if err == nil {
		p.watchBeats()
		err = errExited
	}

	p.kill(err)
	_ = program.Kill(p.ctx) // This comes first, since go-plugin's Kill blocks on a frozen plugin.
	client.Kill()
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
	// wire.Plugins registers a client that always dispenses its connection.
	p.conn = conn.(*grpc.ClientConn)
	p.description, err = call(p.ctx, p, startTimeout, wire.NewPluginClient(p.conn).Describe, &wire.Empty{})
	return err
}

// watchBeats returns when the plugin's heartbeats stop.
func (p *process) watchBeats() {
	silence := startWatchdog(freezeTimeout, func() {
		p.kill(fmt.Errorf("it gave no sign of life for %v", freezeTimeout))
	})
	defer silence.stop()

	beats, err := wire.NewPluginClient(p.conn).Watch(p.ctx, &wire.Empty{})
	if err != nil {
		return
	}
	for {
		if _, err := beats.Recv(); err != nil {
			return
		}
		silence.reset()
	}
}

// remove has the plugin give up devices, streams or processors.
func (p *process) remove(ids []uint32) error {
	_, err := call(p.ctx, p, freezeTimeout, wire.NewPluginClient(p.conn).Remove, &wire.Removal{Ids: ids})
	return err
}

// call makes one call to a plugin, and kills a plugin that does not answer in time.
func call[Request, Response any](
	ctx context.Context,
	p *process,
	timeout time.Duration,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error),
	request Request,
	options ...grpc.CallOption,
) (Response, error) {
	deadline := startWatchdog(timeout, func() { p.kill(fmt.Errorf("it did not answer in %v", timeout)) })
	defer deadline.stop()
	response, err := method(ctx, request, options...)
	return response, p.translateError(err)
}

// translateError turns gRPC's error into one for the user. If the connection is lost, it also kills the process.
func (p *process) translateError(err error) error {
	if err == nil {
		return nil
	}
	if status.Code(err) == codes.Unavailable {
		p.kill(errExited)
	}
	if p.ctx.Err() != nil {
		return p.downError()
	}
	return errors.New(p.redactor.cleanLine(status.Convert(err).Message()))
}

// downError says why a process that has been killed cannot be called.
func (p *process) downError() error {
	return fmt.Errorf("the plugin is down: %w", context.Cause(p.ctx))
}
