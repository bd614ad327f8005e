package host

import (
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/secret"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Secrets is what a pipeline holds that plugins must not repeat.
type Secrets struct {
	Values    []string
	FileTexts []string
	// Words holds, by type of input, the pieces of files' texts that only that plugin has.
	CommandWords map[string][]string
}

// censor makes a plugin's words fit to be stored and shown. Its zero value knows no secret.
type censor struct {
	redactor atomic.Pointer[secret.Redactor]
	// secretsOnly leaves the texts of files.
	secretsOnly atomic.Pointer[secret.Redactor]
}

// AddSecrets adds to what is masked. Earlier texts stay, since the plugins that had them may too.
func (h *Host) AddSecrets(more Secrets) {
	h.hiding.Lock()
	defer h.hiding.Unlock()
	h.hidden.Values = union(h.hidden.Values, more.Values)
	h.hidden.FileTexts = union(h.hidden.FileTexts, more.FileTexts)
	for inputType, words := range more.CommandWords {
		h.hidden.CommandWords[inputType] = union(h.hidden.CommandWords[inputType], words)
	}
	h.secretsOnly.Store(secret.NewRedactor(h.hidden.Values, nil))
	h.redactor.Store(secret.NewRedactor(h.hidden.Values, h.hidden.FileTexts))
	for inputType, c := range h.inputCensors {
		h.updateCensor(inputType, c)
	}
}

// censorOf returns the censor for all processes of a plugin.
func (h *Host) censorOf(kind, name string) *censor {
	if kind != wire.KindInput {
		return &h.censor
	}
	h.hiding.Lock()
	defer h.hiding.Unlock()
	if h.inputCensors[name] == nil {
		h.inputCensors[name] = &censor{}
		h.updateCensor(name, h.inputCensors[name])
	}
	return h.inputCensors[name]
}

// updateCensor needs h.hiding.
func (h *Host) updateCensor(inputType string, c *censor) {
	redactor := h.redactor.Load()
	if words := h.hidden.CommandWords[inputType]; len(words) > 0 {
		redactor = secret.NewRedactor(h.hidden.Values, slices.Concat(h.hidden.FileTexts, words))
	}
	c.redactor.Store(redactor)
	c.secretsOnly.Store(h.secretsOnly.Load())
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (c *censor) hide(text string) string { return c.redactor.Load().Redact(text) }

// linkKey returns what tells a link from others, in this agent and in its fleet. It keeps the
// texts of files, since which of those are masked differs between members and across reloads.
// So it must not be shown without [Host.MaskLink].
func (c *censor) linkKey(link string) string { return c.secretsOnly.Load().Redact(link) }

// linkChecksum matches the end of a link that a plugin has summed from
// its settings. A short password in those could be worked out from it.
var linkChecksum = regexp.MustCompile(`#[0-9a-f]{8}$`)

// MaskLink returns the part of a link that may be shown. Two links can have the same.
func (h *Host) MaskLink(inputType, link string) string {
	return h.censorOf(wire.KindInput, inputType).hide(linkChecksum.ReplaceAllString(link, ""))
}
