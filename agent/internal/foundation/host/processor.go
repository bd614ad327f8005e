package host

import (
	"context"
	"errors"
	"maps"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var errCheckLate = errors.New("the plugin has not answered in time")

// Processor is one processor in the pipeline.
type Processor struct {
	instance
	sources sourceIDs
	// hasBaseline says, for each point of each source that the process knows, whether it has had a live value.
	hasBaseline map[*sdk.Source][]bool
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

// Check returns the problems that the processor finds, by index into values. If ctx is cancelled, Check returns but the
// call to the plugin continues in the background. Until that call ends, further calls fail at once.
func (pr *Processor) Check(ctx context.Context, values []CheckValue, live bool) (map[int]sdk.Problem, error) {
	p, err := pr.supervisor.current()
	if err != nil {
		return nil, err
	}
	if !pr.checkMu.TryLock() {
		return nil, errCheckLate
	}

	requests := pr.packChecks(p, values, live)
	var verdicts *wire.Verdicts
	done := make(chan error, 1)
	pr.host.goroutines.Go(func() {
		var err error
		verdicts, err = p.sendChecks(requests)
		pr.checkMu.Unlock()
		done <- err
	})
	select {
	case <-ctx.Done():
		return nil, errCheckLate
	case err := <-done:
		if err != nil {
			return nil, err
		}
	}

	problems := map[int]sdk.Problem{}
	for _, packed := range verdicts.Problems {
		if int64(packed.Index) >= int64(len(values)) {
			p.kill(wire.ErrMalformed)
			return nil, wire.ErrMalformed
		}
		problems[int(packed.Index)] = unpackProblem(packed, sdk.Uncertain, p.redactor)
	}
	return problems, nil
}

// sendChecks returns the verdicts on the last request. A failed call kills the
// process, since the agent could no longer tell which sources and values it has seen.
func (p *process) sendChecks(requests []*wire.Checks) (*wire.Verdicts, error) {
	var verdicts *wire.Verdicts
	for _, request := range requests {
		var err error
		verdicts, err = call(p.ctx, p, freezeTimeout, wire.NewProcessorClient(p.conn).Check, request)
		if err != nil {
			p.kill(err)
			return nil, err
		}
	}
	return verdicts, nil
}

// packChecks returns one or two messages for a check. Only the verdicts on the last one count. The optional first
// message gives the previous values of the points that the process has not seen yet, so that a processor has a baseline
// after a restart or a reload.
func (pr *Processor) packChecks(p *process, values []CheckValue, live bool) []*wire.Checks {
	if pr.sources.process != p {
		pr.hasBaseline = map[*sdk.Source][]bool{}
	}
	newSources := pr.sources.beginMessage(p)
	baselines := &wire.Checks{Processor: pr.id, Live: true}
	current := &wire.Checks{Processor: pr.id, Live: live}

	for _, v := range values {
		source := v.Reading.Source
		id := pr.sources.id(source)
		hasBaseline := pr.hasBaseline[source]
		if hasBaseline == nil {
			hasBaseline = make([]bool, len(source.Points))
			pr.hasBaseline[source] = hasBaseline
		}

		if !hasBaseline[v.Point] && v.Previous != nil {
			addCheck(baselines, id, v.Point, *v.Previous)
			hasBaseline[v.Point] = true
		}
		addCheck(current, id, v.Point, SlotValue{Slot: v.Reading.Slot, Value: v.Reading.Values[v.Point]})
		if live {
			hasBaseline[v.Point] = true
		}
	}

	// The first message names the new sources.
	if len(baselines.Sources) == 0 {
		current.NewSources = newSources
		return []*wire.Checks{current}
	}
	baselines.NewSources = newSources
	current.NewSources = &wire.Sources{}
	return []*wire.Checks{baselines, current}
}

func addCheck(checks *wire.Checks, source uint32, point int, v SlotValue) {
	checks.Sources = append(checks.Sources, source)
	checks.Points = append(checks.Points, uint32(point))
	checks.Slots = append(checks.Slots, v.Slot.UnixNano())
	checks.Values = wire.Append(checks.Values, v.Value)
}

// Forget gives up what the processor remembers of the sources that are gone.
func (pr *Processor) Forget(gone func(*sdk.Source) bool) {
	pr.sources.release(gone)
	maps.DeleteFunc(pr.hasBaseline, func(s *sdk.Source, _ []bool) bool { return gone(s) })
}
