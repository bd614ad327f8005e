package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

func (l *loader) loadProcessor(p pluginTable) {
	c := newChecker(l.doc, p.node, fmt.Sprintf("processor %q", p.typ))
	values := c.split(coreKeys(wire.KindProcessor, p.plugin.GetStream()), p.plugin)
	var t processorTable
	c.decode(values, &t)
	if p.plugin == nil {
		return
	}
	c.require(c.node, p.plugin.Settings, "")

	processor := &Processor{
		Type:     p.typ,
		Inputs:   Select(t.Inputs...),
		Devices:  Select(t.Devices...),
		Points:   Select(t.Points...),
		Settings: c.Settings,
	}
	if p.plugin.Stream {
		l.addAnalyzer(c, processor)
		return
	}
	l.config.Processors = append(l.config.Processors, processor)
}

// checkSelectors reports patterns that select nothing, since a typo there would silently leave values unchecked.
// Devices are selected among the selected inputs, and points among the selected devices. So the check stops at the
// first level at which a mistake has left the selection unknown.
func (c *Config) checkSelectors(p *Processor, layouts deviceLayouts) Mistakes {
	if c.incomplete {
		return nil
	}
	if len(c.Inputs) == 0 {
		return p.Settings.MistakesAt("", "it checks polled values, and the pipeline has only streams")
	}
	mistakes := p.Inputs.unmatched(p.Settings, "inputs", "input", c.inputNames())
	if len(mistakes) > 0 || p.Inputs.hasRefusedPattern() {
		return mistakes
	}

	inputs := slices.DeleteFunc(slices.Clone(c.Inputs), func(in *Input) bool { return !p.Inputs.Match(in.Name) })
	var devices []string
	for _, in := range inputs {
		if in.incomplete {
			return nil
		}
		devices = append(devices, in.deviceNames()...)
	}
	mistakes = p.Devices.unmatched(p.Settings, "devices", "device", devices)
	if len(mistakes) > 0 || p.Devices.hasRefusedPattern() {
		return mistakes
	}

	points, ok := layouts.pointNames(inputs, p.Devices)
	if !ok {
		return nil
	}
	return p.Points.unmatched(p.Settings, "points", "point", points)
}

// pointNames returns the sorted names of the selected devices' points. It reports false if some are not known.
func (dl deviceLayouts) pointNames(inputs []*Input, devices Selector) ([]string, bool) {
	selected := map[*layout]bool{}
	for _, in := range inputs {
		if in.hasUnknownPoints(devices) {
			return nil, false
		}
		for _, d := range in.Devices {
			if devices.Match(d.Name) {
				selected[dl[d]] = true
			}
		}
	}

	names := map[string]int{}
	for l := range selected {
		if l == nil || len(l.badNames) > 0 {
			return nil, false
		}
		maps.Copy(names, l.counts)
	}
	return sortedKeys(names), true
}
