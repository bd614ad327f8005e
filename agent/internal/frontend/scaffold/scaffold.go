// Package scaffold writes a new plugin: a Go module that works, with its test and a pipeline.
// Start reading at [Plugin.Write]. The files that it writes are in the folder templates.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"text/template"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

//go:embed templates
var templates embed.FS

// files names each file's template.
var files = map[string]string{
	"main.go":       "main.go.tmpl",
	"main_test.go":  "main_test.go.tmpl",
	"rollcall.toml": "rollcall.toml.tmpl",
	"go.mod":        "go.mod.tmpl",
	".gitignore":    "gitignore.tmpl",
}

// Kinds lists what can be scaffolded.
var Kinds = []string{wire.KindInput, wire.KindProcessor, wire.KindOutput}

// A name is a bare TOML key, part of a file's name, and the end of a module's path.
var validName = regexp.MustCompile(`^[a-z]([a-z0-9_-]{0,38}[a-z0-9])?$`)

// Plugin is what is to be written.
type Plugin struct {
	Kind, Name string
	SDK        SDK
}

// Program is the name of the plugin's executable, and of its module.
func (p Plugin) Program() string { return "rollcall-" + p.Kind + "-" + p.Name }

// Module is the path of the module that holds the SDK.
func (Plugin) Module() string { return module }

// Validate reports a kind or a name that cannot be used, and a folder that is not empty.
func (p Plugin) Validate(dir string) error {
	if !slices.Contains(Kinds, p.Kind) {
		return fmt.Errorf("a plugin is an input, a processor or an output, not %q%s", p.Kind, suggest.Hint(p.Kind, Kinds))
	}
	if !validName.MatchString(p.Name) {
		return fmt.Errorf(`%q cannot be a plugin's name; use up to 40 small letters, digits, "_" and "-", from a letter to a letter or digit`, p.Name)
	}

	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and was left as it is; name another folder with --dir", dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Write writes the module.
func (p Plugin) Write(dir string) error {
	contents, err := p.render()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, text := range contents {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// render returns the module's files by name.
func (p Plugin) render() (map[string][]byte, error) {
	// The usual delimiters would clash with Go's nested composite literals.
	parsed, err := template.New("").Delims("<<", ">>").ParseFS(templates, "templates/common/*", "templates/"+p.Kind+"/*")
	if err != nil {
		return nil, err
	}

	contents := map[string][]byte{}
	for name, source := range files {
		var text bytes.Buffer
		if err := parsed.ExecuteTemplate(&text, source, p); err != nil {
			return nil, err
		}
		contents[name] = text.Bytes()
	}

	if p.SDK.Dir != "" {
		// With the checksums at hand, what is in the module cache needs no network.
		contents["go.sum"], err = os.ReadFile(filepath.Join(p.SDK.Dir, "go.sum"))
		if err != nil {
			return nil, err
		}
	}
	return contents, nil
}

// Resolve has the go command add to go.mod what the SDK needs. Unlike `go mod
// tidy`, it fetches nothing that only the dependencies' own tests import.
func Resolve(dir string) error {
	cmd := exec.Command("go", "list", "-mod=mod", "-deps", "-test", ".")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOWORK=off")
	_, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return errors.New(string(bytes.TrimSpace(exit.Stderr)))
	}
	return err
}
