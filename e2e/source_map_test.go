package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// The pages for contributors point into the source, which moves more often than they are read.
func TestThePagesForContributorsNameCodeThatExists(t *testing.T) {
	// This matches a path, with the function that the text says is in it.
	reference := regexp.MustCompile("(?:`(\\w+)` in )?`([a-z0-9]+/[a-z_./]*)`")
	for _, page := range []string{"../docs/architecture.md", "../CONTRIBUTING.md"} {
		matches := reference.FindAllStringSubmatch(readFile(t, page), -1)
		if len(matches) == 0 {
			t.Errorf("%s names no source", page)
		}
		for _, match := range matches {
			function := match[1]
			path := filepath.Join("../agent/internal", match[2])
			if _, err := os.Stat(path); err != nil {
				path = filepath.Join("..", match[2])
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s names %s, which does not exist", page, match[2])
				continue
			}
			if function == "" {
				continue
			}
			declaration := regexp.MustCompile(`(?m)^func (\(.*?\) )?` + function + `\b`)
			if !declaration.MatchString(readFile(t, path)) {
				t.Errorf("%s says that %s is in %s, and it is not", page, function, match[2])
			}
		}
	}
}
