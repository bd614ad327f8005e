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

// stdioPath stands for standard input or output, and so is not resolved like other paths.
const stdioPath = "-"

// typeNames names each type of setting: in the reference, and in a mistake that says what a value must be.
var typeNames = map[wire.Setting_Type]struct{ inReference, inMistake string }{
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

// checkScalar returns the value as it crosses the wire, or nil if it is refused.
func (c checker) checkScalar(n *node, s *wire.Setting, path string) any {
	value, err := c.parseScalar(n, s, path)
	if err != nil {
		c.refuse(n, path, err.Error())
		return nil
	}

	text, _ := value.(string)
	secrets := secret.InURL(text)
	if s.Secret && value != "" {
		secrets = append(secrets, fmt.Sprint(value))
	}
	c.secrets = append(c.secrets, secrets...)
	c.doc.secrets = append(c.doc.secrets, secrets...)

	if s.Type != wire.Setting_PATH || text == stdioPath {
		return value
	}
	file := c.doc.folder.resolve(text)
	// An output's required path is the file that it writes, whose content is no part of its settings.
	if !c.isOutput || !s.Required {
		c.fileChecksums = append(c.fileChecksums, c.doc.checksum(file))
	}
	return file
}

// parseScalar expands a value's variables, converts it to the setting's type, and checks it against its rules.
func (c checker) parseScalar(n *node, s *wire.Setting, path string) (any, error) {
	expandedNode := *n
	if text, ok := n.scalar.(string); ok {
		expanded, fromFiles, err := c.doc.folder.expandWithFiles(text)
		if err != nil {
			return nil, err
		}
		expandedNode.scalar = expanded
		if len(fromFiles) > 0 {
			c.noteFileTexts(s, path, expanded, fromFiles)
			s = proto.CloneOf(s)
			s.Secret = true // This keeps a refusal from quoting the file's text.
		}
	}

	value, err := convertScalar(&expandedNode, s)
	if err != nil {
		return nil, err
	}
	return applyRules(value, s)
}

// ParseFlag checks a setting that was typed on the command line.
func ParseFlag(s *wire.Setting, text string) (any, error) {
	value, err := settings.Parse(s.Type, text)
	if err != nil {
		return nil, err
	}
	if s.Type == wire.Setting_PATH && text != stdioPath {
		return filepath.Abs(text)
	}
	return applyRules(value, s)
}

func convertScalar(n *node, s *wire.Setting) (any, error) {
	names, ok := typeNames[s.Type]
	if !ok {
		return nil, errors.New("the plugin gives this setting a type that this version of Rollcall does not know")
	}

	switch v := n.scalar.(type) {
	case string: // A string can stand for any type, since variables and cells hold only text.
		value, err := settings.Parse(s.Type, v)
		if err != nil && s.Secret {
			return nil, errors.New("must be " + names.inMistake)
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
			return nil, fmt.Errorf("must be %s, not %v", names.inMistake, v)
		case s.Type == wire.Setting_FLOAT:
			return v, nil
		case s.Type == wire.Setting_TEXT:
			return formatNumber(v), nil
		}
	case bool:
		if s.Type == wire.Setting_BOOLEAN {
			return v, nil
		}
	}
	return nil, fmt.Errorf("must be %s, not %s", names.inMistake, n.kind())
}

// applyRules checks a value against its setting's choices or bounds.
func applyRules(value any, s *wire.Setting) (any, error) {
	inBounds := true
	switch v := value.(type) {
	case string:
		if v == "" && (s.Required || s.Type == wire.Setting_PATH) {
			return nil, errors.New("must not be empty")
		}
		return matchChoice(v, s)
	case int64:
		inBounds = isInBounds(float64(v), s)
	case float64:
		inBounds = isInBounds(v, s)
	}

	if inBounds {
		return value, nil
	}
	if s.Secret {
		return nil, errors.New("must be " + formatBounds(s))
	}
	return nil, fmt.Errorf("must be %s, not %v", formatBounds(s), value)
}

func isInBounds(n float64, s *wire.Setting) bool {
	return (s.Min == nil || n >= *s.Min) && (s.Max == nil || n <= *s.Max)
}

// matchChoice takes a choice in any letter case, and returns it as the plugin spells it.
func matchChoice(text string, s *wire.Setting) (any, error) {
	if len(s.Choices) == 0 || slices.Contains(s.Choices, text) {
		return text, nil
	}
	for _, choice := range s.Choices {
		if strings.EqualFold(choice, text) {
			return choice, nil
		}
	}
	if s.Secret {
		return nil, errors.New("must be " + formatChoices(s.Choices))
	}
	return nil, fmt.Errorf("must be %s, not %q%s", formatChoices(s.Choices), text, choiceHint(text, s.Choices))
}

// choiceHint suggests a choice only if no other is near too. "float" is as near
// to "float16" as to "float32", and the wrong one gives values that look right.
func choiceHint(text string, choices []string) string {
	nearest := suggest.Nearest(text, choices)
	others := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return choice == nearest })
	if suggest.Nearest(text, others) != "" {
		return ""
	}
	return suggest.Hint(text, choices)
}

// formatChoices returns a text such as `"a", "b" or "c"`.
func formatChoices(choices []string) string {
	quoted := make([]string, len(choices))
	for i, choice := range choices {
		quoted[i] = strconv.Quote(choice)
	}
	if len(quoted) < 2 {
		return strings.Join(quoted, "")
	}
	last := len(quoted) - 1
	return strings.Join(quoted[:last], ", ") + " or " + quoted[last]
}

func formatBounds(s *wire.Setting) string {
	switch {
	case s.Min != nil && s.Max != nil:
		return fmt.Sprintf("from %s to %s", formatNumber(*s.Min), formatNumber(*s.Max))
	case s.Min != nil:
		return "at least " + formatNumber(*s.Min)
	case s.Max != nil:
		return "at most " + formatNumber(*s.Max)
	}
	return ""
}

func formatNumber(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }
