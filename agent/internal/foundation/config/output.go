package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func (l *loader) output(p pluginTable) {
	c := l.checker(p.node, "output", fmt.Sprintf("output %q", p.typ))
	c.writes = true
	t := outputTable{Name: p.typ}
	c.decode(c.split(outputKeysFor(p.plugin), p.plugin), &t)
	// Some file systems take names that differ only in letter case for one folder.
	l.outputNames.claim(c, strings.ToLower(t.Name), outputNameProblem(t.Name))
	if p.plugin == nil {
		return
	}
	c.require(c.node, p.plugin.Settings, "")
	out := &Output{
		Type:      p.typ,
		Name:      t.Name,
		Inputs:    Select(t.Inputs...),
		BatchSize: t.BatchSize,
		TakesOver: t.TakesOver,
		Settings:  c.Settings,
	}
	out.Kinds = c.recordKinds(t.Kinds, p.plugin)
	c.selectEvents(out, t, p.plugin)
	if !l.config.partial {
		l.mistakes = append(l.mistakes, out.Inputs.unmatched(c.Settings, "inputs", append(l.config.inputNames(), l.config.streamNames()...))...)
	}
	l.sharedFiles(c, p)
	l.config.Outputs = append(l.config.Outputs, out)
}

// sharedFiles refuses a file that an earlier output of the type cannot do without either.
func (l *loader) sharedFiles(c checker, p pluginTable) {
	for _, s := range p.plugin.Settings {
		path, _ := c.values[s.Name].(string)
		for _, other := range l.config.Outputs {
			if s.Type == wire.Setting_PATH && s.Required && path != "-" && other.Type == p.typ && other.Settings.values[s.Name] == any(path) {
				c.refuseKey(s.Name, "output %q already writes to that file", other.Name)
			}
		}
	}
}

// outputKeysFor returns the core's keys, with the kinds that this output takes as choices.
func outputKeysFor(plugin *wire.Description) []*wire.Setting {
	return withChoices(outputKeys, "kinds", plugin.GetRecordKinds())
}

// withChoices limits what one key's list can hold.
func withChoices(keys []*wire.Setting, key string, choices []string) []*wire.Setting {
	keys = slices.Clone(keys)
	for i, s := range keys {
		if s.Name == key {
			keys[i] = &wire.Setting{Name: s.Name, Type: s.Type, List: true, Help: s.Help, Choices: choices}
		}
	}
	return keys
}

func (c checker) selectEvents(out *Output, t outputTable, plugin *wire.Description) {
	out.EventTypes = Select(t.EventTypes...)
	out.Alerts = Select(t.Alerts...)
	if len(t.EventTypes) == 0 {
		out.EventTypes = Select(plugin.EventTypes...)
	}
	for _, key := range []string{"event_types", "alerts"} {
		switch n := c.node.fields[key]; {
		case n == nil:
		case len(n.items) == 0:
			c.refuseKey(key, "is empty; leave it out for the usual ones")
		case !slices.Contains(out.Kinds, sdk.KindEvent) && slices.Contains(plugin.RecordKinds, string(sdk.KindEvent)):
			c.refuseKey(key, `selects among events, and "kinds" leaves those out`)
		case key == "alerts" && !out.EventTypes.Match("alert") && !out.EventTypes.Match("grouped_alert"):
			c.refuseKey(key, `selects among alerts, and "event_types" leaves those out`)
		}
	}
	// Any analyzer can add a type, so only a near miss is known to be a mistake.
	eventTypes := c.loader.vocabulary.eventTypes()
	for _, miss := range out.EventTypes.Misses("type of event", eventTypes) {
		if typed := out.EventTypes.patterns[miss.Index].text; len(t.EventTypes) > 0 && slices.Contains(eventTypes, strings.TrimSuffix(strings.ToLower(typed), "s")) {
			c.loader.mistakes = append(c.loader.mistakes, c.MistakesAt(fmt.Sprintf("event_types[%d]", miss.Index), miss.Message)...)
		}
	}
	c.loader.mistakes = append(c.loader.mistakes, out.Alerts.unmatched(c.Settings, "alerts", c.loader.alertNames())...)
}

func (c checker) recordKinds(asked []string, plugin *wire.Description) []sdk.Kind {
	taken := plugin.RecordKinds
	if n := c.node.fields["kinds"]; n != nil && len(n.items) == 0 {
		c.refuseKey("kinds", "the list is empty, so nothing would be sent; leave it out, or choose from %s", choices(taken))
	}
	var chosen, usual []sdk.Kind
	for _, kind := range taken {
		if slices.Contains(asked, kind) {
			chosen = append(chosen, sdk.Kind(kind))
		}
		if !slices.Contains(plugin.KindsOnRequest, kind) {
			usual = append(usual, sdk.Kind(kind))
		}
	}
	switch {
	case len(chosen) > 0:
		return chosen
	case len(usual) > 0:
		return usual
	}
	c.refuseKey("kinds", "the plugin declares no kind of record that it takes unasked")
	return []sdk.Kind{sdk.KindReading}
}

// checkTakeovers refuses a backlog that would have two owners.
func (l *loader) checkTakeovers() {
	for i, o := range l.config.Outputs {
		for j, other := range l.config.Outputs {
			switch {
			case o.TakesOver == "":
			case o.TakesOver == other.Name:
				checker{o.Settings, l}.refuseKey("takes_over", "output %q is still in the pipeline; remove it, or keep its name and change its settings", other.Name)
			case j < i && o.TakesOver == other.TakesOver:
				checker{o.Settings, l}.refuseKey("takes_over", "output %q already takes over that backlog; `rollcall replay` sends the past to a second one", other.Name)
			}
		}
	}
}
