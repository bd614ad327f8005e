package seglog

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// Damage is a file that is damaged and not yet repaired.
type Damage struct {
	File   string `json:"file"` // in the data folder
	Reason string `json:"reason"`
}

// DamageList is the damage that a reader has passed over.
type DamageList struct {
	dir   datadir.Dir
	files []Damage
	// opened is the folder of a copy as it was when the reader opened it, and nil for any other folder.
	opened fs.FileInfo
}

// watchFolder makes Err fail once another folder has taken a copy's place, as happens when the copy is made anew. An
// agent's own folder is never replaced, and may be on a file system that does not keep the identities of its files.
func (l *DamageList) watchFolder() {
	if filepath.Base(filepath.Dir(l.dir.Path())) != datadir.CopiesDir {
		return
	}
	l.opened, _ = os.Stat(l.dir.Path()) // A folder that cannot be examined cannot be read either.
	os.SameFile(l.opened, l.opened)     // On Windows, only the first comparison looks up which file it is.
}

// FolderIsReplaced reports whether the folder that was opened has been moved or removed.
func (l *DamageList) FolderIsReplaced() bool {
	if l.opened == nil {
		return false
	}
	present, err := os.Stat(l.dir.Path())
	return err != nil || !os.SameFile(l.opened, present)
}

// Add notes damage to a file, and asks the agent to repair it.
func (l *DamageList) Add(file string, cause error) {
	if l.Has(file) {
		return
	}
	l.files = append(l.files, Damage{File: file, Reason: datadir.DescribeDamage(cause)})
	l.dir.Suspect(file)
}

// Has reports whether a file is on the list.
func (l *DamageList) Has(file string) bool {
	return slices.ContainsFunc(l.files, func(d Damage) bool { return d.File == file })
}

// All returns a copy of the list, which is not nil.
func (l *DamageList) All() []Damage { return append([]Damage{}, l.files...) }

// Err returns an error unless the list is empty, and the folder is still the one that was opened.
func (l *DamageList) Err() error {
	if l.FolderIsReplaced() {
		return fmt.Errorf("the store in %s was replaced or removed while it was read; try again", l.dir)
	}
	if len(l.files) == 0 {
		return nil
	}
	var files []string
	for _, damage := range l.files {
		files = append(files, damage.File+": "+damage.Reason)
	}
	return fmt.Errorf("the store in %s is damaged, so records may be left out. %s. "+
		"The agent repairs it while it runs; `rollcall verify` checks the rest", l.dir, strings.Join(files, "; "))
}
