// Package plan works out what a reload must do. It is pure: it compares two
// loaded pipelines, and neither changes them nor talks to a plugin or the store.
// The engine applies the result, in reload.go.
package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Plan is the difference between the running pipeline and the next one.
// A device or an output that has changed is both removed and added.
type Plan struct {
	AddedDevices   []*pipeline.Device
	RemovedDevices []*pipeline.Device
	// RemovedSources are those that the processors can forget.
	RemovedSources []*sdk.Source

	AddedOutputs   []pipeline.Output
	RemovedOutputs []pipeline.Output

	// Concurrency is the new limit on polls, or nil if it stays.
	Concurrency *int

	// NewWarnings are the warnings that the running pipeline has not given.
	NewWarnings []string
	Summary     Summary
}

// Summary is what the user is told of a reload.
type Summary struct {
	Warnings []string `json:"warnings,omitempty"`
	Devices  Counts   `json:"devices"`
	Streams  Counts   `json:"streams"`
	Outputs  Counts   `json:"outputs"`
}

// Counts says what happens to the parts of one kind.
type Counts struct {
	Added     int `json:"added"`
	Changed   int `json:"changed"`
	Removed   int `json:"removed"`
	Untouched int `json:"untouched"`
}

func (c Counts) String() string {
	return fmt.Sprintf("%d added, %d changed, %d removed, %d untouched", c.Added, c.Changed, c.Removed, c.Untouched)
}

// New returns the plan for changing over at a time.
func New(running, next *pipeline.Pipeline, now time.Time) Plan {
	billWarnings := changesToPastBills(running, next, now)
	p := Plan{
		AddedDevices:   without(next.Devices, running.Devices),
		RemovedDevices: without(running.Devices, next.Devices),
		RemovedSources: without(running.Sources(), next.Sources()),
		AddedOutputs:   outputsWithout(next.Outputs, running.Outputs),
		RemovedOutputs: outputsWithout(running.Outputs, next.Outputs),
		NewWarnings:    slices.Concat(without(next.Warnings, running.Warnings), billWarnings),
		Summary: Summary{
			Warnings: slices.Concat(next.Warnings, billWarnings),
			Devices:  count(running.DevicesByKey(), next.DevicesByKey()),
			Streams:  count(streamsByName(running), streamsByName(next)),
			Outputs:  count(outputsByName(running), outputsByName(next)),
		},
	}
	if limit := next.Config.Agent.Concurrency; limit != running.Config.Agent.Concurrency {
		p.Concurrency = &limit
	}
	return p
}

// changesToPastBills warns of the prices and virtual meters that would change for time that has passed.
func changesToPastBills(running, next *pipeline.Pipeline, now time.Time) []string {
	zone := next.Config.Agent.Timezone
	sources := running.Sources()
	warnings := next.Config.Billing.RedefinitionWarnings(running.Config.Billing, sources, tariff.DateOf(now.In(zone)))
	if warning := next.Config.Billing.RepricingWarning(running.Config.Billing, sources, zone, now); warning != "" {
		warnings = append(warnings, warning)
	}
	return warnings
}

// without returns the items that are not among the others.
func without[T comparable](items, others []T) []T {
	excluded := make(map[T]bool, len(others))
	for _, item := range others {
		excluded[item] = true
	}
	var rest []T
	for _, item := range items {
		if !excluded[item] {
			rest = append(rest, item)
		}
	}
	return rest
}

// outputsWithout compares outputs by their plugins, since each pipeline has its own copy of the configuration.
func outputsWithout(outputs, others []pipeline.Output) []pipeline.Output {
	var rest []pipeline.Output
	for _, o := range outputs {
		if !slices.ContainsFunc(others, func(other pipeline.Output) bool { return other.Plugin == o.Plugin }) {
			rest = append(rest, o)
		}
	}
	return rest
}

// count compares the parts of one kind, by name.
func count[Name comparable, Part any](running, next map[Name]*Part) Counts {
	var c Counts
	for name, part := range next {
		switch running[name] {
		case part:
			c.Untouched++
		case nil:
			c.Added++
		default:
			c.Changed++
		}
	}
	c.Removed = len(running) - c.Untouched - c.Changed
	return c
}

func streamsByName(p *pipeline.Pipeline) map[string]*stream.Input {
	byName := map[string]*stream.Input{}
	for _, s := range p.Streams {
		byName[s.Name] = s.Input
	}
	return byName
}

func outputsByName(p *pipeline.Pipeline) map[string]*host.Output {
	byName := map[string]*host.Output{}
	for _, o := range p.Outputs {
		byName[o.Config.Name] = o.Plugin
	}
	return byName
}
