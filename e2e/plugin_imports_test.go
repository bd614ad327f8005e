package e2e

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

const modulePath = "github.com/rollcall-agent/rollcall"

// A third party can then do all that our own plugins do.
func TestOurPluginsImportOnlyTheSDKAndTheirOwnPackages(t *testing.T) {
	for _, kind := range []string{"inputs", "processors", "outputs"} {
		folders, err := filepath.Glob(filepath.Join("..", "plugins", kind, "*"))
		if err != nil || len(folders) == 0 {
			t.Fatalf("there are no %s: %v", kind, err)
		}
		for _, folder := range folders {
			plugin := path.Join(modulePath, "plugins", kind, filepath.Base(folder))
			for _, imported := range shippedImports(t, folder) {
				allowed := isUnder(imported, modulePath+"/plugins/sdk") || isUnder(imported, plugin)
				if isUnder(imported, modulePath) && !allowed {
					t.Errorf("%s imports %s", plugin, imported)
				}
			}
		}
	}
}

func isUnder(importPath, root string) bool {
	return importPath == root || strings.HasPrefix(importPath, root+"/")
}

// shippedImports returns what the Go files under a folder import on any platform, leaving out its tests.
func shippedImports(t *testing.T, folder string) []string {
	t.Helper()
	var imports []string
	err := filepath.WalkDir(folder, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			if err != nil {
				return err
			}
			imports = append(imports, imported)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}
