package conform

import (
	"encoding/json"
	"fmt"
	"maps"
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
	text, _ := json.Marshal(o) // It holds only finite scalars, in maps and slices.
	return text
}

// settings returns the plugin's working settings, with the keys in changes replaced.
func (t *checkRun) settings(changes ...string) object { return t.settingsVia(t.relay, changes...) }

func (t *checkRun) settingsVia(r *relay, changes ...string) object {
	all := object{}
	for _, text := range append([]string{t.Settings}, changes...) {
		if r != nil {
			text = strings.ReplaceAll(text, t.Peer, r.address)
		}
		table, err := parseSettings(text, t.Description.Settings)
		if err != nil {
			t.must("reading the settings", Unusable{err})
		}
		maps.Copy(all, table)
	}
	return all
}

// parseSettings turns TOML into settings as the agent would send them.
func parseSettings(text string, described []*wire.Setting) (object, error) {
	var table object
	if _, err := toml.Decode(text, &table); err != nil {
		return nil, err
	}
	if err := convertTable(table, described); err != nil {
		return nil, err
	}
	return table, nil
}

// convertTable converts the table's values in place.
func convertTable(table object, described []*wire.Setting) error {
	var names []string
	for _, s := range described {
		names = append(names, s.Name)
	}
	for key, value := range table {
		i := slices.Index(names, key)
		if i < 0 {
			return fmt.Errorf("the plugin has no setting %q%s", key, suggest.Hint(key, names))
		}
		convert := convertValue
		if described[i].List {
			convert = convertList
		}
		converted, err := convert(value, described[i])
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		table[key] = converted
	}
	return nil
}

func convertList(value any, s *wire.Setting) (any, error) {
	var items []any
	switch v := value.(type) {
	case []any:
		items = v
	case []object:
		for _, table := range v {
			items = append(items, table)
		}
	default:
		return nil, fmt.Errorf("%w, in a list", wrongTypeError(s))
	}

	converted := make([]any, len(items))
	for i, item := range items {
		var err error
		converted[i], err = convertValue(item, s)
		if err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// convertValue converts a setting that is no list, or one item of a list.
func convertValue(value any, s *wire.Setting) (any, error) {
	switch value.(type) {
	case []any, []object:
		return nil, wrongTypeError(s)
	}
	table, isTable := value.(object)
	wantsTable := s.Type == wire.Setting_TABLE || s.Type == wire.Setting_MAP
	if isTable != wantsTable {
		return nil, wrongTypeError(s)
	}

	if s.Type == wire.Setting_TABLE {
		return table, convertTable(table, s.Fields)
	}
	if s.Type == wire.Setting_MAP {
		return table, nil
	}
	text := fmt.Sprint(value)
	if s.Type == wire.Setting_PATH && text != "-" {
		return filepath.Abs(text)
	}
	return settings.Parse(s.Type, text)
}

func wrongTypeError(s *wire.Setting) error {
	return fmt.Errorf("it must be of type %v", strings.ToLower(s.Type.String()))
}
