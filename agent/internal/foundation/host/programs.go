package host

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// programFinder finds plugins' programs on disk. It is safe for concurrent use,
// since a supervisor may restart a plugin during a reload.
type programFinder struct {
	config atomic.Pointer[config.Plugins]
}

func (f *programFinder) configure(plugins config.Plugins) {
	if self, err := os.Executable(); err == nil {
		plugins.Dirs = append(slices.Clone(plugins.Dirs), filepath.Dir(self))
	}
	f.config.Store(&plugins)
}

func (f *programFinder) find(program string) (string, error) {
	dirs := f.config.Load().Dirs
	isFileName := filepath.Base(program) == program // A path could lead out of the folders.
	for _, dir := range dirs {
		path, err := exec.LookPath(filepath.Join(dir, program))
		if err == nil && isFileName {
			return path, nil
		}
	}
	return "", fmt.Errorf("there is no program %s in %s", program, strings.Join(dirs, " or "))
}

// findVerified is like find, and refuses a program that does not have the checksum to which it is pinned.
func (f *programFinder) findVerified(program string) (string, error) {
	path, err := f.find(program)
	if err != nil {
		return "", err
	}
	pinned := f.config.Load().Checksums[program]
	if pinned == "" {
		return path, nil
	}

	sum, err := config.Checksum(path)
	if err != nil {
		return "", err
	}
	if sum != pinned {
		return "", fmt.Errorf("%s has the SHA-256 %s, and plugin_sha256 pins it to %s", path, sum, pinned)
	}
	return path, nil
}

// list returns the sorted names of the plugins of one kind.
func (f *programFinder) list(kind string) []string {
	var names []string
	for _, dir := range f.config.Load().Dirs {
		files, _ := os.ReadDir(dir) // A folder that cannot be read has no plugins.
		for _, file := range files {
			program := strings.TrimSuffix(file.Name(), ".exe")
			name, ok := strings.CutPrefix(program, config.ProgramName(kind, ""))
			if !ok {
				continue
			}
			if _, err := f.find(program); err == nil {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
