package exec

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type line struct {
	measurement string
	tags        map[string]string
	fields      map[string]sdk.Value
	time        time.Time // zero if it has none
}

// before reports whether l is older than other. A line without a timestamp counts as the newest.
func (l *line) before(other *line) bool {
	return !l.time.IsZero() && (other.time.IsZero() || l.time.Before(other.time))
}

var precisions = map[string]lineprotocol.Precision{
	"ns": lineprotocol.Nanosecond,
	"us": lineprotocol.Microsecond,
	"ms": lineprotocol.Millisecond,
	"s":  lineprotocol.Second,
}

// parse returns the valid lines, and the error of the first invalid line.
func parse(printed []byte, precision string) (lines []*line, firstErr error) {
	printed = bytes.TrimPrefix(printed, []byte("\uFEFF"))
	lineNumber := 1
	for len(printed) > 0 {
		entry, length := cutEntry(printed)
		l, err := parseEntry(entry, precisions[precision])
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("line %d: %w", lineNumber, err)
		}
		if l != nil {
			lines = append(lines, l)
		}
		lineNumber += bytes.Count(printed[:length], []byte("\n"))
		printed = printed[length:]
	}
	return lines, firstErr
}

// parseEntry returns no line and no error for an entry that is blank or a comment.
func parseEntry(entry []byte, precision lineprotocol.Precision) (*line, error) {
	decoder := lineprotocol.NewDecoderWithBytes(entry)
	if !decoder.Next() {
		return nil, nil
	}
	l, err := decode(decoder, precision)
	if decodeErr, ok := errors.AsType[*lineprotocol.DecodeError](err); ok {
		return nil, decodeErr.Err // The wrapper's position counts within the entry, not within the output.
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

// cutEntry returns the first entry of text, and how many bytes of text it used. It translates the grammar that
// Telegraf's parser accepts into the library's. In Telegraf's, a tab separates as a space does, and a
// backslash in a string escapes only a quote or a backslash, so "C:\temp" holds no tab.
func cutEntry(text []byte) (entry []byte, length int) {
	const blanks = " \t\v\f"
	rest := bytes.TrimLeft(text, blanks)
	if bytes.HasPrefix(rest, []byte("#")) {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
		return nil, len(text) - len(rest)
	}
	var inFields, inString bool
	var last byte // 0 after an escape
	for len(rest) > 0 {
		c := rest[0]
		rest = rest[1:]
		switch {
		case c == '\\' && inString && (len(rest) == 0 || (rest[0] != '"' && rest[0] != '\\')):
			// This backslash stands for itself, so the library needs it doubled.
			entry = append(entry, '\\')
		case c == '\\' && len(rest) > 0 && rest[0] != '\n':
			entry = append(entry, c, rest[0])
			rest = rest[1:]
			last = 0
			continue
		case inString:
			inString = c != '"'
		case c == '\n':
			return append(entry, c), len(text) - len(rest)
		case c == '"':
			inString = inFields && last == '='
		case bytes.IndexByte([]byte(blanks), c) >= 0:
			c = ' '
			inFields = true
		}
		entry = append(entry, c)
		last = c
	}
	return entry, len(text)
}

func decode(d *lineprotocol.Decoder, precision lineprotocol.Precision) (*line, error) {
	measurement, err := d.Measurement()
	if err != nil {
		return nil, err
	}
	l := &line{measurement: string(measurement), tags: map[string]string{}, fields: map[string]sdk.Value{}}
	for {
		key, value, err := d.NextTag()
		if err != nil {
			return nil, err
		}
		if key == nil {
			break
		}
		l.tags[string(key)] = string(value)
	}
	for {
		key, value, err := d.NextField()
		if err != nil {
			return nil, err
		}
		if key == nil {
			break
		}
		l.fields[string(key)] = valueOf(value)
	}
	l.time, err = d.Time(precision, time.Time{})
	return l, err
}

func valueOf(v lineprotocol.Value) sdk.Value {
	switch v.Kind() {
	case lineprotocol.Float:
		return sdk.FloatValue(v.FloatV())
	case lineprotocol.Int:
		return sdk.IntValue(v.IntV())
	case lineprotocol.Uint:
		return sdk.UintValue(v.UintV())
	case lineprotocol.Bool:
		return sdk.BoolValue(v.BoolV())
	}
	return sdk.StringValue(v.StringV())
}
