package copies

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// removedSuffix ends the name of a copy that is being deleted.
const removedSuffix = ".removed"

// entry is all that a Set has of one store: a whole copy, a draft, or both.
type entry struct {
	id   string
	path string // of the whole copy

	// transferMu guards the fields up to folderMu.
	transferMu sync.Mutex
	draft      *draft // nil unless a seed has begun
	// outdated says that the whole copy cannot go on, and badSnapshot that the last seed failed its check.
	outdated, badSnapshot bool

	folderMu sync.RWMutex
	// whole is nil if there is no whole copy. It changes only under both locks.
	whole   atomic.Pointer[wholeCopy]
	seeding atomic.Bool
}

// open makes the folder at the entry's path its whole copy.
func (e *entry) open(summaries Summaries) {
	r := newReplica(datadir.Dir(e.path), e.id, summaries)
	_ = r.ensureLoaded() // Each use tries again, and damage has left a note.
	e.whole.Store(&wholeCopy{replica: r, source: &source{view: r.view, summaries: summaries}})
}

// close closes the whole copy, if there is one. It stays listed until the entry is opened again or cleared.
func (e *entry) close() error {
	whole := e.whole.Load()
	if whole == nil {
		return nil
	}
	whole.source.snapshots.close()
	return whole.replica.close()
}

// use calls use with the whole copy, whose folder stays in place meanwhile.
func (e *entry) use(use func(*wholeCopy) error) error {
	e.folderMu.RLock()
	defer e.folderMu.RUnlock()
	whole := e.whole.Load()
	if whole == nil {
		return fmt.Errorf("%w: %s", ErrNoCopy, e.id)
	}
	return use(whole)
}

// changeFolder closes the whole copy, calls change, and opens whatever is then in the copy's place.
func (e *entry) changeFolder(summaries Summaries, change func() error) error {
	e.folderMu.Lock()
	defer e.folderMu.Unlock()
	_ = e.close() // A copy that cannot be saved is as a crash leaves it.
	changeErr := change()
	restoreErr := restoreReplaced(e.path)
	if datadir.Exists(e.path) {
		e.open(summaries)
	} else {
		e.whole.Store(nil)
	}
	return errors.Join(changeErr, restoreErr)
}

func (e *entry) dropDraft() {
	if e.draft != nil {
		e.draft.discard()
	}
	e.draft = nil
	e.seeding.Store(false)
}

// replaceWith puts a whole draft in the place of the entry's copy. At any point, one of the two is listed.
func (e *entry) replaceWith(draftPath string) error {
	replaced := e.path + datadir.ReplacedSuffix
	if err := removeFolder(replaced); err != nil {
		return err
	}
	if err := rename(e.path, replaced); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return rename(draftPath, e.path)
}

// restoreReplaced completes a replacement, or undoes one that did not come to its end.
func restoreReplaced(path string) error {
	replaced := path + datadir.ReplacedSuffix
	if datadir.Exists(replaced) && !datadir.Exists(path) {
		return rename(replaced, path)
	}
	return removeFolder(replaced)
}

func rename(from, to string) error {
	if err := sqlite.RetryWhileInUse(func() error { return os.Rename(from, to) }); err != nil {
		return err
	}
	return sqlite.SyncFolder(filepath.Dir(to))
}

// removeFolder renames a folder first, so that no crash leaves half of a copy under its name.
func removeFolder(path string) error {
	if !datadir.Exists(path) {
		return nil
	}
	removed := path + removedSuffix
	if err := os.RemoveAll(removed); err != nil {
		return err
	}
	if err := rename(path, removed); err != nil {
		return err
	}
	return os.RemoveAll(removed)
}

// removeUnfinished deletes the folders that a crash has left half made or half deleted.
func removeUnfinished(dir datadir.Dir) {
	folders, _ := os.ReadDir(dir.Path(datadir.CopiesDir)) // Whatever stays only takes space.
	for _, folder := range folders {
		if strings.HasSuffix(folder.Name(), sqlite.DraftSuffix) || strings.HasSuffix(folder.Name(), removedSuffix) {
			_ = os.RemoveAll(dir.Path(datadir.CopiesDir, folder.Name()))
		}
	}
}
