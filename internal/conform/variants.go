package conform

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// variant is settings with one change, which the agent could send.
type variant struct {
	change   string
	settings object
}

// variants returns settings to test a plugin with. They leave out each setting in turn, as the agent does with a
// setting that it has refused, and give each setting the most extreme values that its description allows.
func variants(base object, described []*wire.Setting, dir string) (all []variant) {
	for _, s := range described {
		add := func(change string, value any) {
			changed := maps.Clone(base)
			changed[s.Name] = value
			if value == nil {
				delete(changed, s.Name)
			}
			all = append(all, variant{change: s.Name + change, settings: changed})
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
		for _, value := range edgeValues(s, dir) {
			add(fmt.Sprintf(" = %#v", value), wrap(value))
		}
		if s.Type == wire.Setting_TABLE {
			for _, v := range variants(firstTable(base[s.Name]), s.Fields, dir) {
				add("."+v.change, wrap(v.settings))
			}
		}
	}
	return all
}

// firstTable returns a setting's table, or the first of its list, or else an empty one.
func firstTable(value any) object {
	if items, _ := value.([]any); len(items) > 0 {
		value = items[0]
	}
	if table, _ := value.(object); table != nil {
		return table
	}
	return object{}
}

func edgeValues(s *wire.Setting, dir string) (values []any) {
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
