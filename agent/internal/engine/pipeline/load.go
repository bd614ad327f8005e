package pipeline

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Vocabulary is the names that the agent's features add to what a pipeline can say.
var Vocabulary = config.Vocabulary{Alerts: []string{inspection.SevereFlaw}, EventTypes: inspection.EventTypes}

// Loader loads the pipeline in one file, as often as that changes. It is not safe for concurrent use.
type Loader struct {
	Path string
	Host *host.Host
	// Answers is where the inputs send their answers to polls.
	Answers chan *host.Answers
	// Stdout is where the outputs print.
	Stdout io.Writer
	Log    *slog.Logger

	// nextDeviceID makes each device's ID unique across reloads.
	nextDeviceID int
}

// Load reads the pipeline, and reuses the unchanged parts of the previous one. For the first load, previous is an empty
// pipeline. If there are mistakes, it removes from the plugins all that it had configured.
// A devices_command that fails is a mistake. If ctx ends, so does the command that is running.
func (l *Loader) Load(ctx context.Context, previous *Pipeline) (*Pipeline, config.Mistakes) {
	return l.load(previous, newCommandLists(ctx))
}

// LoadWithFallback is the first Load of an agent. If the result of a devices_command fails, or keeps the pipeline from
// loading, it takes that command's last good list.
func (l *Loader) LoadWithFallback(ctx context.Context) (*Pipeline, config.Mistakes) {
	lists := newCommandLists(ctx)
	var earlier config.Mistakes
	for {
		p, mistakes := l.load(&Pipeline{}, lists)
		if len(mistakes) == 0 {
			return p, nil
		}
		if len(lists.runs) == 0 || ctx.Err() != nil {
			return nil, mistakes
		}
		replaced, missing := lists.fallBack(mistakes)
		if !replaced {
			return nil, slices.Concat(earlier, mistakes, missing).Sorted()
		}
		earlier = append(earlier, mistakes...)
	}
}

func (l *Loader) load(previous *Pipeline, lists *commandLists) (*Pipeline, config.Mistakes) {
	b := l.newBuilder(previous)
	b.build(lists.list)
	mistakes := b.mistakes.Sorted()
	if b.pipeline.Config != nil && previous.Config != nil {
		// Some settings can be changed only by a restart.
		mistakes = append(mistakes, b.pipeline.Config.CheckReload(previous.Config)...)
	}
	if len(mistakes) > 0 {
		l.Discard(b.pipeline, previous)
		return nil, mistakes
	}
	lists.recordIn(b.pipeline)
	return b.pipeline, nil
}

// Sources returns the devices as the input plugins describe them. It starts no other plugin, and takes
// the last good list in place of running a devices_command.
func (l *Loader) Sources() ([]*sdk.Source, config.Mistakes) {
	b := l.newBuilder(&Pipeline{})
	b.pipeline.Config, b.mistakes = config.LoadInputs(l.Path, lastGoodList, b.catalog)
	if len(b.mistakes) == 0 {
		b.hideSecrets()
		b.addInputs()
	}
	if len(b.mistakes) > 0 {
		return nil, b.mistakes.Sorted()
	}
	return b.pipeline.Sources(), nil
}

// Discard undoes the loading of a pipeline that never ran.
func (l *Loader) Discard(unused, previous *Pipeline) {
	kept := make(map[*Device]bool, len(previous.Devices))
	for _, d := range previous.Devices {
		kept[d] = true
	}
	added := map[DevicePlugin][]int{}
	for _, d := range unused.Devices {
		if !kept[d] {
			added[d.Plugin] = append(added[d.Plugin], d.ID)
		}
	}
	for plugin, ids := range added {
		plugin.Remove(ids...)
	}
	unused.CloseInstances(previous)
	if unused.restoreLinkKeys != nil {
		unused.restoreLinkKeys()
	}
	if previous.Config != nil {
		l.Host.SetPluginConfig(previous.Config.Agent.Plugins)
	}
}

// builder makes one pipeline, and collects the mistakes that it finds on the way.
type builder struct {
	loader   *Loader
	previous *Pipeline
	pipeline *Pipeline
	pins     pinChecker
	mistakes config.Mistakes
}

func (l *Loader) newBuilder(previous *Pipeline) *builder {
	return &builder{
		loader:   l,
		previous: previous,
		pipeline: &Pipeline{Inputs: map[string]*host.Input{}, Pins: map[string]string{}, instances: map[string]instance{}},
		pins:     pinChecker{first: map[string]*Device{}},
	}
}

func (b *builder) build(lists config.ListSource) {
	// A reload by signal runs outside any request handler, so nothing else would recover a panic.
	defer func() {
		if failure := recover(); failure != nil {
			b.loader.Log.Error("reading the pipeline failed on a fault in Rollcall", "panic", failure, "stack", string(debug.Stack()))
			message := fmt.Sprintf("reading it failed on a fault in Rollcall (%v); the log has the details", failure)
			b.mistakes = config.Mistakes{{File: b.loader.Path, Message: message}}
		}
	}()

	p := b.pipeline
	p.Config, b.mistakes = config.Load(b.loader.Path, Vocabulary, lists, b.catalog)
	if p.Config == nil {
		return
	}
	b.hideSecrets()
	b.addInputs()
	p.disabledParents = findDisabledParents(p.Config)
	p.nameLinks(b.loader.Host.MaskLink)
	b.addStreams()
	b.addAnalyzers()
	b.addProcessors()
	b.addOutputs()
	// The digest takes time in a large pipeline, and only a fleet compares it.
	if p.Config.Fleet != nil && len(b.mistakes) == 0 {
		p.InputsDigest = p.digestInputs()
	}
}

// catalog tells the host where to find plugins, and returns the host as the configuration's catalog.
func (b *builder) catalog(where config.Plugins) config.Catalog {
	b.loader.Host.SetPluginConfig(where)
	return b.loader.Host
}

func (b *builder) hideSecrets() {
	c := b.pipeline.Config
	secrets := host.Secrets{Values: c.Secrets, FileTexts: c.FileTexts(), CommandWords: c.CommandWords()}
	b.pipeline.restoreLinkKeys = b.loader.Host.AddSecrets(secrets)
}

// addFailure records that the plugin for some settings could not be asked, unless err is nil.
func (b *builder) addFailure(settings *config.Settings, err error) {
	if err != nil {
		b.mistakes = append(b.mistakes, settings.MistakesAt("", fmt.Sprintf("the plugin could not be configured: %v", err))...)
	}
}

// addMistakes records what a plugin has found wrong with its settings, at the lines where they stand.
func (b *builder) addMistakes(settings *config.Settings, found []*wire.Mistake) {
	for _, m := range found {
		if m.File != "" {
			b.mistakes = append(b.mistakes, b.pipeline.Config.MistakeInFile(m.File, int(m.Line), m.Message))
		} else {
			b.mistakes = append(b.mistakes, settings.MistakesAt(m.Path, m.Message)...)
		}
	}
}
