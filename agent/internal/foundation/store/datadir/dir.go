// Package datadir knows the names in a data folder, and works on its files without regard
// to what they hold: the lock, sizes, small files with a checksum, and files set aside.
//
// Start with [Dir]. docs/store.md lists the files.
package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// The names in a data folder, besides those of the databases, which their schemas have.
const (
	IdentityFile       = "store.json"
	CatalogFile        = "catalog.json"
	HighWaterFile      = "mark.json"
	PostponedFile      = "postponed.json"
	DeviceListsFile    = "device_lists.json"
	FormerBacklogsFile = "former_backlogs.json"
	LockFile           = "lock"
	BallastFile        = "ballast"
	ReadingsDir        = "readings"
	StreamsDir         = "streams"
	OutputsDir         = "outputs"
	DamagedDir         = "damaged"
	SuspectsDir        = "suspects"
	CopiesDir          = "copies"
	MemberFile         = "member.json"
)

// Everything in a data folder is private to the agent's user.
const (
	FileMode = 0o600
	DirMode  = 0o700
)

// Dir is the path of a data folder.
type Dir string

// Path returns the path of a file in the folder or, with no names, of the folder itself.
func (d Dir) Path(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// SegmentIDs lists the segments in a subfolder, oldest first.
func (d Dir) SegmentIDs(subfolder string) ([]int64, error) {
	files, err := os.ReadDir(d.Path(subfolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []int64
	for _, file := range files {
		name, ok := strings.CutSuffix(file.Name(), ".db")
		id, err := strconv.ParseInt(name, 10, 64)
		if ok && err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// RemoveDrafts removes the files that a crash left half made.
func (d Dir) RemoveDrafts() {
	for _, subfolder := range []string{"", ReadingsDir, StreamsDir} {
		files, _ := os.ReadDir(d.Path(subfolder))
		for _, file := range files {
			if filepath.Ext(file.Name()) == sqlite.DraftSuffix {
				_ = sqlite.Remove(d.Path(subfolder, file.Name())) // A draft that stays only takes space.
			}
		}
	}
}

// FileSize returns -1 for a file that is not there.
func FileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return info.Size()
}

// Exists reports whether there is a file at path.
func Exists(path string) bool { return FileSize(path) >= 0 }
