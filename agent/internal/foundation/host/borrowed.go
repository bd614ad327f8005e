package host

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// These are the calls that an input takes between two polls, on a borrowed link.

// Prepare lets a device get ready for its next slot.
func (in *Input) Prepare(ctx context.Context, device int, timeout time.Duration) error {
	p, _, err := in.usable(device)
	if err == nil {
		_, err = call(ctx, p, timeout+frozenAfter, wire.NewInputClient(p.conn).Prepare, &wire.Preparation{Device: uint32(device), Timeout: int64(timeout)})
	}
	return err
}

// History takes one step through a device's log.
func (in *Input) History(ctx context.Context, device int, timeout time.Duration, step LogRequest) (found LogPage, err error) {
	p, c, err := in.usable(device)
	if err != nil {
		return found, err
	}
	m, err := call(ctx, p, timeout+frozenAfter, wire.NewInputClient(p.conn).History, &wire.HistoryStep{
		Device:  uint32(device),
		Timeout: int64(timeout),
		From:    step.From.UnixNano(),
		To:      step.To.UnixNano(),
		Limit:   uint32(step.Limit),
		Cursor:  step.Cursor,
		Zone:    step.Zone.String(),
	})
	if err != nil {
		return found, err
	}
	found = LogPage{Cursor: m.Cursor, Done: m.Done, Wait: time.Duration(m.Wait)}
	if m.Records == nil {
		return found, nil
	}
	answers, err := p.unpackAnswers(m.Records, func(uint32) []sdk.Point { return c.points })
	if err != nil || len(answers) != len(m.Times) {
		return found, wire.ErrMalformed
	}
	for i, a := range answers {
		narrow(a.Reading, c.picked)
		conform(a.Reading, c.points, c.picked, false)
		a.Reading.Slot, found.Records = wire.Time(m.Times[i]), append(found.Records, a.Reading)
	}
	return found, nil
}

// Borrow calls use when a link is idle, with the time for which it may hold it.
type Borrow func(ctx context.Context, link string, want time.Duration, use func(timeout time.Duration) error) error

// RunTool runs one of the input's own commands, and returns the mistakes in its flags.
func (in *Input) RunTool(ctx context.Context, m *wire.ToolInput, stdout io.Writer, borrow Borrow) ([]*wire.Mistake, error) {
	p, err := in.plugin.current()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rpc, err := wire.NewInputClient(p.conn).RunTool(ctx)
	if err == nil {
		err = rpc.Send(m)
	}
	// relay passes on what the tool prints, up to its next message of another kind.
	relay := func() (*wire.ToolOutput, error) {
		for {
			out, err := rpc.Recv()
			if _, prints := out.GetItem().(*wire.ToolOutput_Stdout); err != nil || !prints {
				return out, err
			}
			if _, err := stdout.Write(out.GetStdout()); err != nil {
				return nil, err
			}
		}
	}
	for err == nil {
		var out *wire.ToolOutput
		out, err = relay()
		if out.GetMistakes() != nil {
			return out.GetMistakes().Mistakes, nil
		} else if claim := out.GetClaim(); claim != nil {
			err = borrow(ctx, p.linkKey(claim.Link), time.Duration(claim.Timeout), func(timeout time.Duration) error {
				defer startWatchdog(timeout+frozenAfter, cancel).stop() // it may not keep the link
				if err := rpc.Send(&wire.ToolInput{Granted: int64(timeout)}); err != nil {
					return err
				}
				_, err := relay()
				return err
			})
		}
	}
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return nil, p.explain(err)
}
