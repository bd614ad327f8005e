package datadir

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// Suspect asks the agent to check a file. Any process can call it. If the
// note cannot be written, the agent finds the damage when it reads the file.
func (d Dir) Suspect(file string) {
	_ = os.WriteFile(d.suspectPath(file), nil, FileMode)
}

// ClearSuspect removes the note about a file, if there is one.
func (d Dir) ClearSuspect(file string) { _ = os.Remove(d.suspectPath(file)) }

func (d Dir) suspectPath(file string) string { return d.Path(SuspectsDir, url.PathEscape(file)) }

// Suspects returns the files in which damage has been met, and which the agent has yet to check.
func (d Dir) Suspects() []string {
	notes, _ := os.ReadDir(d.Path(SuspectsDir))
	var files []string
	for _, note := range notes {
		if file, err := url.PathUnescape(note.Name()); err == nil {
			files = append(files, file)
		}
	}
	return files
}

// SetAside keeps a damaged database for later examination, as a hard link in the folder "damaged". It returns the
// link's name, or "" if there is no such file or the file system cannot link it.
func (d Dir) SetAside(file string, now time.Time) string {
	if !Exists(d.Path(file)) {
		return ""
	}
	if err := os.MkdirAll(d.Path(DamagedDir), DirMode); err != nil {
		return ""
	}
	kept := filepath.Join(DamagedDir, now.UTC().Format("20060102T150405.000Z-")+strings.ReplaceAll(file, "/", "-"))
	if err := os.Link(d.Path(file), d.Path(kept)); err != nil {
		return ""
	}
	_ = os.Link(d.Path(file)+sqlite.WALSuffix, d.Path(kept)+sqlite.WALSuffix) // There may be none.
	return filepath.ToSlash(kept)
}

// RemoveOldestDamaged removes one file that was set aside, and reports whether it did.
func (d Dir) RemoveOldestDamaged() bool {
	files, _ := os.ReadDir(d.Path(DamagedDir))
	if len(files) == 0 {
		return false
	}
	return os.Remove(d.Path(DamagedDir, files[0].Name())) == nil
}

// DescribeDamage puts an error that shows damage into words for the user.
func DescribeDamage(err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return "it is missing"
	}
	return "it is damaged (" + err.Error() + ")"
}
