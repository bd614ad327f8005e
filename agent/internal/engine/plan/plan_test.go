package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func device(name string) *pipeline.Device {
	return &pipeline.Device{Device: poll.Device{Source: &sdk.Source{Input: "env", Device: name}}}
}

// output returns an output with its own copy of the configuration, as each load makes.
func output(name string, plugin *host.Output) pipeline.Output {
	return pipeline.Output{Config: &config.Output{Name: name}, Plugin: plugin}
}

func emptyPipeline() *pipeline.Pipeline {
	return &pipeline.Pipeline{Config: &config.Config{Agent: config.Agent{Timezone: time.UTC}}}
}

func TestAChangedDeviceIsRemovedAndAdded(t *testing.T) {
	kept := device("kept")
	removed := device("removed")
	added := device("added")
	before := device("changed")
	after := device("changed")
	// A device whose address changes keeps its source, so the processors must not forget it.
	after.Source = before.Source
	running := emptyPipeline()
	running.Devices = []*pipeline.Device{kept, before, removed}
	next := emptyPipeline()
	next.Devices = []*pipeline.Device{added, after, kept}

	p := New(running, next, time.Now())

	if !slices.Equal(p.AddedDevices, []*pipeline.Device{added, after}) {
		t.Errorf("it adds %v", p.AddedDevices)
	}
	if !slices.Equal(p.RemovedDevices, []*pipeline.Device{before, removed}) {
		t.Errorf("it removes %v", p.RemovedDevices)
	}
	if !slices.Equal(p.RemovedSources, []*sdk.Source{removed.Source}) {
		t.Errorf("it forgets %v", p.RemovedSources)
	}
	if want := (Counts{Added: 1, Changed: 1, Removed: 1, Untouched: 1}); p.Summary.Devices != want {
		t.Errorf("it reports %v, want %v", p.Summary.Devices, want)
	}
	if !slices.Equal(running.Devices, []*pipeline.Device{kept, before, removed}) {
		t.Errorf("planning has changed the running devices to %v", running.Devices)
	}
}

func TestAnOutputRunsOnIfItsPluginIsTheSame(t *testing.T) {
	kept := &host.Output{}
	running := emptyPipeline()
	running.Outputs = []pipeline.Output{output("kept", kept), output("changed", &host.Output{}), output("removed", &host.Output{})}
	next := emptyPipeline()
	next.Outputs = []pipeline.Output{output("changed", &host.Output{}), output("kept", kept)}

	p := New(running, next, time.Now())

	if !slices.Equal(p.AddedOutputs, next.Outputs[:1]) || !slices.Equal(p.RemovedOutputs, running.Outputs[1:]) {
		t.Errorf("it adds %v and removes %v", p.AddedOutputs, p.RemovedOutputs)
	}
	if want := (Counts{Changed: 1, Removed: 1, Untouched: 1}); p.Summary.Outputs != want {
		t.Errorf("it reports %v, want %v", p.Summary.Outputs, want)
	}
}

func TestTheConcurrencyIsSetOnlyIfItChanges(t *testing.T) {
	running := emptyPipeline()
	running.Config.Agent.Concurrency = 20
	if p := New(running, running, time.Now()); p.Concurrency != nil {
		t.Errorf("with the same pipeline it is set to %d", *p.Concurrency)
	}
	// The limit 0 is a setting too, which has the agent adapt it.
	if p := New(running, emptyPipeline(), time.Now()); p.Concurrency == nil || *p.Concurrency != 0 {
		t.Errorf("with the limit removed it is %v", p.Concurrency)
	}
}

func TestOnlyNewWarningsAreLoggedAndAllAreReported(t *testing.T) {
	running := emptyPipeline()
	running.Warnings = []string{"gone", "still"}
	next := emptyPipeline()
	next.Warnings = []string{"still", "new"}

	p := New(running, next, time.Now())

	if !slices.Equal(p.NewWarnings, []string{"new"}) || !slices.Equal(p.Summary.Warnings, next.Warnings) {
		t.Errorf("it logs %q and reports %q", p.NewWarnings, p.Summary.Warnings)
	}
}
