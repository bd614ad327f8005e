package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"github.com/pelletier/go-toml/v2/unstable"
)

// maxDepth is far above real use, and keeps the parsers' work small.
const maxDepth = 32

// parseTOML returns the file's top table, or nil and the reason. The values
// come from BurntSushi/toml. It tells no positions, so a second parser lays out
// the tree, and reports bad syntax without quoting what may be a secret.
func parseTOML(file string, text []byte) (*node, Mistakes) {
	o := &outliner{file: file, text: text}
	for i, b := range text {
		if b == '\n' {
			o.newlines = append(o.newlines, i)
		}
	}
	root := o.outline()
	if len(o.mistakes) > 0 {
		return nil, o.mistakes
	}
	var values map[string]any
	if _, err := toml.Decode(string(text), &values); err != nil {
		bad, _ := errors.AsType[toml.ParseError](err)
		message := bad.Message
		if !strings.HasPrefix(message, "Key ") { // the others quote the value
			message = "this value is not valid TOML, or is too large; if it is meant as text, put it in quotes"
		}
		return nil, Mistakes{{File: file, Line: bad.Position.Line, Message: message}}
	}
	root.fill(values)
	return root, nil
}

func (n *node) fill(value any) {
	switch v := value.(type) {
	case map[string]any:
		for key, field := range n.fields {
			field.fill(v[key])
		}
	case []map[string]any:
		for i := range min(len(v), len(n.items)) {
			n.items[i].fill(v[i])
		}
	case []any:
		for i := range min(len(v), len(n.items)) {
			n.items[i].fill(v[i])
		}
	default:
		n.scalar = v
	}
}

// outliner builds a file's tree of nodes, with places but no values.
type outliner struct {
	file     string
	text     []byte
	newlines []int
	mistakes Mistakes
}

func (o *outliner) outline() *node {
	root := o.table(0)
	current := root
	var p unstable.Parser
	p.Reset(o.text)
	for p.NextExpression() {
		switch e := p.Expression(); e.Kind {
		case unstable.KeyValue:
			o.keyValue(current, e, 0)
		case unstable.Table, unstable.ArrayTable:
			current = o.header(root, e)
		}
	}
	if bad, ok := errors.AsType[*unstable.ParserError](p.Error()); ok {
		// The highlight is a part of the text, so their capacities give its offset.
		o.syntax(min(cap(o.text)-cap(bad.Highlight), len(o.text)), bad.Message)
	}
	return root
}

func (o *outliner) node(offset int) *node {
	before, _ := slices.BinarySearch(o.newlines, offset)
	return &node{place: place{o.file, before + 1}, offset: offset}
}

func (o *outliner) table(offset int) *node {
	n := o.node(offset)
	n.fields = map[string]*node{}
	return n
}

func (o *outliner) fail(offset int, format string, args ...any) {
	o.mistakes = append(o.mistakes, o.node(offset).mistake(fmt.Sprintf(format, args...)))
}

// descend follows all but the last part of a dotted key, and returns the table
// that it leads to, with the last part and its offset.
func (o *outliner) descend(table *node, e *unstable.Node) (parent *node, key string, offset int) {
	parts := e.Key()
	for depth := 0; parts.Next(); depth++ {
		key = string(parts.Node().Data)
		offset = int(parts.Node().Raw.Offset)
		if depth == maxDepth {
			o.fail(offset, "the key has more than %d parts", maxDepth)
			return o.table(offset), key, offset
		}
		if !parts.IsLast() {
			table = o.enter(table, key, offset)
		}
	}
	return table, key, offset
}

// enter returns the table under key, or the last one of a list of tables.
func (o *outliner) enter(table *node, key string, offset int) *node {
	n := table.fields[key]
	switch {
	case n == nil:
		n = o.table(offset)
		table.fields[key] = n
	case len(n.items) > 0:
		n = n.items[len(n.items)-1]
	}
	if !n.isTable() {
		o.twice(key, n, offset)
		return o.table(offset)
	}
	return n
}

func (o *outliner) twice(key string, first *node, offset int) {
	o.fail(offset, "%q is already set on line %d", key, first.line)
}

func (o *outliner) header(root *node, e *unstable.Node) *node {
	parent, key, offset := o.descend(root, e)
	if e.Kind == unstable.Table {
		if list := parent.fields[key]; list != nil && list.isList() {
			o.fail(offset, "%q is a list since line %d; add to it with double brackets, [[...]]", key, list.line)
			return o.table(offset)
		}
		return o.enter(parent, key, offset)
	}
	table := o.table(offset)
	switch list := parent.fields[key]; {
	case list == nil:
		parent.fields[key] = &node{place: table.place, offset: offset, items: []*node{table}}
	case list.isList():
		list.items = append(list.items, table)
	case list.isTable():
		o.fail(offset, "%q has single brackets on line %d and double brackets here; a list needs [[...]] each time", key, list.line)
	default:
		o.twice(key, list, offset)
	}
	return table
}

func (o *outliner) keyValue(table *node, e *unstable.Node, depth int) {
	parent, key, offset := o.descend(table, e)
	// BurntSushi/toml lets a second array replace the first in silence.
	if first := parent.fields[key]; first != nil {
		o.twice(key, first, offset)
		return
	}
	parent.fields[key] = o.value(e.Value(), offset, depth)
}

func (o *outliner) value(v *unstable.Node, offset, depth int) *node {
	n := o.node(offset)
	switch {
	case depth == maxDepth:
		o.fail(offset, "values are nested more than %d deep", maxDepth)
	case v.Kind == unstable.InlineTable:
		n.fields = map[string]*node{}
		for children := v.Children(); children.Next(); {
			o.keyValue(n, children.Node(), depth+1)
		}
	case v.Kind == unstable.Array:
		n.items = []*node{}
		for children := v.Children(); children.Next(); {
			item := children.Node()
			if item.Raw.Length > 0 { // an array has no range of its own
				offset = int(item.Raw.Offset)
			}
			n.items = append(n.items, o.value(item, offset, depth+1))
		}
	}
	return n
}

// syntax reports the parser's message, with the cure for the usual causes.
func (o *outliner) syntax(offset int, message string) {
	before := o.text[bytes.LastIndexByte(o.text[:offset], '\n')+1 : offset]
	r, size := utf8.DecodeRune(o.text[offset:])
	hint := ""
	switch {
	case r == utf8.RuneError && size > 0, bytes.IndexByte(o.text, 0) >= 0:
		o.fail(offset, "the text is not valid UTF-8; save the file as UTF-8")
		return
	case strings.ContainsRune("“”„‘’", r):
		message = `a word processor's curly quote stands here; use a straight one, "`
	case r > utf8.RuneSelf && size > 0:
		message = fmt.Sprintf("%#U can stand only inside quotes", r)
	case strings.Contains(message, "escape"):
		hint = `; write a path with backslashes in single quotes, as 'C:\data'`
	case bytes.Contains(before, []byte("=")) && !bytes.ContainsAny(before[bytes.LastIndexByte(before, '='):], `"'[{`):
		hint = `; a value is written like 1.5, true, "text" or "10s"`
	}
	o.fail(offset, "not valid TOML at column %d: %s%s", utf8.RuneCount(before)+1, message, hint)
}
