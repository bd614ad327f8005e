package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Reference returns a Markdown page with a table of keys for [agent], for what
// the core takes from each kind of table, and for each of these plugins.
func Reference(plugins []*wire.Description, vocabulary Vocabulary) string {
	var b strings.Builder
	b.WriteString("# Reference\n\nEvery key of a pipeline, generated from the programs' own descriptions.\n")
	b.WriteString("[Configuration](configuration.md) explains files, variables, durations and device lists.\n")

	coreTables := []struct {
		header string
		keys   []*wire.Setting
	}{
		{"[agent]", agentKeys},
		{"[backfill]", backfillKeys},
		{"[fleet]", fleetKeys},
		{"[calendar]", calendarKeys},
		{"[[shifts]]", shiftKeys},
		{"[[tariffs]]", tariffKeys},
		{"[[virtual_meters]]", virtualMeterKeys},
		{"[alerting]", withChoices(alertingKeys, "off", vocabulary.builtInAlerts())},
		{"[[alerts]]", ruleKeys},
	}
	for _, table := range coreTables {
		fmt.Fprintf(&b, "\n## `%s`\n", table.header)
		writeKeyTable(&b, table.keys)
	}

	byName := func(a, b *wire.Description) int { return cmp.Compare(a.Name, b.Name) }
	plugins = slices.SortedFunc(slices.Values(plugins), byName)
	for _, kind := range kinds {
		writeKindSection(&b, kind, plugins)
	}
	return b.String()
}

func writeKindSection(b *strings.Builder, kind string, plugins []*wire.Description) {
	fmt.Fprintf(b, "\n## %s%ss\n\n", strings.ToUpper(kind[:1]), kind[1:])
	fmt.Fprintf(b, "The core takes these keys from every %s, so no plugin can declare them.\n", kind)
	if kind == wire.KindInput {
		b.WriteString("Each of a plugin's own keys can stand on the input or on one device.\n")
		b.WriteString("As an exception, a plugin that declares one of the [keys of meters](meters.md) keeps it for itself.\n")
	}
	writeKeyTable(b, coreKeys(kind, false))
	for _, d := range plugins {
		if d.Kind == kind {
			writePluginSection(b, d)
		}
	}
}

func writePluginSection(b *strings.Builder, d *wire.Description) {
	fmt.Fprintf(b, "\n### `[[%ss.%s]]`\n", d.Kind, d.Name)
	if d.Summary != "" {
		fmt.Fprintf(b, "\n%s\n", escapeMarkdown(d.Summary))
	}
	if d.Stream {
		keys := keysOf(coreKeys(d.Kind, true))
		fmt.Fprintf(b, "\nIt is for streams, and of the core's keys has only `%s`.\n", strings.Join(keys, "` and `"))
	}
	if len(d.RecordKinds) > 0 {
		fmt.Fprintf(b, "\nKinds of record: `%s`.\n", strings.Join(d.RecordKinds, "`, `"))
	}
	if len(d.KindsOnRequest) > 0 {
		fmt.Fprintf(b, "Only when `kinds` names it: `%s`.\n", strings.Join(d.KindsOnRequest, "`, `"))
	}
	if len(d.EventTypes) > 0 {
		fmt.Fprintf(b, "Unless `event_types` names others, only events of type `%s`.\n", strings.Join(d.EventTypes, "`, `"))
	}
	if len(d.Settings) == 0 {
		b.WriteString("\nIt has no keys of its own.\n")
		return
	}
	writeKeyTable(b, d.Settings)
}

func writeKeyTable(b *strings.Builder, list []*wire.Setting) {
	b.WriteString("\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n")
	writeKeyRows(b, list, "")
}

func writeKeyRows(b *strings.Builder, list []*wire.Setting, prefix string) {
	for _, s := range list {
		key := prefix + s.Name
		value := ""
		if s.Default != "" {
			value = "`" + strings.ReplaceAll(defaultValue(s), "|", `\|`) + "`"
		}
		fmt.Fprintf(b, "| `%s` | %s | %s | %s |\n", key, typeName(s), value, escapeMarkdown(Explain(s)))
		if s.List {
			key += "[]"
		}
		writeKeyRows(b, s.Fields, key+".")
	}
}

func typeName(s *wire.Setting) string {
	if s.List {
		return "list of " + typeNames[s.Type].inReference
	}
	return typeNames[s.Type].inReference
}

// escapeMarkdown keeps plain text from being read as Markdown or breaking a row.
var escapeMarkdown = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "\n", " ").Replace
