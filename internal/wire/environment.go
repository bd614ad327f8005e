package wire

import (
	"os"
	"runtime"
	"slices"
	"strings"
)

// maxSocketRootBytes leaves room for a folder and a name within the limit of about 100 bytes on a socket's path.
const maxSocketRootBytes = 60

// inheritedVariables are those that a plugin gets, besides the locale's.
var inheritedVariables = []string{
	"PATH", "HOME", "TMPDIR", "TZ", "LANG", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
	"GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG", "GORACE",
	// Without these, a program on Windows opens no socket, or finds no program or folder.
	"SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP",
	"USERPROFILE", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA",
}

// Environment is what a plugin sees of this process's. Secrets reach a plugin
// only through its own settings.
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return !slices.Contains(inheritedVariables, name) && !strings.HasPrefix(name, "LC_")
	})
}

// SocketRoot is the folder for plugins' sockets, whose paths must be short.
func SocketRoot() string {
	if temp := os.TempDir(); len(temp) <= maxSocketRootBytes || runtime.GOOS == "windows" {
		return temp
	}
	return "/tmp"
}
