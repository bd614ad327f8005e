package lineproto

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
)

// Parts is a line taken apart, so that it can be written with other fields.
type Parts struct {
	Fields []Field

	head []byte // the measurement and the tags, with the space after them
	tail []byte // the time, with the space before it and the newline
}

// Field is one field of a line.
type Field struct {
	Name string
	// Key and Value are as they stand in the line, on either side of the "=".
	Key, Value []byte
}

var unescapeKey = strings.NewReplacer(`\,`, `,`, `\=`, `=`, `\ `, ` `, `\"`, `"`)

// Split takes apart a line that an [Encoder] wrote. The parts share its memory.
func Split(line []byte) Parts {
	start := indexUnescaped(line, ' ') + 1
	end := bytes.LastIndexByte(line, ' ')
	parts := Parts{head: line[:start], tail: line[end:]}
	for rest := line[start:end]; len(rest) > 0; {
		key := rest[:indexUnescaped(rest, '=')]
		rest = rest[len(key)+1:]
		size := indexUnescaped(rest, ',')
		if rest[0] == '"' {
			size = indexUnescaped(rest[1:], '"') + len(`""`)
		}
		parts.Fields = append(parts.Fields, Field{Name: unescapeKey.Replace(string(key)), Key: key, Value: rest[:size]})
		rest = bytes.TrimPrefix(rest[size:], []byte(","))
	}
	return parts
}

// indexUnescaped returns len(text) if every c in it follows a backslash.
func indexUnescaped(text []byte, c byte) int {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case c:
			return i
		case '\\':
			i++
		}
	}
	return len(text)
}

// With returns a copy of the line that has these fields in place of its own.
func (p Parts) With(fields []Field) []byte {
	line := bytes.Clone(p.head)
	for i, f := range fields {
		if i > 0 {
			line = append(line, ',')
		}
		line = append(line, f.Key...)
		line = append(line, '=')
		line = append(line, f.Value...)
	}
	return append(line, p.tail...)
}

// Type returns InfluxDB's name for the field's type.
func (f Field) Type() string {
	switch f.Value[len(f.Value)-1] {
	case '"':
		return "string"
	case 'i':
		return "integer"
	case 'u':
		return "unsigned"
	case 'e': // of true and false
		return "boolean"
	}
	return "float"
}

// NewField returns a field without a value, or the reason why none can have this name.
func NewField(name string) (Field, error) {
	key := escapeKey("field", name)
	var reserved error
	if name == "time" || DescribesReading(name) {
		reserved = fmt.Errorf("a field cannot be named %q", name)
	}
	return Field{Name: name, Key: bytes.TrimSuffix(key.text, []byte("="))}, cmp.Or(reserved, key.err)
}
