// Package preview says what a loaded pipeline would do if it ran: which requests it would
// send, and how it would scale, check and deliver the values. It is the answer to
// `rollcall check`, and needs no agent and no store. Start at [New].
package preview

import (
	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Report is what `rollcall check --json` prints.
type Report struct {
	Valid      bool            `json:"valid"`
	Mistakes   config.Mistakes `json:"mistakes,omitempty"`
	Warnings   []string        `json:"warnings,omitempty"`
	Inputs     []Input         `json:"inputs,omitempty"`
	Streams    []Stream        `json:"streams,omitempty"`
	Processors []Processor     `json:"processors,omitempty"`
	Alerts     []Alert         `json:"alerts,omitempty"`
	Outputs    []Output        `json:"outputs,omitempty"`
}

// Stream is a stream input, with the processors that analyze it.
type Stream struct {
	Name       string   `json:"name"`
	Type       string   `json:"type"`
	Plan       []string `json:"plan"`
	Processors []string `json:"processors"`
}

// Processor counts what a processor of polled values checks.
type Processor struct {
	Type    string `json:"type"`
	Devices int    `json:"devices"`
	Points  int    `json:"points"`
}

// Alert counts the devices that a rule watches.
type Alert struct {
	Name    string `json:"name"`
	Rule    string `json:"rule"`
	Devices int    `json:"devices"`
}

// Output says which records an output takes.
type Output struct {
	Name  string     `json:"name"`
	Type  string     `json:"type"`
	Kinds []sdk.Kind `json:"kinds"`
	// EventTypes is empty if the output takes events of all types.
	EventTypes []string `json:"event_types,omitempty"`
}

// New describes a valid pipeline.
func New(p *pipeline.Pipeline) Report {
	return Report{
		Valid:      true,
		Warnings:   p.Warnings,
		Inputs:     inputs(p),
		Streams:    streams(p),
		Processors: processors(p),
		Alerts:     alerts(p),
		Outputs:    outputs(p),
	}
}

func streams(p *pipeline.Pipeline) []Stream {
	var list []Stream
	for _, input := range p.Streams {
		analyzers := []string{} // JSON has an empty list, and not null.
		for _, analyzer := range input.Analyzers {
			analyzers = append(analyzers, analyzer.Name)
		}
		list = append(list, Stream{Name: input.Name, Type: input.Type, Plan: input.Plan, Processors: analyzers})
	}
	return list
}

func processors(p *pipeline.Pipeline) []Processor {
	var list []Processor
	for _, step := range p.Steps {
		processor := Processor{Type: step.Name}
		for _, device := range p.Devices {
			points := len(step.Selects(device.Source))
			if points > 0 {
				processor.Devices++
				processor.Points += points
			}
		}
		list = append(list, processor)
	}
	return list
}

func alerts(p *pipeline.Pipeline) []Alert {
	var list []Alert
	for _, rule := range p.Config.Alerting.Rules {
		watched := 0
		for _, device := range p.Devices {
			if len(rule.Selects(device.Source)) > 0 {
				watched++
			}
		}
		list = append(list, Alert{Name: rule.Name, Rule: rule.Kind, Devices: watched})
	}
	return list
}

func outputs(p *pipeline.Pipeline) []Output {
	var list []Output
	for _, output := range p.Config.Outputs {
		list = append(list, Output{
			Name:       output.Name,
			Type:       output.Type,
			Kinds:      output.Kinds,
			EventTypes: output.EventTypes.Patterns(),
		})
	}
	return list
}
