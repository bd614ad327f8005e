package config

import (
	"fmt"
)

func (l *loader) loadStream(p pluginTable) {
	c := newNamedChecker(l.doc, p.node, "input", fmt.Sprintf("input %q", p.typ))
	values := c.split(streamKeys, p.plugin)
	t := streamTable{Name: p.typ}
	c.decode(values, &t)
	l.claimInputName(c, t.Name)
	c.require(c.node, p.plugin.Settings, "")

	stream := &Stream{Type: p.typ, Name: t.Name, Tags: mergeTags(c, nil, values), Settings: c.Settings}
	l.config.Streams = append(l.config.Streams, stream)
}

// addAnalyzer adds a processor of streams, which must select one.
func (l *loader) addAnalyzer(c checker, p *Processor) {
	l.config.Analyzers = append(l.config.Analyzers, p)
	if l.config.incomplete {
		return
	}
	if len(l.config.Streams) == 0 {
		c.report(c.node, "", "it is for streams, and the pipeline has only polled inputs")
		return
	}
	l.doc.add(p.Inputs.unmatched(p.Settings, "inputs", "input", l.config.streamNames()))
}
