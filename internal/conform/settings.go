package conform

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// object is settings as they cross the wire.
type object = map[string]any

func encode(o object) []byte {
	text, _ := json.Marshal(o) // it holds only finite scalars, in maps and slices
	return text
}

// settings returns those under which the plugin works, with some keys replaced.
func (t *trial) settings(changes ...string) object { return t.settingsVia(t.relay, changes...) }

func (t *trial) settingsVia(r *relay, changes ...string) object {
	all := object{}
	for _, text := range append([]string{t.Settings}, changes...) {
		if r != nil {
			text = strings.ReplaceAll(text, t.Peer, r.address)
		}
		var table object
		_, err := toml.Decode(text, &table)
		if err == nil {
			err = convertTable(table, t.Description.Settings)
		}
		if err != nil {
			t.must("reading the settings", Unusable{err})
		}
		maps.Copy(all, table)
	}
	return all
}

func convertTable(table object, described []*wire.Setting) (err error) {
	var names []string
	for _, s := range described {
		names = append(names, s.Name)
	}
	for key, value := range table {
		i := slices.Index(names, key)
		if i < 0 {
			return fmt.Errorf("the plugin has no setting %q%s", key, suggest.Hint(key, names))
		}
		table[key], err = convert(value, described[i], described[i].List)
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func convert(value any, s *wire.Setting, list bool) (_ any, err error) {
	switch v := value.(type) {
	case []object:
		items := make([]any, len(v))
		for i := range v {
			items[i] = v[i]
		}
		return convert(items, s, list)
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = convert(v[i], s, false)
		}
		if list {
			return v, err
		}
	case object:
		if !list && s.Type == wire.Setting_TABLE {
			return v, convertTable(v, s.Fields)
		} else if !list && s.Type == wire.Setting_MAP {
			return v, nil
		}
	default:
		switch text := fmt.Sprint(v); {
		case list || s.Type == wire.Setting_TABLE || s.Type == wire.Setting_MAP:
		case s.Type == wire.Setting_PATH && text != "-":
			return filepath.Abs(text)
		default:
			return settings.Parse(s.Type, text)
		}
	}
	return nil, fmt.Errorf("it must be of type %v%s", strings.ToLower(s.Type.String()), map[bool]string{true: ", in a list"}[list])
}

// variant is settings with one change, which the agent could send.
type variant struct {
	change   string
	settings object
}

// variants leaves out each setting in turn, as the agent does one that it has
// refused, and gives each the strangest values that its description lets through.
func variants(base object, described []*wire.Setting, dir string) (all []variant) {
	for _, s := range described {
		add := func(change string, value any) {
			changed := maps.Clone(base)
			changed[s.Name] = value
			if value == nil {
				delete(changed, s.Name)
			}
			all = append(all, variant{s.Name + change, changed})
		}
		wrap := func(value any) any {
			if s.List {
				return []any{value}
			}
			return value
		}
		if base[s.Name] != nil {
			add(" left out", nil)
		}
		if s.List {
			add(" = []", []any{})
			add(" with an item that the agent has refused", []any{nil})
		}
		for _, value := range strangeValues(s, dir) {
			add(fmt.Sprintf(" = %#v", value), wrap(value))
		}
		if s.Type == wire.Setting_TABLE {
			table, _ := base[s.Name].(object)
			if items, _ := base[s.Name].([]any); len(items) > 0 {
				table, _ = items[0].(object)
			}
			if table == nil {
				table = object{}
			}
			for _, v := range variants(table, s.Fields, dir) {
				add("."+v.change, wrap(v.settings))
			}
		}
	}
	return all
}

func strangeValues(s *wire.Setting, dir string) (values []any) {
	for _, choice := range s.Choices {
		if value, err := settings.Parse(s.Type, choice); err == nil {
			values = append(values, value)
		}
	}
	if values != nil {
		return values
	}
	switch s.Type {
	case wire.Setting_STRING, wire.Setting_TEXT:
		return []any{"", "%s {{ \"\\\n温"}
	case wire.Setting_PATH:
		return []any{filepath.Join(dir, "missing")}
	case wire.Setting_BOOLEAN:
		return []any{false, true}
	case wire.Setting_DURATION, wire.Setting_SIZE:
		return []any{int64(0), int64(math.MaxInt64)}
	case wire.Setting_MAP:
		return []any{object{"": ""}}
	case wire.Setting_INTEGER, wire.Setting_FLOAT:
		for _, n := range []float64{-1 << 53, -1, 0, 1 << 53} {
			if s.Min != nil {
				n = max(n, *s.Min)
			}
			if s.Max != nil {
				n = min(n, *s.Max)
			}
			values = append(values, n)
		}
	}
	return slices.Compact(values)
}
