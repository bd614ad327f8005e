package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// checker compares one table with a description, and fills in its Settings.
type checker struct {
	*Settings
	loader *loader
}

// checker calls the table by its name if it has a usable one, and otherwise as given.
func (l *loader) checker(n *node, noun, otherwise string) checker {
	subject := otherwise
	if field := n.fields["name"]; field != nil && noun != "" {
		text, _ := field.scalar.(string)
		if name, err := l.folder.expand(text); err == nil && name != "" && len(name) <= maxName {
			subject = fmt.Sprintf("%s %q", noun, name)
		}
	}
	return checker{&Settings{subject: subject, node: n, fileTexts: l.fileTexts}, l}
}

// report adds a mistake that leaves the value in use.
func (c checker) report(n *node, path, message string) {
	c.loader.mistakes = append(c.loader.mistakes, c.mistake(n, path, message))
}

// refuse adds a mistake, after which nothing more is said about the value.
func (c checker) refuse(n *node, path, message string) {
	c.report(n, path, message)
	n.reported = true
}

// refuseKey refuses one of the table's own keys, given or not, unless it has been already.
func (c checker) refuseKey(key, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	switch n := c.node.fields[key]; {
	case c.node.failed(key):
	case n != nil:
		c.refuse(n, key, message)
	default:
		c.report(c.node, "", message)
		c.node.excused = append(c.node.excused, key)
	}
}

// split checks the table, keeps the plugin's settings and returns the core's.
// With no plugin to ask, it passes over the keys that are not the core's.
func (c checker) split(core []*wire.Setting, plugin *wire.Description) map[string]any {
	c.values = c.fields(c.node, slices.Concat(core, plugin.GetSettings()), "", plugin == nil)
	c.lacking = slices.ContainsFunc(plugin.GetSettings(), func(s *wire.Setting) bool { return c.node.failed(s.Name) })
	for _, s := range plugin.GetSettings() {
		// A default path is relative to the pipeline as any other is, and only the core knows where that lies.
		if s.Type == wire.Setting_PATH && s.Default != "" && s.Default != "-" && c.input == nil && c.values[s.Name] == nil {
			c.values[s.Name] = c.loader.folder.resolve(s.Default)
		}
	}
	own := map[string]any{}
	for _, s := range core {
		if v, ok := c.values[s.Name]; ok {
			own[s.Name] = v
			if lookup(plugin.GetSettings(), s.Name) == nil {
				delete(c.values, s.Name)
			}
		}
	}
	return own
}

// decode fills one of the core's own structs, defaults included.
func (c checker) decode(values map[string]any, target any) {
	object, _ := json.Marshal(values) // it holds only finite scalars, in maps and slices
	for _, m := range settings.Mistakes(settings.Decode(object, target)) {
		c.refuseKey(m.Path, "%v", m.Err)
	}
}

func (c checker) fields(table *node, allowed []*wire.Setting, path string, lenient bool) map[string]any {
	values := make(map[string]any, len(table.fields))
	for _, key := range table.keys() {
		n, s := table.fields[key], lookup(allowed, key)
		switch {
		case n.reported:
		case s == nil && !lenient:
			c.unknown(table, key, allowed, path)
		case s == nil:
		case s == devicesKey: // each is checked as a table of its own
		default:
			if v := c.setting(n, s, join(path, key)); v != nil {
				values[key] = v
			}
		}
	}
	return values
}

func (c checker) unknown(table *node, key string, allowed []*wire.Setting, path string) {
	keys := keysOf(allowed)
	message := fmt.Sprintf("unknown key %q", key)
	switch nearest := suggest.Nearest(key, keys); {
	case c.input != nil && path == "" && lookup(inputKeys, key) != nil:
		message = fmt.Sprintf("%q is for a whole input and cannot stand on a device", key)
	case nearest != "":
		message += fmt.Sprintf("; did you mean %q?", nearest)
		table.excused = append(table.excused, nearest)
	default:
		message += "; the keys here are " + strings.Join(keys, ", ")
	}
	c.refuse(table.fields[key], path, message)
}

// require reports the required settings that the table lacks.
func (c checker) require(table *node, list []*wire.Setting, path string) {
	for _, s := range list {
		if s.Required && !table.mentions(s.Name) {
			c.report(table, path, missing(s))
			table.excused = append(table.excused, s.Name)
		}
	}
}

func missing(s *wire.Setting) string {
	if s.Help == "" {
		return fmt.Sprintf("%q is missing", s.Name)
	}
	return fmt.Sprintf("%q is missing (%s)", s.Name, s.Help)
}

// setting returns the value as it crosses the wire, or nil if it is refused.
func (c checker) setting(n *node, s *wire.Setting, path string) any {
	if !s.List {
		return c.item(n, s, path)
	}
	if !c.wantList(n, path) {
		return nil
	}
	items := make([]any, len(n.items))
	for i, item := range n.items {
		items[i] = c.item(item, s, fmt.Sprintf("%s[%d]", path, i))
	}
	return items
}

func (c checker) wantList(n *node, path string) bool {
	switch {
	case n.isTable():
		c.refuse(n, path, "must be a list, not one table; write [{ ... }], or give its header double brackets")
	case !n.isList():
		c.refuse(n, path, fmt.Sprintf("must be a list, in [ ], not %s", n.kind()))
	}
	return n.isList()
}

func (c checker) wantTable(n *node, path string) bool {
	if !n.isTable() {
		c.refuse(n, path, fmt.Sprintf("must be a table, in { }, not %s", n.kind()))
	}
	return n.isTable()
}

func (c checker) item(n *node, s *wire.Setting, path string) any {
	if s.Type != wire.Setting_TABLE && s.Type != wire.Setting_MAP {
		return c.scalar(n, s, path)
	}
	if !c.wantTable(n, path) {
		return nil
	}
	if s.Type == wire.Setting_TABLE {
		values := c.fields(n, s.Fields, path, false)
		c.require(n, s.Fields, path)
		return values
	}
	values := make(map[string]any, len(n.fields))
	entry := &wire.Setting{Type: wire.Setting_TEXT, Secret: s.Secret}
	for key, field := range n.fields {
		// The number 1.10 would become the text "1.1".
		if _, decimal := field.scalar.(float64); decimal {
			c.refuse(field, join(path, key), "must be a string, in quotes, not "+field.kind())
		} else if v := c.scalar(field, entry, join(path, key)); v != nil {
			values[key] = v
		}
	}
	return values
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
