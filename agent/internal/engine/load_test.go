package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPanicWhileThePipelineLoadsIsAMistake(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rollcall.toml")
	must(t, os.WriteFile(path, []byte("[[inputs.modbus]]\n"), 0o600))
	// An engine with no host panics when it looks for the plugin.
	e := &Engine{path: path, log: quiet}
	p, mistakes := e.load(&Pipeline{})
	if p == nil || len(mistakes) != 1 || !strings.Contains(mistakes[0].Message, "a fault in Rollcall") {
		t.Errorf("the pipeline is %v, and the mistakes are %v", p, mistakes)
	}
}
