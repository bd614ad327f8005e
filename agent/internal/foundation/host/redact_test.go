package host

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// A member of a fleet may read its own address from a file, and must still agree with the others on each link.
func TestFilesChangeHowALinkIsShownAndNotItsKey(t *testing.T) {
	h := New(config.Plugins{}, slog.New(slog.DiscardHandler))
	defer h.Close()
	h.AddSecrets(Secrets{
		Values:       []string{"hunter2"},
		FileTexts:    []string{"10.0.0.5"},
		CommandWords: map[string][]string{"exec": {"probe"}},
	})
	for _, c := range []struct{ inputType, link, key, shown string }{
		{"modbus", "10.0.0.5:502", "10.0.0.5:502", "(secret):502"},
		{"modbus", "probe:502", "probe:502", "probe:502"},
		{"exec", "probe#0a1b2c3d", "probe#0a1b2c3d", "(secret)"},
		{"exec", "bus#1", "bus#1", "bus#1"},
		{"sql", "db://me:hunter2@host", "db://me:(secret)@host", "db://me:(secret)@host"},
	} {
		key := h.secrets.redactorFor(wire.KindInput, c.inputType).linkKey(c.link)
		if shown := h.MaskLink(c.inputType, key); key != c.key || shown != c.shown {
			t.Errorf("%s has the key %s and is shown as %s, want %s and %s", c.link, key, shown, c.key, c.shown)
		}
	}
}

func TestEachPluginHasItsOwnTextsMasked(t *testing.T) {
	secrets := newSecretRegistry()
	secrets.add(Secrets{
		Values:       []string{"hunter2"},
		FileTexts:    []string{"from-a-file"},
		CommandWords: map[string][]string{"exec": {"horse"}},
	})
	const message = "hunter2, from-a-file, horse"
	for _, c := range []struct{ kind, name, want string }{
		{wire.KindInput, "exec", "(secret), (secret), (secret)"},
		{wire.KindInput, "modbus", "(secret), (secret), horse"},
		{wire.KindProcessor, "exec", "(secret), (secret), horse"},
		{wire.KindOutput, "exec", "(secret), (secret), horse"},
	} {
		if got := secrets.redactorFor(c.kind, c.name).redact(message); got != c.want {
			t.Errorf("the %s %s: got %q, want %q", c.kind, c.name, got, c.want)
		}
	}
}

// A plugin keeps running across a reload, and may repeat the old pipeline's secrets as well as the new one's.
func TestARunningPluginsRedactorLearnsNewSecretsAndKeepsOldOnes(t *testing.T) {
	secrets := newSecretRegistry()
	input := secrets.redactorFor(wire.KindInput, "exec")
	output := secrets.redactorFor(wire.KindOutput, "file")
	const message = "old-token new-token old-word new-word"
	if got := input.redact(message); got != message {
		t.Errorf("with no secret: got %q", got)
	}

	secrets.add(Secrets{Values: []string{"old-token"}, CommandWords: map[string][]string{"exec": {"old-word"}}})
	secrets.add(Secrets{Values: []string{"new-token"}, CommandWords: map[string][]string{"exec": {"new-word"}}})
	if got := input.redact(message); got != "(secret) (secret) (secret) (secret)" {
		t.Errorf("the input: got %q", got)
	}
	if got := output.redact(message); got != "(secret) (secret) old-word new-word" {
		t.Errorf("the output: got %q", got)
	}
}

func TestASecretAtTheCutLeavesNoPartBehind(t *testing.T) {
	const token = "Zq7-token-0123456789"
	secrets := newSecretRegistry()
	secrets.add(Secrets{Values: []string{token}})
	for limit, clean := range map[int]func(string) string{
		maxReasonBytes: secrets.common.cleanReason,
		maxLineBytes:   secrets.common.cleanLine,
	} {
		for shown := 1; shown < len(token); shown++ {
			got := clean(strings.Repeat(".", limit-shown) + token + strings.Repeat(".", 50))
			if strings.Contains(got, "Z") || len(got) != limit+len("…") {
				t.Errorf("cut %d bytes into the secret: got %d bytes that end in %q", shown, len(got), got[len(got)-30:])
			}
		}
	}
}

func TestASecretThatAPluginPrintsInPiecesIsMasked(t *testing.T) {
	secrets := newSecretRegistry()
	secrets.add(Secrets{Values: []string{"hunter2-key"}})
	var log strings.Builder
	stderr := &lineWriter{log: newPluginLog(secrets.common, slog.New(slog.NewTextHandler(&log, nil)))}
	fmt.Fprint(stderr, "the key hunt")
	fmt.Fprint(stderr, "er2-key is wrong\n")
	if !strings.Contains(log.String(), `"the key (secret) is wrong"`) {
		t.Errorf("the log is %q", log.String())
	}
}
