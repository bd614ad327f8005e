package host

import (
	"context"
	"errors"
	"maps"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ErrCheckLate is returned for a check that a processor is too slow to answer.
var ErrCheckLate = errors.New("the plugin has not answered in time")

// Processor is one processor in the pipeline. Its caller makes one call at a time.
type Processor struct {
	instance
	sources sourceIDs
	known   map[*sdk.Source]knownSource // those that the process knows
	// readings is used again for each call, and checkMu guards it.
	readings wire.ReadingChecks
}

// knownSource is what a process has been told of a source.
type knownSource struct {
	id uint32
	// needsBaseline marks the points that have had no live value. It is nil once there are none.
	needsBaseline []bool
}

// Processor configures a processor of this type.
func (h *Host) Processor(name string, settings []byte) (*Processor, []*wire.Mistake, error) {
	configure := func(p *process, id uint32) (*wire.Configured, error) {
		request := &wire.ProcessorConfig{Id: id, Settings: settings}
		return call(p.ctx, p, startTimeout, wire.NewProcessorClient(p.conn).Configure, request)
	}
	added, response, err := addInstance(h, wire.KindProcessor, name, configure)
	return &Processor{instance: added}, response.GetMistakes(), err
}

// Check returns the values that the processor does not pass, in order. If ctx is cancelled, Check returns but the
// call to the plugin continues in the background. Until that call ends, further calls fail at once.
func (pr *Processor) Check(ctx context.Context, request CheckRequest) ([]Verdict, error) {
	p, err := pr.supervisor.current()
	if err != nil {
		return nil, err
	}
	if !pr.checkMu.TryLock() {
		return nil, ErrCheckLate
	}

	messages := pr.packChecks(p, request)
	var verdicts *wire.Verdicts
	done := make(chan error, 1)
	pr.host.goroutines.Go(func() {
		var err error
		verdicts, err = messages.send(p)
		pr.checkMu.Unlock()
		done <- err
	})
	if err := awaitCheck(ctx, done); err != nil {
		return nil, err
	}

	unpacked, err := unpackVerdicts(verdicts, request.Readings, messages.places, p.redactor)
	if err != nil {
		p.kill(err)
	}
	return unpacked, err
}

// awaitCheck returns the outcome of a call. An answer counts if it is there, even after ctx has ended.
func awaitCheck(ctx context.Context, done <-chan error) error {
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		if len(done) > 0 {
			return <-done
		}
		return ErrCheckLate
	}
}

// Forget gives up what the processor remembers of the sources that are gone.
func (pr *Processor) Forget(gone func(*sdk.Source) bool) {
	pr.sources.release(gone)
	maps.DeleteFunc(pr.known, func(s *sdk.Source, _ knownSource) bool { return gone(s) })
}
