package scaffold

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
)

const module = "github.com/rollcall-agent/rollcall"

// SDK is where a new module gets the SDK from.
type SDK struct {
	Dir         string // its source, or "" for a published version
	Version, Go string
}

var goLine = regexp.MustCompile(`(?m)^go (\S+)`)

// SDKAt returns the SDK in a checkout of Rollcall, or in an installed copy of its source.
func SDKAt(dir string) (SDK, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return SDK{}, err
	}
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod")) // with none, nothing matches
	version := goLine.FindSubmatch(text)
	if version == nil || !strings.Contains(string(text), "module "+module) {
		return SDK{}, fmt.Errorf("%s does not hold Rollcall's go.mod", dir)
	}
	return SDK{Dir: filepath.ToSlash(dir), Version: "v0.0.0", Go: string(version[1])}, nil
}

// FindSDK returns the SDK that goes with this program: the source that is
// installed with it, the checkout that it was built in, or the version that
// `go install` fetched.
func FindSDK() (SDK, error) {
	for _, dir := range sourceDirs() {
		if sdk, err := SDKAt(dir); err == nil {
			return sdk, nil
		}
	}

	// Only a module that was fetched has a checksum.
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Sum == "" {
		return SDK{}, errors.New("the SDK's source is not installed with this program; name a checkout of Rollcall with --sdk")
	}
	goVersion := strings.TrimPrefix(strings.Fields(info.GoVersion)[0], "go")
	return SDK{Version: info.Main.Version, Go: goVersion}, nil
}

// sourceDirs returns the folders that may hold this program's source.
func sourceDirs() []string {
	var dirs []string
	if self, err := os.Executable(); err == nil {
		dirs = append(dirs, filepath.Join(self, "../../share/rollcall/sdk"))
	}

	// The path of this file is not absolute if the program was built with -trimpath.
	_, thisFile, _, _ := runtime.Caller(0)
	isInModuleCache := strings.Contains(thisFile, module+"@")
	if filepath.IsAbs(thisFile) && !isInModuleCache {
		dirs = append(dirs, filepath.Join(thisFile, "../../../../.."))
	}
	return dirs
}
