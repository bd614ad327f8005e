package host

import (
	"log/slog"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// A member of a fleet may read its own address from a file, and must still agree with the others on each link.
func TestFilesChangeHowALinkIsShownAndNotItsKey(t *testing.T) {
	h := New(config.Plugins{}, slog.New(slog.DiscardHandler))
	defer h.Close()
	h.AddSecrets(Secrets{Values: []string{"hunter2"}, FileTexts: []string{"10.0.0.5"}, CommandWords: map[string][]string{"exec": {"probe"}}})
	for _, c := range []struct{ inputType, link, key, shown string }{
		{"modbus", "10.0.0.5:502", "10.0.0.5:502", "(secret):502"},
		{"modbus", "probe:502", "probe:502", "probe:502"},
		{"exec", "probe#0a1b2c3d", "probe#0a1b2c3d", "(secret)"},
		{"exec", "bus#1", "bus#1", "bus#1"},
		{"sql", "db://me:hunter2@host", "db://me:(secret)@host", "db://me:(secret)@host"},
	} {
		key := h.censorOf(wire.KindInput, c.inputType).linkKey(c.link)
		if shown := h.MaskLink(c.inputType, key); key != c.key || shown != c.shown {
			t.Errorf("%s has the key %s and is shown as %s, want %s and %s", c.link, key, shown, c.key, c.shown)
		}
	}
}
