package pipeline

import (
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// reuseOrConfigure returns the previous pipeline's instance that has the same settings and traits, or else configures a
// new one. The traits are the values besides the settings that an instance depends on, such as its type. It reports
// false if configuring gave mistakes.
func reuseOrConfigure[T instance](b *builder, settings *config.Settings, traits []any,
	configure func(settings []byte) (T, []*wire.Mistake, error),
) (T, bool) {
	var zero T
	key := fmt.Sprintf("%T %#v %s", zero, fmt.Sprintln(traits...), settings.Fingerprint())
	// Two tables of the configuration can be identical, and each needs an instance of its own.
	for b.pipeline.instances[key] != nil {
		key += "+"
	}
	if reused, ok := b.previous.instances[key].(T); ok {
		b.pipeline.instances[key] = reused
		return reused, true
	}

	configured, found, err := configure(settings.JSON())
	b.addFailure(settings, err)
	b.addMistakes(settings, found)
	if err != nil || len(found) > 0 {
		return zero, false
	}
	b.pipeline.instances[key] = configured
	return configured, true
}

// streamInstance pairs a stream's plugin instance with its state, so that a reload keeps or replaces both together.
type streamInstance struct {
	*host.Stream
	input *stream.Input
}

func (b *builder) addStreams() {
	site := b.pipeline.Config.Agent.Site
	for _, s := range b.pipeline.Config.Streams {
		configure := func(settings []byte) (streamInstance, []*wire.Mistake, error) {
			plugin, found, err := b.loader.Host.Stream(s.Type, settings)
			input := &stream.Input{Site: site, Name: s.Name, Tags: s.Tags, Plugin: plugin}
			return streamInstance{Stream: plugin, input: input}, found, err
		}
		instance, ok := reuseOrConfigure(b, s.Settings, []any{s.Type, site, s.Name, s.Tags}, configure)
		if !ok {
			continue
		}
		b.pipeline.Streams = append(b.pipeline.Streams, Stream{
			Wiring: stream.Wiring{Input: instance.input, Reviewer: inspection.Reviewer{}},
			Type:   s.Type,
			Shape:  instance.Shape,
			Plan:   instance.Plan,
		})
	}
}

// addAnalyzers attaches the processors of streams to the streams that they select.
func (b *builder) addAnalyzers() {
	for _, a := range b.pipeline.Config.Analyzers {
		var selected []*Stream
		var shapes []sdk.Shape
		for i, s := range b.pipeline.Streams {
			if a.Inputs.Match(s.Name) {
				selected = append(selected, &b.pipeline.Streams[i])
				shapes = append(shapes, s.Shape)
			}
		}
		configure := func(settings []byte) (*host.Analyzer, []*wire.Mistake, error) {
			return b.loader.Host.Analyzer(a.Type, settings, shapes)
		}
		plugin, _ := reuseOrConfigure(b, a.Settings, []any{a.Type, shapes}, configure)
		for _, s := range selected {
			s.Analyzers = append(s.Analyzers, stream.Analyzer{Name: s.newAnalyzerName(a.Type), Plugin: plugin})
		}
	}
}

// newAnalyzerName returns the type, with a number if the stream already has an analyzer of that name.
func (s *Stream) newAnalyzerName(pluginType string) string {
	name := pluginType
	hasName := func(a stream.Analyzer) bool { return a.Name == name }
	for n := 2; slices.ContainsFunc(s.Analyzers, hasName); n++ {
		name = fmt.Sprintf("%s-%d", pluginType, n)
	}
	return name
}

func (b *builder) addProcessors() {
	for _, p := range b.pipeline.Config.Processors {
		configure := func(settings []byte) (*host.Processor, []*wire.Mistake, error) {
			return b.loader.Host.Processor(p.Type, settings)
		}
		checker, _ := reuseOrConfigure(b, p.Settings, []any{p.Type, p.Inputs, p.Devices, p.Points}, configure)
		b.pipeline.Steps = append(b.pipeline.Steps, &check.Step{
			Name:    p.Type,
			Checker: checker,
			Selects: func(source *sdk.Source) []int { return selectedPoints(p, source) },
		})
	}
}

// selectedPoints returns the indexes of the device's points that a processor checks.
func selectedPoints(p *config.Processor, source *sdk.Source) []int {
	if !p.Inputs.Match(source.Input) || !p.Devices.Match(source.Device) {
		return nil
	}
	var points []int
	for i, point := range source.Points {
		if p.Points.Match(point.Name) {
			points = append(points, i)
		}
	}
	return points
}

func (b *builder) addOutputs() {
	for _, o := range b.pipeline.Config.Outputs {
		configure := func(settings []byte) (*host.Output, []*wire.Mistake, error) {
			return b.loader.Host.Output(o.Type, o.Name, settings, b.loader.Stdout)
		}
		traits := []any{o.Type, o.Name, o.Inputs, o.Kinds, o.EventTypes, o.Alerts, o.BatchSize, o.TakesOver}
		plugin, _ := reuseOrConfigure(b, o.Settings, traits, configure)
		b.pipeline.Outputs = append(b.pipeline.Outputs, Output{Config: o, Plugin: plugin})
	}
}
