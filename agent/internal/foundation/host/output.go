package host

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// writeTimeout is far above any output's own timeout. It only catches an output that has no timeout.
const writeTimeout = 5 * time.Minute

// largeResponse has room for a reason for every record of a batch, and for what an output prints.
var largeResponse = grpc.MaxCallRecvMsgSize(wire.MaxMessage)

// Output is one output, in a process of its own. Calls come from one goroutine.
type Output struct {
	// Idempotent says that the plugin gives no marks, since a record that comes twice is harmless to it.
	Idempotent bool

	host       *Host
	name       string
	supervisor *supervisor
	stdout     io.Writer
	sources    sourceIDs
	packer     batchPacker
	// opened is the process in which Open last succeeded.
	opened *process
	// lineage is that of the batches that are being sent.
	lineage sdk.Lineage
}

// Output configures an output of this type. What it prints goes to stdout.
func (h *Host) Output(outputType, name string, settings []byte, stdout io.Writer) (*Output, []*wire.Mistake, error) {
	configure := func(p *process) (*wire.Configured, error) {
		request := &wire.OutputConfig{Settings: settings}
		return call(p.ctx, p, startTimeout, wire.NewOutputClient(p.conn).Configure, request)
	}
	restore := func(p *process) error { return reconfigureError(configure(p)) }
	s, err := h.supervise(wire.KindOutput, outputType, name, restore)
	if err != nil {
		return nil, nil, err
	}

	var response *wire.Configured
	err = s.configure(func(p *process) error {
		var err error
		response, err = configure(p)
		return err
	})
	if err != nil || len(response.Mistakes) > 0 {
		h.stopPlugin(s)
		return nil, response.GetMistakes(), err
	}
	return &Output{Idempotent: response.Idempotent, host: h, name: name, supervisor: s, stdout: stdout}, nil, nil
}

// Close ends the output's process.
func (o *Output) Close() { o.host.stopPlugin(o.supervisor) }

// Open makes the output ready. It returns the mark of the last batch that the output has,
// and the reasons for the records that it last refused, by [sdk.RecordKey].
func (o *Output) Open(ctx context.Context, stateDir string) (mark string, refused map[string]string, err error) {
	p, err := o.supervisor.current()
	if err != nil {
		return "", nil, err
	}
	request := &wire.OpenRequest{Name: o.name, StateDir: stateDir}
	response, err := call(ctx, p, writeTimeout, wire.NewOutputClient(p.conn).Open, request, largeResponse)
	if err != nil {
		return "", nil, err
	}

	o.opened = p
	refused = map[string]string{}
	for _, refusal := range response.Refusals {
		refused[refusal.Key] = p.redactor.cleanReason(refusal.Reason)
	}
	return response.Mark, refused, nil
}

// IsOpen reports whether the process that was opened still runs.
func (o *Output) IsOpen() bool { return o.opened != nil && o.opened.ctx.Err() == nil }

// SetLineage applies to the writes that follow.
func (o *Output) SetLineage(lineage sdk.Lineage) { o.lineage = lineage }

// Write sends a batch, and returns the reasons for the records that can never be stored, by index.
func (o *Output) Write(ctx context.Context, records *frame.Batch, mark string) (refused map[int]string, err error) {
	p, err := o.supervisor.current()
	if err != nil {
		return nil, err
	}
	o.sources.resetIfOld()
	batch := o.packer.pack(&o.sources, p, records)
	batch.Mark = mark
	batch.StoreId = o.lineage.StoreID
	batch.StoreGeneration = o.lineage.Generation

	response, err := call(ctx, p, writeTimeout, wire.NewOutputClient(p.conn).Write, batch, largeResponse)
	if err != nil {
		o.sources.reset()
		return nil, err
	}

	refused = map[int]string{}
	for _, refusal := range response.Refusals {
		if int64(refusal.Index) >= int64(records.Len()) {
			return nil, wire.ErrMalformed
		}
		refused[int(refusal.Index)] = p.redactor.cleanReason(refusal.Reason)
	}
	return refused, o.writeStdout(ctx, response.Stdout)
}

// writeStdout gives up on a reader that has stopped reading only when the agent is stopping.
// A write to standard output cannot be cancelled, so its goroutine then ends with the agent.
func (o *Output) writeStdout(ctx context.Context, text []byte) error {
	if len(text) == 0 {
		return nil
	}
	done := make(chan error, 1)
	go func() {
		_, err := o.stdout.Write(text)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errors.New("nothing reads standard output")
	}
}

// Finish lets the output close in its own way, since ending its process is a hard stop.
func (o *Output) Finish(ctx context.Context) error {
	p, err := o.supervisor.current()
	if err != nil {
		return err
	}
	_, err = call(ctx, p, freezeTimeout, wire.NewOutputClient(p.conn).Close, &wire.Empty{})
	return err
}
