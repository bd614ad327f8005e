package e2e

import (
	"os"
	"os/exec"
	"testing"
)

// pluginModule is a site that holds the Go module of a third party's plugin.
type pluginModule struct {
	*site
}

// newPluginModule scaffolds a plugin outside the repository, and builds it.
func newPluginModule(t *testing.T, kind, name string) *pluginModule {
	s := &pluginModule{site: newSite(t, "")}
	s.Env = append(s.Env, "GOPROXY=off")
	if output := s.expect(0, "scaffold", kind, name, "--dir", s.Dir); output.Stderr != "" {
		t.Fatal(output.Stderr)
	}
	// With the flags of TestMain, most packages are in the build cache already.
	s.goCommand(append([]string{"build"}, buildFlags...)...)
	return s
}

func (m *pluginModule) goCommand(args ...string) string {
	m.t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir = m.Dir
	cmd.Env = append(os.Environ(), m.Env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		m.t.Fatalf("go %s: %v\n%s", args[0], err, out)
	}
	return string(out)
}
