package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// checker compares one table with a description of its keys, fills in the
// table's Settings, and adds the mistakes that it finds to the document.
//
// A value is refused at most once, so that one error in the file gives one message.
type checker struct {
	*Settings
	doc *document
}

// newChecker returns a checker whose mistakes call the table by this subject.
func newChecker(doc *document, table *node, subject string) checker {
	return checker{Settings: &Settings{subject: subject, node: table, fileTexts: doc.fileTexts}, doc: doc}
}

// newNamedChecker calls the table by the noun and its name, as in `input "env"`.
// If the table has no usable name, the subject is the fallback.
func newNamedChecker(doc *document, table *node, noun, fallback string) checker {
	field := table.fields["name"]
	if field == nil {
		return newChecker(doc, table, fallback)
	}
	text, _ := field.scalar.(string)
	name, err := doc.folder.expand(text)
	if err != nil || name == "" || len(name) > naming.MaxBytes {
		return newChecker(doc, table, fallback)
	}
	return newChecker(doc, table, fmt.Sprintf("%s %q", noun, name))
}

// report adds a mistake that leaves the value in use.
func (c checker) report(n *node, path, message string) {
	c.doc.mistakes = append(c.doc.mistakes, c.mistake(n, path, message))
}

// refuse adds a mistake, after which nothing more is said about the value.
func (c checker) refuse(n *node, path, message string) {
	c.report(n, path, message)
	n.refused = true
}

// refuseKey refuses one of the table's own keys, given or not, unless it has been already.
func (c checker) refuseKey(key, format string, args ...any) {
	if c.node.isRefused(key) {
		return
	}
	message := fmt.Sprintf(format, args...)
	if n := c.node.fields[key]; n != nil {
		c.refuse(n, key, message)
		return
	}
	c.report(c.node, "", message)
	c.node.markReportedMissing(key)
}

// refuseItem refuses one item of a list, unless it has been already.
func (c checker) refuseItem(key string, index int, err error) {
	if item := c.node.fields[key].items[index]; !item.refused {
		c.refuse(item, itemPath(key, index), err.Error())
	}
}

// read checks a table that has only these keys, and decodes it into one of the core's own structs.
func (c checker) read(keys []*wire.Setting, target any) {
	values := c.split(keys, &wire.Description{})
	c.require(c.node, keys, "")
	c.decode(values, target)
}

// split checks the table. It keeps the plugin's settings in c, and returns the values of the core's keys. If plugin is
// nil, it ignores the keys that are not the core's.
func (c checker) split(core []*wire.Setting, plugin *wire.Description) map[string]any {
	pluginKeys := plugin.GetSettings()
	ignoreUnknown := plugin == nil
	c.values = c.checkFields(c.node, slices.Concat(core, pluginKeys), "", ignoreUnknown)
	c.hasRefusedKey = slices.ContainsFunc(pluginKeys, func(s *wire.Setting) bool { return c.node.isRefused(s.Name) })
	if c.input == nil { // A device inherits the default paths of its input.
		c.addDefaultPaths(pluginKeys)
	}

	coreValues := map[string]any{}
	for _, s := range core {
		value, ok := c.values[s.Name]
		if !ok {
			continue
		}
		coreValues[s.Name] = value
		if lookup(pluginKeys, s.Name) == nil {
			delete(c.values, s.Name)
		}
	}
	return coreValues
}

// addDefaultPaths applies the defaults that a plugin cannot. A default path is
// relative to the pipeline as any other is, and only the core knows where that lies.
func (c checker) addDefaultPaths(pluginKeys []*wire.Setting) {
	for _, s := range pluginKeys {
		if s.Type == wire.Setting_PATH && s.Default != "" && s.Default != stdioPath && c.values[s.Name] == nil {
			c.values[s.Name] = c.doc.folder.resolve(s.Default)
		}
	}
}

// decode fills one of the core's own structs, defaults included.
func (c checker) decode(values map[string]any, target any) {
	object, _ := json.Marshal(values) // It holds only finite scalars, in maps and slices.
	err := settings.Decode(object, target)
	for _, m := range settings.Mistakes(err) {
		c.refuseKey(m.Path, "%v", m.Err)
	}
}

// require reports the required settings that a table lacks.
func (c checker) require(table *node, keys []*wire.Setting, path string) {
	for _, s := range keys {
		if s.Required && !table.mentions(s.Name) {
			c.report(table, path, missingMessage(s))
			table.markReportedMissing(s.Name)
		}
	}
}

func missingMessage(s *wire.Setting) string {
	if s.Help == "" {
		return fmt.Sprintf("%q is missing", s.Name)
	}
	return fmt.Sprintf("%q is missing (%s)", s.Name, s.Help)
}

// checkFields returns the values of a table that are not refused, as they cross the wire.
func (c checker) checkFields(table *node, allowed []*wire.Setting, path string, ignoreUnknown bool) map[string]any {
	values := make(map[string]any, len(table.fields))
	for _, key := range table.keys() {
		n := table.fields[key]
		s := lookup(allowed, key)
		if n.refused || s == devicesKey { // Each device is checked as a table of its own.
			continue
		}
		if s == nil {
			if !ignoreUnknown {
				c.refuseUnknown(table, key, allowed, path)
			}
			continue
		}
		if value := c.checkSetting(n, s, keyPath(path, key)); value != nil {
			values[key] = value
		}
	}
	return values
}

func (c checker) refuseUnknown(table *node, key string, allowed []*wire.Setting, path string) {
	n := table.fields[key]
	isOnDevice := c.input != nil && path == ""
	if isOnDevice && lookup(inputKeys, key) != nil {
		c.refuse(n, path, fmt.Sprintf("%q is for a whole input and cannot stand on a device", key))
		return
	}

	keys := keysOf(allowed)
	nearest := suggest.Nearest(key, keys)
	if nearest == "" {
		c.refuse(n, path, fmt.Sprintf("unknown key %q; the keys here are %s", key, strings.Join(keys, ", ")))
		return
	}
	c.refuse(n, path, fmt.Sprintf("unknown key %q; did you mean %q?", key, nearest))
	table.markReportedMissing(nearest)
}

// checkSetting returns the value as it crosses the wire, or nil if it is refused.
func (c checker) checkSetting(n *node, s *wire.Setting, path string) any {
	if !s.List {
		return c.checkItem(n, s, path)
	}
	if !c.requireList(n, path) {
		return nil
	}
	items := make([]any, len(n.items))
	for i, item := range n.items {
		items[i] = c.checkItem(item, s, itemPath(path, i))
	}
	return items
}

// checkItem is checkSetting for one value, which may be an item of a list.
func (c checker) checkItem(n *node, s *wire.Setting, path string) any {
	if s.Type != wire.Setting_TABLE && s.Type != wire.Setting_MAP {
		return c.checkScalar(n, s, path)
	}
	if !c.requireTable(n, path) {
		return nil
	}
	if s.Type == wire.Setting_MAP {
		return c.checkMap(n, s, path)
	}
	values := c.checkFields(n, s.Fields, path, false)
	c.require(n, s.Fields, path)
	return values
}

func (c checker) checkMap(n *node, s *wire.Setting, path string) map[string]any {
	values := make(map[string]any, len(n.fields))
	entry := &wire.Setting{Type: wire.Setting_TEXT, Secret: s.Secret}
	for key, field := range n.fields {
		// The number 1.10 would become the text "1.1".
		if _, isDecimal := field.scalar.(float64); isDecimal {
			c.refuse(field, keyPath(path, key), "must be a string, in quotes, not "+field.kind())
			continue
		}
		if value := c.checkScalar(field, entry, keyPath(path, key)); value != nil {
			values[key] = value
		}
	}
	return values
}

// requireList refuses a value that is no list, and reports whether it is one.
func (c checker) requireList(n *node, path string) bool {
	switch {
	case n.isTable():
		c.refuse(n, path, "must be a list, not one table; write [{ ... }], or give its header double brackets")
	case !n.isList():
		c.refuse(n, path, "must be a list, in [ ], not "+n.kind())
	}
	return n.isList()
}

// requireTable refuses a value that is no table, and reports whether it is one.
func (c checker) requireTable(n *node, path string) bool {
	if !n.isTable() {
		c.refuse(n, path, "must be a table, in { }, not "+n.kind())
	}
	return n.isTable()
}

func keyPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func itemPath(path string, index int) string {
	return fmt.Sprintf("%s[%d]", path, index)
}
