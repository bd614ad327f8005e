package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
)

func (l *loader) loadOutput(p pluginTable) {
	c := newNamedChecker(l.doc, p.node, "output", fmt.Sprintf("output %q", p.typ))
	c.isOutput = true
	values := c.split(outputKeysFor(p.plugin), p.plugin)
	t := outputTable{Name: p.typ}
	c.decode(values, &t)
	// Some file systems take names that differ only in letter case for one folder.
	l.outputNames.claim(c, strings.ToLower(t.Name), naming.CheckOutput(t.Name))
	if p.plugin == nil {
		return
	}
	c.require(c.node, p.plugin.Settings, "")

	output := &Output{
		Type:       p.typ,
		Name:       t.Name,
		Inputs:     Select(t.Inputs...),
		Kinds:      t.recordKinds(c, p.plugin),
		EventTypes: Select(t.EventTypes...),
		Alerts:     Select(t.Alerts...),
		BatchSize:  t.BatchSize,
		TakesOver:  t.TakesOver,
		Settings:   c.Settings,
	}
	if len(t.EventTypes) == 0 {
		output.EventTypes = Select(p.plugin.EventTypes...)
	}

	output.checkEventKey(c, "event_types", p.plugin)
	output.checkEventKey(c, "alerts", p.plugin)
	t.checkEventTypes(c, l.vocabulary.eventTypes())
	l.doc.add(output.Alerts.unmatched(c.Settings, "alerts", "alert", l.alertNames()))
	if !l.config.incomplete {
		inputs := slices.Concat(l.config.inputNames(), l.config.streamNames())
		l.doc.add(output.Inputs.unmatched(c.Settings, "inputs", "input", inputs))
	}
	l.checkSharedFiles(c, p)
	l.config.Outputs = append(l.config.Outputs, output)
}

// outputKeysFor returns the core's keys, with the kinds that this output takes as choices.
func outputKeysFor(plugin *wire.Description) []*wire.Setting {
	return withChoices(outputKeys, "kinds", plugin.GetRecordKinds())
}

// recordKinds returns the kinds that the table names, or else those that the plugin takes unasked.
func (t outputTable) recordKinds(c checker, plugin *wire.Description) []sdk.Kind {
	if n := c.node.fields["kinds"]; n != nil && len(n.items) == 0 {
		c.refuseKey("kinds", "the list is empty, so nothing would be sent; leave it out, or choose from %s",
			formatChoices(plugin.RecordKinds))
	}

	var chosen, defaults []sdk.Kind
	for _, kind := range plugin.RecordKinds {
		if slices.Contains(t.Kinds, kind) {
			chosen = append(chosen, sdk.Kind(kind))
		}
		if !slices.Contains(plugin.KindsOnRequest, kind) {
			defaults = append(defaults, sdk.Kind(kind))
		}
	}
	if len(chosen) > 0 {
		return chosen
	}
	if len(defaults) > 0 {
		return defaults
	}
	c.refuseKey("kinds", "the plugin declares no kind of record that it takes unasked")
	return []sdk.Kind{sdk.KindReading}
}

// checkEventKey refuses event_types or alerts if it has nothing to select among.
func (o *Output) checkEventKey(c checker, key string, plugin *wire.Description) {
	n := c.node.fields[key]
	if n == nil {
		return
	}
	takesEvents := slices.Contains(plugin.RecordKinds, string(sdk.KindEvent))
	getsAlerts := o.EventTypes.Match("alert") || o.EventTypes.Match("grouped_alert")
	switch {
	case len(n.items) == 0:
		c.refuseKey(key, "is empty; leave it out for the usual ones")
	case takesEvents && !slices.Contains(o.Kinds, sdk.KindEvent):
		c.refuseKey(key, `selects among events, and "kinds" leaves those out`)
	case key == "alerts" && !getsAlerts:
		c.refuseKey(key, `selects among alerts, and "event_types" leaves those out`)
	}
}

// checkEventTypes reports a known type that is written in the plural or in another letter case.
// Any analyzer can add a type, so only such a near miss is known to be a mistake.
func (t outputTable) checkEventTypes(c checker, known []string) {
	for _, miss := range Select(t.EventTypes...).Misses("type of event", known) {
		singular := strings.TrimSuffix(strings.ToLower(t.EventTypes[miss.Index]), "s")
		if slices.Contains(known, singular) {
			c.doc.add(c.MistakesAt(itemPath("event_types", miss.Index), miss.Message))
		}
	}
}

// checkSharedFiles refuses a file to which an earlier output of the same type writes.
func (l *loader) checkSharedFiles(c checker, p pluginTable) {
	for _, s := range p.plugin.Settings {
		path, ok := c.values[s.Name].(string)
		if !ok || s.Type != wire.Setting_PATH || !s.Required || path == stdioPath {
			continue
		}
		for _, other := range l.config.Outputs {
			if other.Type == p.typ && other.Settings.values[s.Name] == path {
				c.refuseKey(s.Name, "output %q already writes to that file", other.Name)
			}
		}
	}
}

// checkTakeovers refuses a backlog that would have two owners.
func (l *loader) checkTakeovers() {
	for i, output := range l.config.Outputs {
		if output.TakesOver == "" {
			continue
		}
		c := checker{Settings: output.Settings, doc: l.doc}
		for j, other := range l.config.Outputs {
			switch {
			case output.TakesOver == other.Name:
				c.refuseKey("takes_over", "output %q is still in the pipeline; remove it, or keep its name and change its settings", other.Name)
			case j < i && output.TakesOver == other.TakesOver:
				c.refuseKey("takes_over", "output %q already takes over that backlog; `rollcall replay` sends the past to a second one", other.Name)
			}
		}
	}
}
