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
func Reference(ds []*wire.Description, vocabulary Vocabulary) string {
	var b strings.Builder
	b.WriteString("# Reference\n\nEvery key of a pipeline, generated from the programs' own descriptions.\n")
	b.WriteString("[Configuration](configuration.md) explains files, variables, durations and device lists.\n")
	b.WriteString("\n## `[agent]`\n")
	keyTable(&b, agentKeys)
	b.WriteString("\n## `[backfill]`\n")
	keyTable(&b, backfillKeys)
	b.WriteString("\n## `[fleet]`\n")
	keyTable(&b, fleetKeys)
	b.WriteString("\n## `[calendar]`\n")
	keyTable(&b, calendarKeys)
	b.WriteString("\n## `[[shifts]]`\n")
	keyTable(&b, shiftKeys)
	b.WriteString("\n## `[[tariffs]]`\n")
	keyTable(&b, tariffKeys)
	b.WriteString("\n## `[[virtual_meters]]`\n")
	keyTable(&b, virtualMeterKeys)
	b.WriteString("\n## `[alerting]`\n")
	keyTable(&b, withChoices(alertingKeys, "off", vocabulary.builtInAlerts()))
	b.WriteString("\n## `[[alerts]]`\n")
	keyTable(&b, ruleKeys)

	ds = slices.SortedFunc(slices.Values(ds), func(a, b *wire.Description) int { return cmp.Compare(a.Name, b.Name) })
	for _, kind := range kinds {
		fmt.Fprintf(&b, "\n## %s%ss\n\n", strings.ToUpper(kind[:1]), kind[1:])
		fmt.Fprintf(&b, "The core takes these keys from every %s, so no plugin can declare them.\n", kind)
		if kind == wire.KindInput {
			b.WriteString("Each of a plugin's own keys can stand on the input or on one device.\n")
			b.WriteString("As an exception, a plugin that declares one of the [keys of meters](meters.md) keeps it for itself.\n")
		}
		keyTable(&b, coreKeys(kind, false))
		for _, d := range ds {
			if d.Kind == kind {
				pluginSection(&b, d)
			}
		}
	}
	return b.String()
}

func pluginSection(b *strings.Builder, d *wire.Description) {
	fmt.Fprintf(b, "\n### `[[%ss.%s]]`\n", d.Kind, d.Name)
	if d.Summary != "" {
		fmt.Fprintf(b, "\n%s\n", prose(d.Summary))
	}
	if d.Stream {
		fmt.Fprintf(b, "\nIt is for streams, and of the core's keys has only `%s`.\n", strings.Join(keysOf(coreKeys(d.Kind, true)), "` and `"))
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
	keyTable(b, d.Settings)
}

func keyTable(b *strings.Builder, list []*wire.Setting) {
	b.WriteString("\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n")
	keyRows(b, list, "")
}

func keyRows(b *strings.Builder, list []*wire.Setting, prefix string) {
	for _, s := range list {
		key := prefix + s.Name
		value := ""
		if s.Default != "" {
			value = "`" + strings.ReplaceAll(defaultValue(s), "|", `\|`) + "`"
		}
		fmt.Fprintf(b, "| `%s` | %s | %s | %s |\n", key, typeName(s), value, prose(Explain(s)))
		if s.List {
			key += "[]"
		}
		keyRows(b, s.Fields, key+".")
	}
}

func typeName(s *wire.Setting) string {
	if s.List {
		return "list of " + types[s.Type].name
	}
	return types[s.Type].name
}

// prose keeps plain text from being read as Markdown or breaking a row.
var prose = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "\n", " ").Replace
