package host

import (
	"context"
	"maps"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	analysisTimeout = time.Minute
	// maxFindings bounds one answer, and maxFindingFields each finding in it.
	maxFindings      = 10_000
	maxFindingFields = 100
)

const malformedFindings = "the plugin sent too many findings, or one that is malformed or has no type"

// Analyzer is one processor of streams.
type Analyzer struct{ instance }

// Analyzer configures a processor of this type, for streams of these shapes.
func (h *Host) Analyzer(name string, settings []byte, shapes []sdk.Shape) (*Analyzer, []*wire.Mistake, error) {
	configure := func(p *process, id uint32) (*wire.Configured, error) {
		request := &wire.ProcessorConfig{Id: id, Settings: settings}
		for _, shape := range shapes {
			request.Shapes = append(request.Shapes, wireconv.PackShape(shape))
		}
		return call(p.ctx, p, startTimeout, wire.NewAnalyzerClient(p.conn).Configure, request)
	}
	added, response, err := addInstance(h, wire.KindProcessor, name, configure)
	return &Analyzer{instance: added}, response.GetMistakes(), err
}

// Analyze sends the next part of a run. After an error the run can be sent again.
// A failure says why the analyzer cannot go on with this run, so trying again would not help.
func (a *Analyzer) Analyze(ctx context.Context, part RunPart) (findings []sdk.Finding, failure string, err error) {
	p, err := a.supervisor.current()
	if err != nil {
		return nil, "", err
	}
	request := packRunPart(a.id, part)
	response, err := call(ctx, p, analysisTimeout, wire.NewAnalyzerClient(p.conn).Analyze, request)
	if err != nil {
		return nil, "", err
	}

	for _, event := range response.Events {
		finding, ok := unpackFinding(event, p.redactor)
		if !ok || len(findings) == maxFindings {
			return findings, malformedFindings, nil
		}
		findings = append(findings, finding)
	}
	return findings, p.redactor.cleanReason(response.Failure), nil
}

func packRunPart(analyzer uint32, part RunPart) *wire.Analysis {
	packed := &wire.Analysis{Processor: analyzer, Run: packRun(part.Run), Begin: part.Begin, Halts: part.Halts}
	for _, baseline := range part.Baselines {
		packed.Baselines = append(packed.Baselines, wire.SetFields(&wire.Event{Type: baseline.Type}, baseline.Fields))
	}
	for _, block := range part.Blocks {
		packed.Blocks = append(packed.Blocks, packBlock(0, block))
	}
	if part.End != nil {
		packed.End = &wire.Analysis_End{Extent: part.End.Extent, Interrupted: part.End.Interrupted}
	}
	return packed
}

// unpackFinding drops the fields that cannot be stored. It reports false if the finding is malformed.
func unpackFinding(event *wire.Event, r *redactor) (sdk.Finding, bool) {
	fields, err := wire.Fields(event, unpackValues)
	if err != nil || event.Type == "" || len(fields) > maxFindingFields {
		return sdk.Finding{}, false
	}
	maps.DeleteFunc(fields, func(name string, v sdk.Value) bool {
		return len(name) > maxReasonBytes || v.IsZero() || unstorableReason(v) != ""
	})
	return sdk.Finding{Type: r.cleanReason(event.Type), Key: r.cleanReason(event.Id), Fields: fields}, true
}
