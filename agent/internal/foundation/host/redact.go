package host

import (
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/secret"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Secrets is what a pipeline holds that plugins must not repeat.
type Secrets struct {
	// Values are those of the settings that are marked secret, and the passwords in URLs.
	Values []string
	// FileTexts are what ${file:PATH} has put into settings.
	FileTexts []string
	// CommandWords holds, by type of input, the command-line arguments that come from FileTexts. They are masked only
	// in the messages of that input's plugin.
	CommandWords map[string][]string
}

// secretRegistry collects the secrets of every pipeline that the agent has loaded,
// and keeps the plugins' redactors up to date with them.
type secretRegistry struct {
	// common is for processors and outputs.
	common *redactor

	mu    sync.Mutex
	known Secrets
	// linkValues are masked in the keys of links. They are the known values, less those of discarded pipelines.
	linkValues []string
	// inputs has a redactor for each type of input, which also masks that type's command words.
	inputs map[string]*redactor
}

func newSecretRegistry() *secretRegistry {
	return &secretRegistry{
		common: &redactor{},
		known:  Secrets{CommandWords: map[string][]string{}},
		inputs: map[string]*redactor{},
	}
}

func (s *secretRegistry) add(secrets Secrets) (restoreLinkKeys func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known.Values = union(s.known.Values, secrets.Values)
	s.known.FileTexts = union(s.known.FileTexts, secrets.FileTexts)
	for inputType, words := range secrets.CommandWords {
		s.known.CommandWords[inputType] = union(s.known.CommandWords[inputType], words)
	}

	previous := s.linkValues
	s.linkValues = union(previous, secrets.Values)
	s.updateLocked()

	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.linkValues = previous
		s.updateLocked()
	}
}

func (s *secretRegistry) updateLocked() {
	s.common.valuesOnly.Store(secret.NewRedactor(s.linkValues, nil))
	s.common.all.Store(secret.NewRedactor(s.known.Values, s.known.FileTexts))
	for inputType := range s.inputs {
		s.updateInputLocked(inputType)
	}
}

// redactorFor returns the redactor that all processes of a plugin share.
func (s *secretRegistry) redactorFor(kind, name string) *redactor {
	if kind != wire.KindInput {
		return s.common
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inputs[name] == nil {
		s.inputs[name] = &redactor{}
		s.updateInputLocked(name)
	}
	return s.inputs[name]
}

func (s *secretRegistry) updateInputLocked(inputType string) {
	all := s.common.all.Load()
	if words := s.known.CommandWords[inputType]; len(words) > 0 {
		all = secret.NewRedactor(s.known.Values, slices.Concat(s.known.FileTexts, words))
	}
	s.inputs[inputType].all.Store(all)
	s.inputs[inputType].valuesOnly.Store(s.common.valuesOnly.Load())
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// redactor makes a plugin's texts fit to be stored and shown. It is safe for
// concurrent use, and its zero value knows no secret.
type redactor struct {
	all atomic.Pointer[secret.Redactor]
	// valuesOnly is for the keys of links. It leaves the texts of files as they are.
	valuesOnly atomic.Pointer[secret.Redactor]
}

func (r *redactor) redact(text string) string {
	return r.all.Load().Redact(text)
}

// cleanReason masks before it truncates, since a secret is harder to recognize once it is cut.
func (r *redactor) cleanReason(reason string) string {
	return truncate(r.redact(reason), maxReasonBytes)
}

// cleanLine is like cleanReason, for a line of a log or of a plan.
func (r *redactor) cleanLine(line string) string {
	return truncate(r.redact(line), maxLineBytes)
}

// cleanLines cleans each line in place, and returns the list.
func (r *redactor) cleanLines(lines []string) []string {
	for i, line := range lines {
		lines[i] = r.cleanLine(line)
	}
	return lines
}

// linkKey returns the key that identifies a link, in this agent and in any other. It does not mask texts from files,
// since the set of those differs between agents and across reloads. So a key must go through [Host.MaskLink] before it
// is shown.
func (r *redactor) linkKey(link string) string {
	return r.valuesOnly.Load().Redact(link)
}

// linkChecksum matches the checksum of its settings that a plugin may append to a link. The checksum is not shown,
// since a short password among the settings could be worked out from it.
var linkChecksum = regexp.MustCompile(`#[0-9a-f]{8}$`)

func (r *redactor) maskLink(link string) string {
	return r.redact(linkChecksum.ReplaceAllString(link, ""))
}
