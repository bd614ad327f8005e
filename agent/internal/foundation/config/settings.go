package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/secret"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Settings is the part of one table, or of one row of a device list, that belongs to a plugin. It does not change after
// [Load].
type Settings struct {
	subject string // such as `input "env"`
	node    *node
	values  map[string]any // as they cross the wire
	// tagValues are the settings that a device's tags give.
	tagValues map[string]any
	// fileChecksums has one for each file that the settings name for the plugin to read.
	fileChecksums []string
	isOutput      bool
	// hasRefusedKey is set when one of the plugin's keys was refused or misspelled.
	hasRefusedKey bool

	secrets []string
	// fileTexts are those of the whole pipeline.
	fileTexts *fileTexts
	// commandWords are the arguments that the texts of files can become.
	commandWords []string

	// input is set for a device, and has the settings of its input.
	input *Settings
	// inputOnlyKeys is set for an input. It has the keys of lists and tables that none of its devices sets.
	inputOnlyKeys []string
}

// JSON returns the plugin's own settings as they cross the wire. A refused
// setting is absent, and a refused item of a list is null.
func (s *Settings) JSON() []byte {
	if len(s.tagValues) == 0 {
		return marshalValues(s.values)
	}
	all := maps.Clone(s.tagValues)
	maps.Copy(all, s.values)
	return marshalValues(all)
}

func marshalValues(values map[string]any) []byte {
	if len(values) == 0 {
		return []byte("{}")
	}
	object, _ := json.Marshal(values) // It holds only finite scalars, in maps and slices.
	return object
}

// Fingerprint changes with the settings, and with the contents of the files that they name. A device's tags are
// compared apart from it.
func (s *Settings) Fingerprint() string {
	return string(marshalValues(s.values)) + strings.Join(s.fileChecksums, ",")
}

// PortableFingerprint is [Settings.Fingerprint] without the pipeline's folder, and so the same on another machine.
func (c *Config) PortableFingerprint(s *Settings) string { return c.withoutFolder(s.Fingerprint()) }

// PortableValues is [Config.PortableFingerprint] without the contents of files, which another machine may lack.
func (c *Config) PortableValues(s *Settings) string {
	return c.withoutFolder(string(marshalValues(s.values)))
}

func (c *Config) withoutFolder(fingerprint string) string {
	// A setting can be the folder itself, as a script's working folder is by default.
	folder, _ := json.Marshal(c.folder.absolute) // A string always marshals.
	fingerprint = strings.ReplaceAll(fingerprint, string(folder), `"."`)

	quoted, _ := json.Marshal(c.folder.absolute + string(filepath.Separator)) // A string always marshals.
	startOfPath := strings.TrimSuffix(string(quoted), `"`)
	return strings.ReplaceAll(fingerprint, startOfPath, `"`)
}

// MistakesAt returns a mistake that is located at the setting with this path, such as "points[2].register", or at the
// whole table if path is empty. If the setting is absent, the mistake is at the nearest table around it. If a device
// inherits the setting, the mistake is at the input, and has the same words for every device.
//
// It returns nothing if [Load] has already refused the path or a table around it. For an empty path it also returns
// nothing if any of the plugin's keys was refused, since the plugin then saw an incomplete table.
func (s *Settings) MistakesAt(path, message string) Mistakes {
	if path == "" && s.hasRefusedKey {
		return nil
	}
	steps := strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
	owner := s
	if len(steps) > 0 {
		owner = s.ownerOf(steps[0])
	}
	n, refused := followPath(owner.node, steps)
	if refused {
		return nil
	}
	return Mistakes{owner.mistake(n, path, s.redact(message))}
}

// MistakeInFile places a mistake on a line of a file that a setting names.
func (c *Config) MistakeInFile(file string, line int, message string) Mistake {
	at := location{file: c.folder.displayPath(file), line: line}
	return at.mistake(c.fileTexts.redact(message))
}

// ownerOf returns the settings in which a device's key is given, or should be: the device's own, or its input's.
func (s *Settings) ownerOf(key string) *Settings {
	if s.input == nil || s.node.mentions(key) {
		return s
	}
	if s.input.node.mentions(key) || slices.Contains(s.input.inputOnlyKeys, key) {
		return s.input
	}
	return s
}

// followPath follows keys and indexes as far as they lead, and reports whether it met a refused value.
func followPath(n *node, steps []string) (last *node, refused bool) {
	for _, step := range steps {
		next := n.fields[step]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(n.items) {
			next = n.items[i]
		}
		if next == nil {
			return n, n.isRefused(step)
		}
		if next.refused {
			return next, true
		}
		n = next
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

// redact guards against a plugin that quotes a secret in its message.
func (s *Settings) redact(message string) string {
	secrets := s.secrets
	if s.input != nil {
		secrets = slices.Concat(secrets, s.input.secrets)
	}
	message = secret.NewRedactor(secrets, nil).Redact(message)
	return s.fileTexts.redact(message)
}

// lookup returns the description of a key, or nil.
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

// withChoices returns the keys with a limit on what one key's list can hold.
func withChoices(keys []*wire.Setting, key string, choices []string) []*wire.Setting {
	keys = slices.Clone(keys)
	for i, s := range keys {
		if s.Name == key {
			keys[i] = &wire.Setting{Name: s.Name, Type: s.Type, List: true, Help: s.Help, Choices: choices}
		}
	}
	return keys
}
