package host

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Borrow calls use when a link is idle, with the time for which it may hold it.
type Borrow func(ctx context.Context, link string, want time.Duration, use func(timeout time.Duration) error) error

// RunTool runs one of the input's own commands, and returns the mistakes in its flags.
func (in *Input) RunTool(
	ctx context.Context, request *wire.ToolInput, stdout io.Writer, borrow Borrow,
) ([]*wire.Mistake, error) {
	p, err := in.supervisor.current()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rpc, err := wire.NewInputClient(p.conn).RunTool(ctx)
	if err != nil {
		return nil, p.translateError(err)
	}

	tool := &toolCall{rpc: rpc, cancel: cancel, redactor: p.redactor, stdout: stdout, borrow: borrow}
	mistakes, err := tool.run(ctx, request)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return mistakes, p.translateError(err)
}

// toolCall is one run of a tool.
type toolCall struct {
	rpc      grpc.BidiStreamingClient[wire.ToolInput, wire.ToolOutput]
	cancel   context.CancelFunc
	redactor *redactor
	stdout   io.Writer
	borrow   Borrow
}

// run lends the tool each link that it claims. It returns io.EOF when the tool has finished.
func (t *toolCall) run(ctx context.Context, request *wire.ToolInput) ([]*wire.Mistake, error) {
	if err := t.rpc.Send(request); err != nil {
		return nil, err
	}
	for {
		message, err := t.receive()
		if err != nil {
			return nil, err
		}
		if mistakes := message.GetMistakes(); mistakes != nil {
			return mistakes.Mistakes, nil
		}
		claim := message.GetClaim()
		if claim == nil {
			continue
		}
		link := t.redactor.linkKey(claim.Link)
		if err := t.borrow(ctx, link, time.Duration(claim.Timeout), t.grantLink); err != nil {
			return nil, err
		}
	}
}

// grantLink lets the tool use the link that it has claimed, and returns when it gives the link back.
func (t *toolCall) grantLink(timeout time.Duration) error {
	deadline := startWatchdog(timeout+freezeTimeout, t.cancel) // The tool may not keep the link.
	defer deadline.stop()
	if err := t.rpc.Send(&wire.ToolInput{Granted: int64(timeout)}); err != nil {
		return err
	}
	_, err := t.receive()
	return err
}

// receive passes on what the tool prints, and returns its next message of another kind.
func (t *toolCall) receive() (*wire.ToolOutput, error) {
	for {
		message, err := t.rpc.Recv()
		if err != nil {
			return nil, err
		}
		printed, ok := message.GetItem().(*wire.ToolOutput_Stdout)
		if !ok {
			return message, nil
		}
		if _, err := t.stdout.Write(printed.Stdout); err != nil {
			return nil, err
		}
	}
}
