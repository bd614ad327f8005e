package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/secret"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Settings is a plugin's share of one table, or of one row of a device list.
// It does not change after [Load].
type Settings struct {
	subject string // such as `input "env"`
	node    *node
	values  map[string]any // as they cross the wire
	secrets []string
	files   []string // a checksum for each path
	// fileTexts are those of the whole pipeline.
	fileTexts *fileTexts
	// commandWords are the arguments that the texts of files can become.
	commandWords []string
	// writes is set for an output, whose required path is the file that it writes.
	writes bool
	// lacking is set when one of the plugin's keys was refused or misspelled.
	lacking bool

	input *Settings // of a device
	// common lists an input's lists and tables that none of its devices sets.
	common []string
}

// JSON returns the plugin's own settings as they cross the wire. A refused
// setting is absent, and a refused item of a list is null.
func (s *Settings) JSON() []byte {
	if len(s.values) == 0 {
		return []byte("{}")
	}
	object, _ := json.Marshal(s.values) // it holds only finite scalars, in maps and slices
	return object
}

// Blame places a mistake in the setting at path, such as "points[2].register",
// or in the whole table if path is empty. A setting that is absent is blamed on
// the nearest table around it. A device's setting that stands on its input is
// blamed there, in the same words for every device. Blame returns nothing if
// [Load] has reported the path or one around it, nor for a whole table that the
// plugin saw without a setting that the user meant to give.
func (s *Settings) MistakesAt(path, message string) Mistakes {
	steps := strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
	owner := s
	if len(steps) > 0 {
		owner = s.owner(steps[0])
	}
	n, reported := find(owner.node, steps)
	if reported || path == "" && s.lacking {
		return nil
	}
	return Mistakes{owner.mistake(n, path, s.hideSecrets(message))}
}

// BlameFile places a mistake on a line of a file that a setting names.
func (c *Config) MistakeInFile(file string, line int, message string) Mistake {
	return place{c.folder.show(file), line}.mistake(c.agent.fileTexts.redact(message))
}

// owner returns the settings on which the key stands, or belongs.
func (s *Settings) owner(key string) *Settings {
	if s.input != nil && !s.node.mentions(key) && (s.input.node.mentions(key) || slices.Contains(s.input.common, key)) {
		return s.input
	}
	return s
}

// find follows the steps as far as they lead.
func find(n *node, steps []string) (last *node, reported bool) {
	for _, step := range steps {
		next := n.fields[step]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(n.items) {
			next = n.items[i]
		}
		if next == nil {
			return n, n.failed(step)
		}
		n = next
		if n.reported {
			return n, true
		}
	}
	return n, false
}

func (s *Settings) mistake(n *node, path, message string) Mistake {
	switch {
	case n.column != "":
		return n.mistake(fmt.Sprintf("%s, column %q: %s", s.subject, n.column, message))
	case path == "":
		return n.mistake(s.subject + ": " + message)
	}
	return n.mistake(s.subject + ": " + path + ": " + message)
}

// hideSecrets guards against a plugin that quotes a secret in its message.
func (s *Settings) hideSecrets(message string) string {
	secrets := s.secrets
	if s.input != nil {
		secrets = slices.Concat(secrets, s.input.secrets)
	}
	return s.fileTexts.redact(secret.NewRedactor(secrets, nil).Redact(message))
}

// Fingerprint changes with the settings, and with the contents of the files that they name.
func (s *Settings) Fingerprint() string {
	return string(s.JSON()) + strings.Join(s.files, ",")
}

func lookup(list []*wire.Setting, key string) *wire.Setting {
	for _, s := range list {
		if s.Name == key {
			return s
		}
	}
	return nil
}

func keysOf(list []*wire.Setting) []string {
	keys := make([]string, len(list))
	for i, s := range list {
		keys[i] = s.Name
	}
	return keys
}

func isScalar(s *wire.Setting) bool {
	return !s.List && s.Type != wire.Setting_TABLE && s.Type != wire.Setting_MAP
}
