package host

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// writePatience is far above any output's own timeout. It catches one that has none.
const writePatience = 5 * time.Minute

// Output is one output, in a process of its own. Calls come from one goroutine.
type Output struct {
	host   *Host
	name   string
	plugin *supervisor
	stdout io.Writer
	names  names
	opened *process
	// lineage is that of the batches that are being sent.
	lineage sdk.Lineage
}

// Output configures an output. What it prints goes to stdout.
func (h *Host) Output(kind, name string, settings []byte, stdout io.Writer) (*Output, []*wire.Mistake, error) {
	configure := func(p *process) (*wire.Configured, error) {
		return call(p.ctx, p, startPatience, wire.NewOutputClient(p.conn).Configure, &wire.OutputConfig{Settings: settings})
	}
	plugin, err := h.supervise(wire.KindOutput, kind, name, func(p *process) error { return stillValid(configure(p)) })
	if err != nil {
		return nil, nil, err
	}
	var answer *wire.Configured
	err = plugin.tell(func(p *process) (err error) {
		answer, err = configure(p)
		return err
	})
	if stillValid(answer, err) != nil {
		h.dismiss(plugin)
		return nil, answer.GetMistakes(), err
	}
	return &Output{host: h, name: name, plugin: plugin, stdout: stdout}, nil, nil
}

// Close ends the output's process.
func (o *Output) Close() { o.host.dismiss(o.plugin) }

// Open makes the output ready. It returns the mark of the last batch that the output has,
// and the reasons for the records that it last refused, by [sdk.RecordKey].
func (o *Output) Open(ctx context.Context, stateDir string) (mark string, refused map[string]string, err error) {
	p, err := o.plugin.current()
	if err != nil {
		return "", nil, err
	}
	request := &wire.OpenRequest{Name: o.name, StateDir: stateDir}
	answer, err := call(ctx, p, writePatience, wire.NewOutputClient(p.conn).Open, request, grpc.MaxCallRecvMsgSize(wire.MaxMessage))
	if err != nil {
		return "", nil, err
	}
	o.opened = p
	refused = map[string]string{}
	for _, r := range answer.Refusals {
		refused[r.Key] = p.clip(r.Reason)
	}
	return answer.Mark, refused, nil
}

// IsOpen reports whether the process that was opened still runs.
func (o *Output) IsOpen() bool { return o.opened != nil && o.opened.ctx.Err() == nil }

// SetLineage applies to the writes that follow.
func (o *Output) SetLineage(lineage sdk.Lineage) { o.lineage = lineage }

// Write sends a batch, and returns the reasons for the records that can never be stored.
func (o *Output) Write(ctx context.Context, records []sdk.Record, mark string) (refused map[int]string, err error) {
	p, err := o.plugin.current()
	if err != nil {
		return nil, err
	}
	o.names.renewIfStale()
	batch := packBatch(&o.names, p, records)
	batch.Mark = mark
	batch.StoreId = o.lineage.StoreID
	batch.StoreGeneration = o.lineage.Generation
	answer, err := call(ctx, p, writePatience, wire.NewOutputClient(p.conn).Write, batch, grpc.MaxCallRecvMsgSize(wire.MaxMessage))
	if err != nil {
		o.names.forget()
		return nil, err
	}
	refused = map[int]string{}
	for _, r := range answer.Refusals {
		if int64(r.Index) >= int64(len(records)) {
			return nil, wire.ErrMalformed
		}
		refused[int(r.Index)] = p.clip(r.Reason)
	}
	return refused, o.print(ctx, answer.Stdout)
}

// print gives up on a reader that has stopped reading only when the agent is
// stopping. A write to standard output cannot be cancelled, so it ends with the process.
func (o *Output) print(ctx context.Context, text []byte) error {
	if len(text) == 0 {
		return nil
	}
	printed := make(chan error, 1)
	go func() {
		_, err := o.stdout.Write(text)
		printed <- err
	}()
	select {
	case err := <-printed:
		return err
	case <-ctx.Done():
		return errors.New("nothing reads standard output")
	}
}

// Finish lets the output close its own way, since ending its process is a hard stop.
func (o *Output) Finish(ctx context.Context) error {
	p, err := o.plugin.current()
	if err == nil {
		_, err = call(ctx, p, frozenAfter, wire.NewOutputClient(p.conn).Close, &wire.Empty{})
	}
	return err
}
