package influxdb

import (
	"bytes"
	"strings"
)

// lineParts is a line taken apart, so that it can be written with other fields.
type lineParts struct {
	fields []field

	head []byte // the measurement and the tags, with the space after them
	tail []byte // the time, with the space before it and the newline
}

// field is one field of a line.
type field struct {
	name string
	// key and value are as they stand in the line, on either side of the "=".
	key   []byte
	value []byte
}

var unescapeKey = strings.NewReplacer(`\,`, `,`, `\=`, `=`, `\ `, ` `, `\"`, `"`)

// splitLine takes apart a line that a [lineproto.Encoder] wrote. The parts share its memory.
func splitLine(line []byte) lineParts {
	start := indexUnescaped(line, ' ') + 1
	end := bytes.LastIndexByte(line, ' ')
	parts := lineParts{head: line[:start], tail: line[end:]}

	rest := line[start:end]
	for len(rest) > 0 {
		key := rest[:indexUnescaped(rest, '=')]
		rest = rest[len(key)+1:]
		size := indexUnescaped(rest, ',')
		if rest[0] == '"' {
			size = indexUnescaped(rest[1:], '"') + len(`""`)
		}
		parts.fields = append(parts.fields, field{name: unescapeKey.Replace(string(key)), key: key, value: rest[:size]})
		rest = bytes.TrimPrefix(rest[size:], []byte(","))
	}
	return parts
}

// indexUnescaped returns the index of the first c that no backslash escapes, or len(text) if there is none.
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

// withFields returns a copy of the line that has these fields in place of its own.
func (p lineParts) withFields(fields []field) []byte {
	line := bytes.Clone(p.head)
	for i, f := range fields {
		if i > 0 {
			line = append(line, ',')
		}
		line = append(line, f.key...)
		line = append(line, '=')
		line = append(line, f.value...)
	}
	return append(line, p.tail...)
}

// influxType returns InfluxDB's name for the field's type.
func (f field) influxType() string {
	switch f.value[len(f.value)-1] {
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
