package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

func (l *loader) processor(p pluginTable) {
	c := l.checker(p.node, "", fmt.Sprintf("processor %q", p.typ))
	var t processorTable
	c.decode(c.split(coreKeys(wire.KindProcessor, p.plugin.GetStream()), p.plugin), &t)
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
		l.analyzer(c, processor)
	} else {
		l.config.Processors = append(l.config.Processors, processor)
	}
}

// checkSelectors reports patterns that select nothing, since a typo there
// would leave values unchecked in silence. Each selector chooses among what the
// one before it left, so the check ends where that is in doubt.
func (c *Config) checkSelectors(p *Processor, layouts map[*Device]*layout) Mistakes {
	if c.partial {
		return nil
	}
	if len(c.Inputs) == 0 {
		return p.Settings.MistakesAt("", "it checks polled values, and the pipeline has only streams")
	}
	if found := p.Inputs.unmatched(p.Settings, "inputs", c.inputNames()); len(found) > 0 || p.Inputs.refused() {
		return found
	}
	var devices []string
	selected := map[*layout]bool{}
	for _, in := range c.Inputs {
		if !p.Inputs.Match(in.Name) {
			continue
		}
		if in.partial {
			return nil
		}
		for _, d := range in.Devices {
			devices = append(devices, d.Name)
			if p.Devices.Match(d.Name) {
				selected[layouts[d]] = true
			}
		}
		for _, d := range in.Disabled {
			devices = append(devices, d.Name)
		}
		if in.hidesPoints(p.Devices) {
			selected[nil] = true
		}
	}
	if found := p.Devices.unmatched(p.Settings, "devices", devices); len(found) > 0 || p.Devices.refused() {
		return found
	}
	points := map[string]int{}
	for l := range selected {
		if l == nil || len(l.faults) > 0 {
			return nil
		}
		maps.Copy(points, l.counts)
	}
	return p.Points.unmatched(p.Settings, "points", slices.Sorted(maps.Keys(points)))
}

func (c *Config) inputNames() []string {
	var list []string
	for _, in := range c.Inputs {
		list = append(list, in.Name)
	}
	return list
}
