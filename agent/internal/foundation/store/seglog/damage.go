package seglog

import (
	"fmt"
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

// Err returns an error unless the list is empty.
func (l *DamageList) Err() error {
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
