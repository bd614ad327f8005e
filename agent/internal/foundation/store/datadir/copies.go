package datadir

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
)

// ReplacedSuffix ends the name of a copy while a new one takes its place. If a crash interrupts that, the copy is
// still found under this name.
const ReplacedSuffix = ".replaced"

// copyName has no lower case, since some file systems ignore case. Its minimum length rules out the names that Windows
// reserves.
var copyName = regexp.MustCompile(`^[A-Z0-9][A-Z0-9-]{7,63}$`)

// IsCopyName reports whether a copy can be kept under a name. Such a name is safe to use in a path.
func IsCopyName(name string) bool { return copyName.MatchString(name) }

// Copies returns the names of the whole copies of other stores in the folder, in order.
func (d Dir) Copies() ([]string, error) {
	files, err := os.ReadDir(d.Path(CopiesDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, file := range files {
		name := strings.TrimSuffix(file.Name(), ReplacedSuffix)
		if file.IsDir() && IsCopyName(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Copy returns the folder of a copy. The name must pass [IsCopyName].
func (d Dir) Copy(name string) Dir {
	path := d.Path(CopiesDir, name)
	if !Exists(path) && Exists(path+ReplacedSuffix) {
		return Dir(path + ReplacedSuffix)
	}
	return Dir(path)
}
