package host

import (
	"context"
	"maps"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	analysisPatience = time.Minute
	// These bound one answer.
	mostFindings, mostFields = 10_000, 100
)

// Analyzer is one processor of streams.
type Analyzer struct{ instance }

// Analyzer configures a processor of this type, for streams of these shapes.
func (h *Host) Analyzer(name string, settings []byte, shapes []sdk.Shape) (*Analyzer, []*wire.Mistake, error) {
	in, answer, err := share(h, wire.KindProcessor, name, func(p *process, id uint32) (*wire.Configured, error) {
		c := &wire.ProcessorConfig{Id: id, Settings: settings}
		for _, shape := range shapes {
			c.Shapes = append(c.Shapes, packRun(&sdk.Run{Shape: shape}).Shape)
		}
		return call(p.ctx, p, startPatience, wire.NewAnalyzerClient(p.conn).Configure, c)
	})
	return &Analyzer{in}, answer.GetMistakes(), err
}

// Analyze serves a stream.Analyzer.
func (a *Analyzer) Analyze(ctx context.Context, part RunPart) (findings []sdk.Finding, failure string, err error) {
	p, err := a.plugin.current()
	if err != nil {
		return nil, "", err
	}
	m := &wire.Analysis{Processor: a.id, Run: packRun(part.Run), Begin: part.Begin, Halts: part.Halts}
	for _, baseline := range part.Baselines {
		m.Baselines = append(m.Baselines, wire.SetFields(&wire.Event{Type: baseline.Type}, baseline.Fields))
	}
	for _, b := range part.Blocks {
		m.Blocks = append(m.Blocks, packBlock(0, b))
	}
	if part.End != nil {
		m.End = &wire.Analysis_End{Extent: part.End.Extent, Interrupted: part.End.Interrupted}
	}
	answer, err := call(ctx, p, analysisPatience, wire.NewAnalyzerClient(p.conn).Analyze, m)
	for _, e := range answer.GetEvents() {
		fields, err := wire.Fields(e, unpackValues)
		if err != nil || e.Type == "" || len(fields) > mostFields || len(findings) == mostFindings {
			return findings, "the plugin sent too many findings, or one that is malformed or has no type", nil //nolint:nilerr // trying again would not help
		}
		maps.DeleteFunc(fields, func(name string, v sdk.Value) bool {
			return len(name) > longestReason || v.IsZero() || unstorable(v) != ""
		})
		findings = append(findings, sdk.Finding{Type: p.clip(e.Type), Key: p.clip(e.Id), Fields: fields})
	}
	return findings, p.clip(answer.GetFailure()), err
}

func packRun(r *sdk.Run) *wire.Run {
	shape := &wire.Shape{
		Axis:             r.Axis.Name,
		Unit:             r.Axis.Unit,
		Start:            r.Axis.Start,
		Step:             r.Axis.Step,
		Encoding:         wire.Shape_Encoding(r.Encoding),
		LossUndetectable: r.LossUndetectable,
	}
	for _, c := range r.Channels {
		shape.Channels = append(shape.Channels, &wire.Shape_Channel{
			Name:   c.Name,
			Unit:   c.Unit,
			Scale:  c.Scale,
			Offset: c.Offset,
		})
	}
	return &wire.Run{Site: r.Site, Input: r.Input, Id: r.ID, Tags: r.Tags, Shape: shape}
}

func packBlock(run int, b *sdk.Block) *wire.Block {
	return &wire.Block{Run: uint32(run), First: b.First, Time: b.Time.UnixNano(), Status: b.Status, Data: b.Data}
}
