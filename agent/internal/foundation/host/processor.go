package host

import (
	"context"
	"errors"
	"maps"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var errBehind = errors.New("the plugin has not answered in time")

// Processor is one processor in the pipeline.
type Processor struct {
	instance
	names names
	// started is, for each source that the process knows, the points of which it has had a live value.
	started map[*sdk.Source][]bool
}

// Processor configures a processor of this type.
func (h *Host) Processor(name string, settings []byte) (*Processor, []*wire.Mistake, error) {
	in, answer, err := share(h, wire.KindProcessor, name, func(p *process, id uint32) (*wire.Configured, error) {
		return call(p.ctx, p, startPatience, wire.NewProcessorClient(p.conn).Configure, &wire.ProcessorConfig{Id: id, Settings: settings})
	})
	return &Processor{instance: in}, answer.GetMistakes(), err
}

// Check implements pipeline.Checker. When ctx ends the call goes on without
// its caller, and until it is over further calls fail at once.
func (pr *Processor) Check(ctx context.Context, values []CheckValue, live bool) (map[int]sdk.Problem, error) {
	p, err := pr.plugin.current()
	if err != nil {
		return nil, err
	}
	if !pr.checking.TryLock() {
		return nil, errBehind
	}
	messages := pr.pack(p, values, live)
	var verdicts *wire.Verdicts
	done := make(chan error, 1)
	pr.host.running.Go(func() {
		var err error
		for _, m := range messages {
			verdicts, err = call(p.ctx, p, frozenAfter, wire.NewProcessorClient(p.conn).Check, m)
			if err != nil {
				p.kill(err)
				break
			}
		}
		pr.checking.Unlock()
		done <- err
	})
	select {
	case <-ctx.Done():
		return nil, errBehind
	case err := <-done:
		if err != nil {
			return nil, err
		}
	}
	problems := map[int]sdk.Problem{}
	for _, v := range verdicts.Problems {
		if int64(v.Index) >= int64(len(values)) {
			p.kill(wire.ErrMalformed)
			return nil, wire.ErrMalformed
		}
		problems[int(v.Index)] = p.unpackProblem(v, sdk.Uncertain)
	}
	return problems, nil
}

// pack returns the messages for a check, of which only the last one's verdicts
// count. One before it gives the previous values of the points that the process
// has not seen, so that a restart or a reload does not leave it without a baseline.
func (pr *Processor) pack(p *process, values []CheckValue, live bool) []*wire.Checks {
	if pr.names.process != p {
		pr.started = map[*sdk.Source][]bool{}
	}
	news := pr.names.begin(p)
	previous := &wire.Checks{Processor: pr.id, Live: true}
	current := &wire.Checks{Processor: pr.id, Live: live}
	for _, v := range values {
		source := v.Reading.Source
		id := pr.names.id(source)
		started := pr.started[source]
		if started == nil {
			started = make([]bool, len(source.Points))
			pr.started[source] = started
		}
		if !started[v.Point] && v.Previous != nil {
			addCheck(previous, id, v.Point, *v.Previous)
			started[v.Point] = true
		}
		addCheck(current, id, v.Point, SlotValue{Slot: v.Reading.Slot, Value: v.Reading.Values[v.Point]})
		if live {
			started[v.Point] = true
		}
	}
	if len(previous.Sources) == 0 {
		current.NewSources = news
		return []*wire.Checks{current}
	}
	previous.NewSources = news
	current.NewSources = &wire.Sources{}
	return []*wire.Checks{previous, current}
}

func addCheck(m *wire.Checks, source uint32, point int, sample SlotValue) {
	m.Sources = append(m.Sources, source)
	m.Points = append(m.Points, uint32(point))
	m.Slots = append(m.Slots, sample.Slot.UnixNano())
	m.Values = wire.Append(m.Values, sample.Value)
}

// Forget implements pipeline.Checker.
func (pr *Processor) Forget(gone func(*sdk.Source) bool) {
	pr.names.release(gone)
	maps.DeleteFunc(pr.started, func(s *sdk.Source, _ []bool) bool { return gone(s) })
}
