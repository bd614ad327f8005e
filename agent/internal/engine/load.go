package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Pipeline is one reading of the configuration, with the plugins that serve it.
// What a reload leaves untouched is the very same value in the next one.
type Pipeline struct {
	Config *config.Config
	// Devices is every input's devices, in the order of the pipeline.
	Devices []*Device
	Steps   []*check.Step
	Streams []Stream
	// Warnings are about what is valid, and probably not meant.
	Warnings []string

	inputs  map[string]*host.Input // by type
	outputs []*host.Output         // as in Config.Outputs
	// parts are the plugins' instances, other than devices, by all that shapes them.
	parts map[string]part
	// digest is of the inputs, for a fleet to compare. It is made while the devices have their settings.
	digest string
	// linkNames has a name for each link that must not be shown as it is.
	linkNames map[string]string
	// disabledParent has the devices whose parent is disabled.
	disabledParent map[ledger.Key]*config.DisabledParent
}

type part interface{ Close() }

// Device is a device with what its plugin says of it.
type Device struct {
	poll.Device
	// Described has the points before pick. Its Plan, Busy and Logged are for the picked ones.
	Described sdk.Device
	// Metering is empty, or has what the plugin says of each stored point.
	Metering    []sdk.Metering
	limits      []sdk.Limits // of each point, as the meter shows it
	plugin      devicePlugin
	fingerprint string
}

// devicePlugin is the calls that an input takes besides polls.
type devicePlugin interface {
	Prepare(ctx context.Context, device int, timeout time.Duration) error
	History(ctx context.Context, device int, timeout time.Duration, step host.LogRequest) (host.LogPage, error)
	Restored(device int) bool
	Remove(devices ...int)
}

// Stream is a stream input with what its plugin says of it.
type Stream struct {
	stream.Wiring
	Type  string
	Shape sdk.Shape
	Plan  []string
}

// streamPart keeps a stream's state with its plugin.
type streamPart struct {
	*host.Stream
	input *stream.Input
}

// loader makes a pipeline, from the parts of the last one where they still fit.
type loader struct {
	*Engine
	*Pipeline
	last     *Pipeline
	mistakes config.Mistakes
}

func (e *Engine) newLoader(last *Pipeline) *loader {
	return &loader{Engine: e, last: last, Pipeline: &Pipeline{inputs: map[string]*host.Input{}, parts: map[string]part{}}}
}

func (l *loader) catalog(where config.Plugins) config.Catalog {
	l.host.SetPluginConfig(where)
	return l.host
}

func (l *loader) hideSecrets() {
	l.host.AddSecrets(host.Secrets{Values: l.Config.Secrets, FileTexts: l.Config.FileTexts(), CommandWords: l.Config.CommandWords()})
}

// load returns a pipeline even with mistakes, for its parts to be given up.
func (e *Engine) load(last *Pipeline) (p *Pipeline, mistakes config.Mistakes) {
	l := e.newLoader(last)
	// A reload by signal has no request that would take the panic for the agent.
	defer func() {
		if failure := recover(); failure != nil {
			e.log.Error("reading the pipeline failed on a fault in Rollcall", "panic", failure, "stack", string(debug.Stack()))
			p = l.Pipeline
			mistakes = config.Mistakes{{File: e.path, Message: fmt.Sprintf("reading it failed on a fault in Rollcall (%v); the log has the details", failure)}}
		}
	}()
	l.Config, l.mistakes = config.Load(e.path, Vocabulary, l.catalog)
	if l.Config != nil {
		l.hideSecrets()
		l.loadInputs()
		l.disabledParent = findDisabledParents(l.Config)
		l.nameLinks(e.host.MaskLink)
		l.loadStreams()
		l.loadProcessors()
		l.loadOutputs()
		if l.Config.Fleet != nil && len(l.mistakes) == 0 {
			l.digest = l.inputsDigest()
		}
	}
	return l.Pipeline, l.mistakes.Sorted()
}

func (l *loader) blame(s *config.Settings, found []*wire.Mistake, err error) (fine bool) {
	if err != nil {
		l.mistakes = append(l.mistakes, s.MistakesAt("", fmt.Sprintf("the plugin could not be configured: %v", err))...)
	}
	for _, m := range found {
		if m.File != "" {
			l.mistakes = append(l.mistakes, l.Config.MistakeInFile(m.File, int(m.Line), m.Message))
		} else {
			l.mistakes = append(l.mistakes, s.MistakesAt(m.Path, m.Message)...)
		}
	}
	return err == nil && len(found) == 0
}

// reuse returns the last pipeline's part with these settings and traits, or a new one.
func reuse[P part](l *loader, s *config.Settings, traits []any, configure func([]byte) (P, []*wire.Mistake, error)) (p P, fine bool) {
	key := fmt.Sprintf("%T %#v %s", p, fmt.Sprintln(traits...), s.Fingerprint())
	for l.parts[key] != nil { // two tables can be alike
		key += "+"
	}
	p, fine = l.last.parts[key].(P)
	if !fine {
		var found []*wire.Mistake
		var err error
		p, found, err = configure(s.JSON())
		fine = l.blame(s, found, err)
	}
	if fine {
		l.parts[key] = p
	}
	return p, fine
}

func (l *loader) loadInputs() {
	before := l.last.byKey()
	offered := map[*config.Device][]sdk.Point{}
	stored := map[*config.Device][]sdk.Point{}
	for _, in := range l.Config.Inputs {
		for i, d := range l.loadDevices(in, before) {
			if d == nil {
				continue
			}
			own := in.Devices[i]
			offered[own] = d.Described.Points
			stored[own] = d.Source.Points
			if d.plugin == nil {
				continue
			}
			l.Devices = append(l.Devices, d)
			if len(d.Described.Points) == 0 {
				stored[own] = []sdk.Point{} // described, and as having none
			}
		}
		mistakes, doubts := in.CheckPicks(func(d *config.Device) []sdk.Point { return offered[d] })
		l.mistakes = append(l.mistakes, mistakes...)
		l.Warnings = append(l.Warnings, doubts...)
	}
	l.mistakes = append(l.mistakes, l.Config.CheckPoints(func(_ *config.Input, d *config.Device) []sdk.Point { return stored[d] })...)
}

// loadDevices has nil for a device that was not described. One with mistakes has no plugin.
func (l *loader) loadDevices(in *config.Input, before map[ledger.Key]*Device) []*Device {
	plugin, err := l.host.Input(in.Type, l.answers)
	if !l.blame(in.Settings, nil, err) {
		return nil
	}
	l.inputs[in.Type] = plugin
	layouts := newLayouts(in)
	shared := digest(in.Type, in.Interval, in.Offset, in.Timeout, in.Refresh, in.DemoteAfter, in.Settings.Fingerprint(), layouts.fractional)
	devices := make([]*Device, len(in.Devices))
	fingerprints := make([]string, len(in.Devices))
	key := func(i int) ledger.Key {
		return ledger.Key{Site: l.Config.Agent.Site, Input: in.Name, Device: in.Devices[i].Name}
	}
	var fresh []int
	var settings [][]byte
	for i, own := range in.Devices {
		fingerprints[i] = digest(shared, own.Tags, own.Settings.Fingerprint(), own.MeterFingerprint())
		if old := before[key(i)]; old != nil && old.fingerprint == fingerprints[i] && !old.plugin.Restored(old.ID) {
			devices[i] = old
		} else {
			fresh = append(fresh, i)
			settings = append(settings, own.Settings.JSON())
		}
	}
	first := l.nextID
	l.nextID += len(fresh)
	described, err := plugin.Configure(in.Settings.JSON(), first, settings)
	l.blame(in.Settings, nil, err)
	picks := map[int][]int{}
	for n, answer := range described {
		i := fresh[n]
		own := in.Devices[i]
		layout := layouts.of(own, answer)
		d := l.newDevice(in, own, answer, layout)
		d.ID = first + n
		d.Input = plugin
		d.fingerprint = fingerprints[i]
		if old := before[key(i)]; old != nil && reflect.DeepEqual(old.Source, d.Source) {
			d.Source = old.Source // so that the processors keep what they remember
		}
		devices[i] = d
		if !l.blame(own.Settings, answer.Mistakes, nil) {
			continue
		}
		d.plugin = plugin
		l.mistakes = append(l.mistakes, own.CheckRatios(layout.ratios)...)
		if len(layout.picked) > 0 {
			picks[d.ID] = layout.picked
		}
	}
	plans, err := plugin.Pick(picks)
	l.blame(in.Settings, nil, err)
	for n := range described {
		d := devices[fresh[n]]
		if plan, narrowed := plans[d.ID]; narrowed {
			d.Described.Plan = plan.Requests
			d.Described.Busy = plan.Busy
		}
	}
	return devices
}

// newDevice joins what the pipeline and the plugin say of a device.
func (l *loader) newDevice(in *config.Input, own *config.Device, described host.Device, layout *layout) *Device {
	meter := layout.meter(own)
	d := &Device{Described: described.Device, Metering: layout.declared, limits: layout.limits}
	d.Described.Logged = layout.logged(described.Logged)
	d.Device = poll.Device{
		Link:        described.Link,
		Timeout:     in.Timeout,
		DemoteAfter: in.DemoteAfter,
		Refresh:     in.Refresh,
		Multiplies:  layout.multiplies(meter),
	}
	d.Source = &sdk.Source{
		Site:     l.Config.Agent.Site,
		Input:    in.Name,
		Device:   own.Name,
		Tags:     own.Tags,
		Points:   layout.points,
		Interval: in.Interval,
		Offset:   in.Offset,
		Meter:    meter,
	}
	return d
}

// Vocabulary is the names that the agent's features add to what a pipeline can say.
var Vocabulary = config.Vocabulary{Alerts: []string{inspection.SevereFlaw}, EventTypes: inspection.EventTypes}

func digest(traits ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", traits))
	return string(sum[:])
}

func (l *loader) loadStreams() {
	site := l.Config.Agent.Site
	for _, s := range l.Config.Streams {
		if p, fine := reuse(l, s.Settings, []any{s.Type, site, s.Name, s.Tags}, func(settings []byte) (streamPart, []*wire.Mistake, error) {
			plugin, found, err := l.host.Stream(s.Type, settings)
			return streamPart{plugin, &stream.Input{Site: site, Name: s.Name, Tags: s.Tags, Plugin: plugin}}, found, err
		}); fine {
			l.Streams = append(l.Streams, Stream{stream.Wiring{Input: p.input, Reviewer: inspection.Reviewer{}}, s.Type, p.Shape, p.Plan})
		}
	}
	for _, p := range l.Config.Analyzers {
		var selected []*Stream
		var shapes []sdk.Shape
		for i, s := range l.Streams {
			if p.Inputs.Match(s.Name) {
				selected = append(selected, &l.Streams[i])
				shapes = append(shapes, s.Shape)
			}
		}
		plugin, _ := reuse(l, p.Settings, []any{p.Type, shapes}, func(settings []byte) (*host.Analyzer, []*wire.Mistake, error) {
			return l.host.Analyzer(p.Type, settings, shapes)
		})
		for _, s := range selected {
			name := p.Type
			for n := 2; slices.ContainsFunc(s.Analyzers, func(a stream.Analyzer) bool { return a.Name == name }); n++ {
				name = fmt.Sprint(p.Type, "-", n)
			}
			s.Analyzers = append(s.Analyzers, stream.Analyzer{Name: name, Plugin: plugin})
		}
	}
}

func (l *loader) loadProcessors() {
	for _, p := range l.Config.Processors {
		checker, _ := reuse(l, p.Settings, []any{p.Type, p.Inputs, p.Devices, p.Points}, func(settings []byte) (*host.Processor, []*wire.Mistake, error) {
			return l.host.Processor(p.Type, settings)
		})
		l.Steps = append(l.Steps, &check.Step{
			Name:    p.Type,
			Checker: checker,
			Selects: func(s *sdk.Source) (points []int) {
				for i, point := range s.Points {
					if p.Inputs.Match(s.Input) && p.Devices.Match(s.Device) && p.Points.Match(point.Name) {
						points = append(points, i)
					}
				}
				return points
			},
		})
	}
}

func (l *loader) loadOutputs() {
	for _, o := range l.Config.Outputs {
		output, _ := reuse(l, o.Settings, []any{o.Type, o.Name, o.Inputs, o.Kinds, o.EventTypes, o.Alerts, o.BatchSize, o.TakesOver}, func(settings []byte) (*host.Output, []*wire.Mistake, error) {
			return l.host.Output(o.Type, o.Name, settings, l.stdout)
		})
		l.outputs = append(l.outputs, output)
	}
}

// slim drops the devices as they were typed. They serve only for loading and its
// messages, and are a third of a large pipeline's memory.
func (p *Pipeline) slim() {
	for _, in := range p.Config.Inputs {
		in.Devices = nil
	}
}

func (p *Pipeline) byKey() map[ledger.Key]*Device {
	devices := make(map[ledger.Key]*Device, len(p.Devices))
	for _, d := range p.Devices {
		devices[ledger.KeyOf(d.Source)] = d
	}
	return devices
}

// without returns the items that are not among the others.
func without[T comparable](items, others []T) []T {
	known := make(map[T]bool, len(others))
	for _, item := range others {
		known[item] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return known[item] })
}

// closeParts closes the parts that the other pipeline does not have.
func (p *Pipeline) closeParts(other *Pipeline) {
	for key, own := range p.parts {
		if other.parts[key] != own {
			own.Close()
		}
	}
}
