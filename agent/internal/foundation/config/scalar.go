package config

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/secret"
	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// types names each type of setting: in the reference, and in a mistake.
var types = map[wire.Setting_Type]struct{ name, wanted string }{
	wire.Setting_STRING:   {"string", "a string, in quotes"},
	wire.Setting_INTEGER:  {"integer", "a whole number"},
	wire.Setting_FLOAT:    {"number", "a number"},
	wire.Setting_BOOLEAN:  {"boolean", "true or false"},
	wire.Setting_DURATION: {"duration", `a duration with a unit, such as "10s"`},
	wire.Setting_SIZE:     {"size", `a size with a unit, such as "10GB"`},
	wire.Setting_PATH:     {"path", "a path, in quotes"},
	wire.Setting_TEXT:     {"string or number", "a string or a number"},
	wire.Setting_TABLE:    {"table", "a table"},
	wire.Setting_MAP:      {"table of strings", "a table"},
}

// scalar returns the value as it crosses the wire, or nil if it is refused.
func (c checker) scalar(n *node, s *wire.Setting, path string) any {
	marked := s.Secret
	given := *n
	if text, isText := n.scalar.(string); isText {
		expanded, fromFiles, err := c.loader.folder.expandWithFiles(text)
		if err != nil {
			c.refuse(n, path, err.Error())
			return nil
		}
		given.scalar = expanded
		if len(fromFiles) > 0 {
			c.noteFileTexts(s, path, expanded, fromFiles)
			s = proto.CloneOf(s)
			s.Secret = true // so that a refusal does not quote it
		}
	}
	v, err := convert(&given, s)
	if err == nil {
		v, err = constrain(v, s)
	}
	if err != nil {
		c.refuse(n, path, err.Error())
		return nil
	}
	text, _ := v.(string)
	secrets := secret.InURL(text)
	if marked && v != "" {
		secrets = append(secrets, fmt.Sprint(v))
	}
	c.secrets = append(c.secrets, secrets...)
	c.loader.config.Secrets = append(c.loader.config.Secrets, secrets...)
	if s.Type != wire.Setting_PATH || text == "-" {
		return v
	}
	text = c.loader.folder.resolve(text)
	if !c.writes || !s.Required {
		c.files = append(c.files, c.loader.checksum(text))
	}
	return text
}

// ParseFlag checks a setting that was typed on the command line.
func ParseFlag(s *wire.Setting, text string) (any, error) {
	value, err := settings.Parse(s.Type, text)
	if err != nil {
		return nil, err
	}
	if s.Type == wire.Setting_PATH && text != "-" {
		return filepath.Abs(text)
	}
	return constrain(value, s)
}

func convert(n *node, s *wire.Setting) (any, error) {
	t, known := types[s.Type]
	if !known {
		return nil, errors.New("the plugin gives this setting a type that this version of Rollcall does not know")
	}
	switch v := n.scalar.(type) {
	case string: // of any type, since variables and cells hold only text
		value, err := settings.Parse(s.Type, v)
		if err != nil && s.Secret {
			return nil, errors.New("must be " + t.wanted)
		}
		return value, err
	case int64:
		switch s.Type {
		case wire.Setting_INTEGER:
			return v, nil
		case wire.Setting_FLOAT:
			return float64(v), nil
		case wire.Setting_TEXT:
			return strconv.FormatInt(v, 10), nil
		}
	case float64:
		switch {
		case math.IsNaN(v) || math.IsInf(v, 0):
			return nil, fmt.Errorf("must be %s, not %v", t.wanted, v)
		case s.Type == wire.Setting_FLOAT:
			return v, nil
		case s.Type == wire.Setting_TEXT:
			return number(v), nil
		}
	case bool:
		if s.Type == wire.Setting_BOOLEAN {
			return v, nil
		}
	}
	return nil, fmt.Errorf("must be %s, not %s", t.wanted, n.kind())
}

func constrain(value any, s *wire.Setting) (any, error) {
	var n float64
	switch v := value.(type) {
	case string:
		if v == "" && (s.Required || s.Type == wire.Setting_PATH) {
			return nil, errors.New("must not be empty")
		}
		return choose(v, s)
	case int64:
		n = float64(v)
	case float64:
		n = v
	default:
		return value, nil
	}
	if (s.Min == nil || n >= *s.Min) && (s.Max == nil || n <= *s.Max) {
		return value, nil
	}
	if s.Secret {
		return nil, errors.New("must be " + bounds(s))
	}
	return nil, fmt.Errorf("must be %s, not %v", bounds(s), value)
}

// choose takes a choice in any letter case, and returns it as the plugin spells it.
func choose(text string, s *wire.Setting) (any, error) {
	if len(s.Choices) == 0 || slices.Contains(s.Choices, text) {
		return text, nil
	}
	if i := slices.IndexFunc(s.Choices, func(choice string) bool { return strings.EqualFold(choice, text) }); i >= 0 {
		return s.Choices[i], nil
	}
	if s.Secret {
		return nil, errors.New("must be " + choices(s.Choices))
	}
	// "float" is as near to "float16" as to "float32", and the wrong one gives values that look right.
	hint := suggest.Hint(text, s.Choices)
	nearest := suggest.Nearest(text, s.Choices)
	if suggest.Nearest(text, slices.DeleteFunc(slices.Clone(s.Choices), func(c string) bool { return c == nearest })) != "" {
		hint = ""
	}
	return nil, fmt.Errorf("must be %s, not %q%s", choices(s.Choices), text, hint)
}

func choices(list []string) string {
	quoted := make([]string, len(list))
	for i, choice := range list {
		quoted[i] = strconv.Quote(choice)
	}
	last := len(quoted) - 1
	if last < 1 {
		return strings.Join(quoted, "")
	}
	return strings.Join(quoted[:last], ", ") + " or " + quoted[last]
}

func bounds(s *wire.Setting) string {
	switch {
	case s.Min != nil && s.Max != nil:
		return fmt.Sprintf("from %s to %s", number(*s.Min), number(*s.Max))
	case s.Min != nil:
		return "at least " + number(*s.Min)
	case s.Max != nil:
		return "at most " + number(*s.Max)
	}
	return ""
}

func number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }
