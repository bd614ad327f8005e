package pointfile

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

const maxProfile = 4 << 20

// ReadProfile reads `points` as a pipeline has them. A profile has its own
// `addressing`, so that it means the same on every input. The error is for a
// file that cannot be read.
func ReadProfile(r io.Reader) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxProfile+1))
	if err != nil {
		return nil, err
	}
	f := &File{}
	if len(text) > maxProfile {
		f.Refuse(0, "the file is larger than the limit of %d MiB", maxProfile>>20)
		return f, nil
	}
	var top map[string]any
	if err := toml.Unmarshal(text, &top); err != nil {
		line := 0
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = bad.Position()
		}
		f.Refuse(line, "%s", strings.TrimPrefix(err.Error(), "toml: "))
		return f, nil
	}
	keyLines, pointLines := findLines(text)
	keys := []string{"addressing", "points"}
	for _, key := range slices.Sorted(maps.Keys(top)) {
		if !slices.Contains(keys, key) {
			f.Refuse(keyLines[key], "unknown key %q; a profile has addressing and points%s", key, suggest.Hint(key, keys))
		}
	}
	addressing := top["addressing"]
	if addressing != nil && addressing != "wire" && addressing != "modicon" {
		f.Refuse(keyLines["addressing"], `addressing: must be "wire" or "modicon"`)
	}
	points, _ := top["points"].([]any)
	if len(points) == 0 || len(points) != len(pointLines) {
		f.Refuse(keyLines["points"], "a profile needs a list of points, as in points = [{ name = ..., register = ..., type = ... }]")
		return f, nil
	}
	for i, point := range points {
		keys, _ := point.(map[string]any)
		f.addPoint(pointLines[i], keys, addressing == "modicon")
	}
	f.checkNames()
	return f, nil
}

func (f *File) addPoint(line int, keys map[string]any, modicon bool) {
	e := Entry{Line: line, Values: map[string]string{"register": ""}}
	for key, value := range keys {
		e.Values[key] = spell(value)
	}
	for _, key := range []string{"register", "scale_register"} {
		text, given := e.Values[key]
		if !given {
			continue
		}
		span, err := register.Parse(text, modicon)
		if err != nil {
			f.Refuse(line, "%s: %s", key, strings.Replace(err.Error(), `"modicon"`, `"modicon" at the top of this file`, 1))
			return
		}
		e.Values[key] = span.String()
	}
	f.Entries = append(f.Entries, e)
}

func spell(value any) string {
	switch v := value.(type) {
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = spell(item)
		}
		return strings.Join(items, " ")
	}
	return fmt.Sprint(value)
}

// findLines says where the keys and the points of valid TOML begin.
func findLines(text []byte) (keys map[string]int, points []int) {
	var p unstable.Parser
	p.Reset(text)
	line := 1
	counted := 0
	lineOf := func(n *unstable.Node) int {
		for ; counted < int(n.Raw.Offset); counted++ {
			if text[counted] == '\n' {
				line++
			}
		}
		return line
	}
	keys = map[string]int{}
	for p.NextExpression() {
		e := p.Expression()
		path := e.Key()
		path.Next()
		key := string(path.Node().Data)
		if at := lineOf(path.Node()); keys[key] == 0 {
			keys[key] = at
		}
		switch {
		case key != "points" || !path.IsLast():
		case e.Kind == unstable.ArrayTable:
			points = append(points, line)
		case e.Kind == unstable.KeyValue && e.Value().Kind == unstable.Array:
			for items := e.Value().Children(); items.Next(); {
				if items.Node().Kind == unstable.InlineTable {
					points = append(points, lineOf(items.Node()))
				}
			}
		}
	}
	return keys, points
}
