package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// tagPrefix makes a column a tag, whatever it is called.
const tagPrefix = "tag:"

// listColumn is what a column of a device list holds: a setting, one of the
// core's keys, a tag, or, if it is refused, none of them.
type listColumn struct {
	header  string
	setting *wire.Setting
	tag     string
	meant   string // the key of which a refused header is a typo
	// meter is set for a column of ratios, parents or switches, which has no setting and no tag.
	meter *meterColumn
}

// nameAliases are the other headers of the column of names.
var nameAliases = []string{"device", "device name", "tag name", "meter name", "名称", "设备", "设备名", "设备名称"}

func headersOf(s *wire.Setting) []string {
	if s.Name == "name" {
		return append([]string{s.Name}, nameAliases...)
	}
	return append([]string{s.Name}, s.Aliases...)
}

func allHeaders(keys []*wire.Setting) []string {
	var headers []string
	for _, s := range keys {
		headers = append(headers, headersOf(s)...)
	}
	return headers
}

// settingFor prefers a setting's own name to another's alias.
func settingFor(header string, keys []*wire.Setting) *wire.Setting {
	var found *wire.Setting
	folded := suggest.Fold(header)
	for _, s := range keys {
		at := slices.IndexFunc(headersOf(s), func(h string) bool { return suggest.Fold(h) == folded })
		if at == 0 || at > 0 && found == nil {
			found = s
		}
	}
	return found
}

func hasHeader(t *table.Table, keys []*wire.Setting) bool {
	return slices.ContainsFunc(t.Header.Cells, func(h string) bool {
		return settingFor(h, keys) != nil || suggest.Typo(h, []string{"name"}) != ""
	})
}

func hasTagPrefix(header string) bool {
	return len(header) >= len(tagPrefix) && strings.EqualFold(header[:len(tagPrefix)], tagPrefix)
}

func asTag(header string) string {
	return fmt.Sprintf("to keep it as a tag, call it %q", tagPrefix+table.Key(header))
}

// lackingColumns reports and returns the required keys that neither the list nor the input gives.
func (il *inputLoader) lackingColumns(t *table.Table, columns []listColumn, keys []*wire.Setting, at place) []string {
	var lacking []string
	for _, s := range keys {
		given := slices.ContainsFunc(columns, func(c listColumn) bool { return c.setting == s || c.meant == s.Name })
		if !s.Required || given || s.Name != "name" && (il.node.mentions(s.Name) || !isScalar(s)) {
			continue
		}
		cure := "call one " + choices(headersOf(s))
		if s.Name != "name" {
			cure += ", or give it on the input"
		}
		il.loader.add(at, "the list has no column for %s, only %q; %s", s.Name, t.Header.Cells, cure)
		lacking = append(lacking, s.Name)
	}
	return lacking
}

func (il *inputLoader) columns(t *table.Table, keys []*wire.Setting, at place) []listColumn {
	var columns []listColumn
	for index, header := range t.Header.Cells {
		column, problem := il.column(header, keys)
		earlier := slices.IndexFunc(columns, func(c listColumn) bool { return c.setting != nil && c.setting == column.setting })
		if earlier >= 0 || problem == "" && column.setting == nil && column.meter == nil {
			column.meant, problem = doubt(t, index, keys)
		}
		if earlier >= 0 && problem == "" {
			problem = fmt.Sprintf("the column %q already gives %s; remove one, or %s", columns[earlier].header, column.setting.Name, asTag(header))
		}
		if i := slices.IndexFunc(columns, func(c listColumn) bool { return c.tag != "" && c.tag == column.tag }); i >= 0 {
			problem = fmt.Sprintf("the column %q is already the tag %s", columns[i].header, column.tag)
		}
		switch {
		case problem != "":
			il.loader.add(at, "column %q: %s", header, problem)
			column.setting = nil
			column.tag = ""
		case column.meter != nil:
			il.in.Columns = append(il.in.Columns, Column{header, column.meter.String()})
		case column.setting == nil:
			il.in.Columns = append(il.in.Columns, Column{header, "the tag " + column.tag})
		case column.setting.Name == "name":
			il.in.Columns = append(il.in.Columns, Column{header, "the device's name"})
		default:
			il.in.Columns = append(il.in.Columns, Column{header, "the setting " + column.setting.Name})
		}
		columns = append(columns, column)
	}
	return columns
}

func (il *inputLoader) column(header string, keys []*wire.Setting) (c listColumn, problem string) {
	c.header = header
	if hasTagPrefix(header) {
		c.tag = strings.TrimSpace(header[len(tagPrefix):])
		return c, columnProblem(c.tag)
	}
	folded := suggest.Fold(header)
	same := func(s *wire.Setting) bool { return suggest.Fold(s.Name) == folded }
	wayOut := asTag(header)
	if s := settingFor(header, keys); s != nil {
		if !isScalar(s) {
			c.meant = s.Name
			return c, fmt.Sprintf("%s does not fit in a cell, so give it on the input; %s", c.meant, wayOut)
		}
		c.setting = s
		return c, ""
	}
	c.meter = il.meterColumn(header)
	if c.meter != nil {
		return c, ""
	}
	if folded == "pick" {
		return c, "pick does not fit in a cell, so give it on the input; " + wayOut
	}
	if folded == "tags" {
		return c, "give each tag a column of its own; " + wayOut
	}
	if slices.ContainsFunc(inputKeys, same) {
		return c, "that key is for a whole input and cannot stand on a device; " + wayOut
	}
	c.meant = suggest.Typo(header, append(keysOf(keys), "ct_ratio", "pt_ratio", "multiplier", "parent", "enabled"))
	if c.meant != "" {
		return c, fmt.Sprintf("did you mean %q? If not, %s", c.meant, wayOut)
	}
	for _, s := range keys {
		// Single words are left out, since "station" is as near to "section".
		phrases := slices.DeleteFunc(slices.Clone(s.Aliases), func(alias string) bool { return !strings.Contains(alias, " ") })
		if alias := suggest.Typo(header, phrases); alias != "" {
			c.meant = s.Name
			return c, fmt.Sprintf("did you mean %q? If not, %s", alias, wayOut)
		}
	}
	c.tag = table.Key(header)
	for _, inherited := range slices.Sorted(maps.Keys(il.tags)) {
		if table.Key(inherited) == table.Key(header) {
			c.tag = inherited // so that the cell replaces it
		}
	}
	return c, columnProblem(c.tag)
}
