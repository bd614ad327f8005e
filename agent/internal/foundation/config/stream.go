package config

import "fmt"

func (l *loader) stream(p pluginTable) {
	c := l.checker(p.node, "input", fmt.Sprintf("input %q", p.typ))
	values := c.split(streamKeys, p.plugin)
	t := streamTable{Name: p.typ}
	c.decode(values, &t)
	l.nameInput(c, t.Name)
	c.require(c.node, p.plugin.Settings, "")
	l.config.Streams = append(l.config.Streams, &Stream{
		Type:     p.typ,
		Name:     t.Name,
		Tags:     c.mergeTags(nil, values),
		Settings: c.Settings,
	})
}

// analyzer adds a processor of streams, which must select one.
func (l *loader) analyzer(c checker, p *Processor) {
	l.config.Analyzers = append(l.config.Analyzers, p)
	switch {
	case l.config.partial:
	case len(l.config.Streams) == 0:
		c.report(c.node, "", "it is for streams, and the pipeline has only polled inputs")
	default:
		l.mistakes = append(l.mistakes, p.Inputs.unmatched(p.Settings, "inputs", l.config.streamNames())...)
	}
}

func (c *Config) streamNames() []string {
	var list []string
	for _, s := range c.Streams {
		list = append(list, s.Name)
	}
	return list
}
