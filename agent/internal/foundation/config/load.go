package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// Load reads the pipeline in one TOML file or a folder of them. It calls
// catalog once, with what the pipeline says of plugins.
//
// With mistakes, it still returns all that it could build, so that the plugins
// can add theirs: every table whose plugin is installed, with defaults in place
// of refused values. The Config is nil only if no file could be parsed.
func Load(path string, vocabulary Vocabulary, catalog func(Plugins) Catalog) (*Config, Mistakes) {
	l := open(path)
	l.vocabulary = vocabulary
	if len(l.roots) == 0 {
		return nil, l.mistakes.Sorted()
	}
	l.config.Agent = l.agent()
	l.config.Fleet = l.fleet()
	l.inputs(catalog)
	if len(l.config.Inputs)+len(l.config.Streams) == 0 && !l.config.partial {
		l.add(place{file: path}, "the pipeline has no input; add an [[inputs.<type>]] table%s", l.installed(wire.KindInput))
		l.config.partial = true
	}
	for _, t := range l.pluginTables(wire.KindProcessor) {
		l.processor(t)
	}
	l.config.Alerting = l.alerting()
	for _, t := range l.pluginTables(wire.KindOutput) {
		l.output(t)
	}
	l.checkTakeovers()
	l.config.Billing = l.billing()
	return l.config, l.found()
}

// LoadInputs reads only the [agent] table, without Access, and the inputs. There may be none.
func LoadInputs(path string, catalog func(Plugins) Catalog) (*Config, Mistakes) {
	l := open(path)
	l.withoutAccess = true
	l.config.Agent = l.agent()
	l.inputs(catalog)
	return l.config, l.found()
}

func (l *loader) inputs(catalog func(Plugins) Catalog) {
	l.catalog = catalog(l.config.Agent.Plugins)
	l.checkPins()
	for _, t := range l.pluginTables(wire.KindInput) {
		if t.plugin.GetStream() {
			l.stream(t)
		} else {
			l.input(t)
		}
	}
	l.linkParents()
}

// LoadAgent reads only the [agent] table, for commands that need no plugin.
// It leaves out Access, whose secrets they need not have.
func LoadAgent(path string) (Agent, Mistakes) {
	l := open(path)
	l.withoutAccess = true
	agent := l.agent()
	return agent, l.found()
}

// found returns the mistakes once all settings are read, and so all that they must not show is known.
func (l *loader) found() Mistakes {
	mistakes := l.mistakes.Sorted()
	for i, m := range mistakes {
		mistakes[i].Message = l.fileTexts.redact(m.Message)
	}
	return mistakes
}

type loader struct {
	folder     folder
	roots      []*node // one for each file that could be parsed
	catalog    Catalog
	vocabulary Vocabulary
	config     *Config
	mistakes   Mistakes

	inputNames, outputNames names
	checksums               map[string]string // by path
	fileTexts               *fileTexts
	agentTable              checker
	withoutAccess           bool
}

func open(path string) *loader {
	l := &loader{
		config:      &Config{},
		fileTexts:   &fileTexts{},
		inputNames:  names{},
		outputNames: names{},
		checksums:   map[string]string{},
	}
	files, folder, err := listFiles(path)
	if err != nil {
		l.mistakes = unreadable(path, err)
		return l
	}
	l.folder = folder
	l.config.folder = folder
	for _, file := range files {
		root, mistakes := readTOML(file)
		l.mistakes = append(l.mistakes, mistakes...)
		if root != nil {
			l.checkSections(root)
			l.roots = append(l.roots, root)
		}
	}
	l.config.partial = len(l.mistakes) > 0
	return l
}

func (l *loader) add(p place, format string, args ...any) {
	l.mistakes = append(l.mistakes, p.mistake(fmt.Sprintf(format, args...)))
}

var sections = []string{"agent", "inputs", "processors", "outputs", "backfill", "fleet", "calendar", "shifts", "tariffs", "virtual_meters", "alerting", "alerts"}

func (l *loader) checkSections(root *node) {
	const layout = "; a pipeline has [agent], [backfill], [fleet], [alerting], [[alerts]], [calendar], [[shifts]], [[tariffs]], [[virtual_meters]], [[inputs.<type>]], [[processors.<type>]] and [[outputs.<type>]]"
	for key, n := range root.fields {
		switch {
		case slices.Contains(sections, key):
		case lookup(agentKeys, key) != nil:
			l.add(n.place, "%q belongs under [agent]", key)
		case n.scalar != nil:
			l.add(n.place, "%q stands above the first table%s", key, layout)
		default:
			l.add(n.place, "unknown table %q%s", key, cmp.Or(suggest.Hint(key, sections), layout))
		}
	}
}

// tableList returns the tables of a list such as [[tariffs]], over all files.
func (l *loader) tableList(name, noun string) (tables []*node) {
	for _, root := range l.roots {
		switch section := root.fields[name]; {
		case section == nil:
		case !section.isList() || slices.ContainsFunc(section.items, func(n *node) bool { return !n.isTable() }):
			l.add(section.place, "write [[%s]], with double brackets, above each %s's keys", name, noun)
		default:
			tables = append(tables, section.items...)
		}
	}
	return tables
}

// pluginTable is one [[<kind>s.<type>]] table.
type pluginTable struct {
	node   *node
	typ    string
	plugin *wire.Description // nil if it cannot be used, which has been reported
}

// pluginTables lists the tables of one kind in the order of the files, across types.
func (l *loader) pluginTables(kind string) []pluginTable {
	var all []pluginTable
	before := len(l.mistakes)
	for _, root := range l.roots {
		section := root.fields[kind+"s"]
		if section == nil {
			continue
		}
		if !section.isTable() {
			l.add(section.place, "each %s needs its type, as in [[%ss.<type>]]%s", kind, kind, l.installed(kind))
		}
		var tables []pluginTable
		for _, typ := range section.keys() {
			tables = append(tables, l.tablesOfType(kind, typ, section.fields[typ])...)
		}
		slices.SortFunc(tables, func(a, b pluginTable) int { return cmp.Compare(a.node.offset, b.node.offset) })
		all = append(all, tables...)
	}
	if kind == wire.KindInput && len(l.mistakes) > before {
		l.config.partial = true
	}
	return all
}

func (l *loader) tablesOfType(kind, typ string, n *node) []pluginTable {
	items := n.items
	switch {
	case n.isTable():
		l.add(n.place, "write [[%ss.%s]], with double brackets, since a pipeline can have several", kind, typ)
		items = []*node{n}
	case !n.isList() || slices.ContainsFunc(items, func(item *node) bool { return !item.isTable() }):
		l.add(n.place, "%q must stand in a table that names the %s's type, as in [[%ss.<type>]]", typ, kind, kind)
		return nil
	}
	plugin, err := l.describe(kind, typ)
	if err != nil {
		l.add(n.place, "%v", err)
	}
	var tables []pluginTable
	for _, item := range items {
		tables = append(tables, pluginTable{item, typ, plugin})
	}
	return tables
}

func (l *loader) describe(kind, typ string) (*wire.Description, error) {
	if names := l.catalog.Names(kind); !slices.Contains(names, typ) {
		for _, other := range kinds {
			if slices.Contains(l.catalog.Names(other), typ) {
				return nil, fmt.Errorf("there is no %s %q; did you mean [[%ss.%s]]?", kind, typ, other, typ)
			}
		}
		where := fmt.Sprintf("; no program rollcall-%s-%s is in plugin_dirs or beside the agent%s", kind, typ, l.installed(kind))
		return nil, fmt.Errorf("there is no %s %q%s", kind, typ, cmp.Or(suggest.Hint(typ, names), where))
	}
	plugin, err := l.catalog.Describe(kind, typ)
	if err != nil {
		return nil, fmt.Errorf("the %s %q cannot be used: %w", kind, typ, err)
	}
	for _, s := range plugin.Settings {
		if lookup(coreKeys(kind, plugin.Stream), s.Name) != nil && s.Name != sharedKey && lookup(meterKeys, s.Name) == nil {
			return nil, fmt.Errorf("the %s %q cannot be used: it declares the setting %q, which the core takes for itself; its author must rename it", kind, typ, s.Name)
		}
	}
	return plugin, nil
}

func (l *loader) installed(kind string) string {
	names := l.catalog.Names(kind)
	if len(names) == 0 {
		return ""
	}
	return " (installed: " + strings.Join(names, ", ") + ")"
}
