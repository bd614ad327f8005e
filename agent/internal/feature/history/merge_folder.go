package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// Refusal is the error for a folder that must not be merged.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// mergeSource is one of the stores in a stopped data folder.
type mergeSource struct {
	dir    string
	size   int64
	folder *copies.Folder
}

// mergeSources are the stores in a stopped data folder, its own first. No agent can start there until they are closed.
type mergeSources struct {
	list []mergeSource
	// failures say why some of the folder's stores cannot be read.
	failures []error
}

// openSources opens a folder that may be merged into the one at ownDir, whose store is ownID. The caller closes the
// result, even after an error.
func openSources(request MergeRequest, ownDir, ownID string) (*mergeSources, error) {
	sources := &mergeSources{}
	if err := checkFolder(request.Dir, ownDir); err != nil {
		return sources, err
	}
	if id, err := copies.StoreID(request.Dir); err == nil && id == ownID {
		return sources, refusef("%s has this member's own store", request.Dir)
	}
	if err := sources.add(request.Dir, request); err != nil {
		return sources, err
	}

	held, err := copies.List(request.Dir)
	if err != nil {
		return sources, err
	}
	for _, info := range held {
		if info.Store == ownID {
			continue
		}
		if err := sources.add(datadir.Dir(request.Dir).Copy(info.Store).Path(), request); err != nil {
			return sources, err
		}
	}
	return sources, nil
}

// add opens a store. Its error is a refusal of the whole folder.
func (s *mergeSources) add(dir string, request MergeRequest) error {
	folder, err := copies.OpenFolder(dir, request.Summaries)
	if errors.Is(err, datadir.ErrInUse) {
		return refusef("an agent is running on %s; stop it first, or merge a backup of it", dir)
	}
	if err != nil {
		s.failures = append(s.failures, fmt.Errorf("reading %s: %w", dir, err))
		return nil
	}
	site, err := folder.Site()
	if err != nil {
		folder.Close()
		s.failures = append(s.failures, fmt.Errorf("reading %s: %w", dir, err))
		return nil
	}

	s.list = append(s.list, mergeSource{dir: dir, size: datadir.Dir(dir).Size(), folder: folder})
	if site != "" && site != request.Site {
		return refusef("%s has the records of the site %q, and this pipeline's is %q", dir, site, request.Site)
	}
	return nil
}

func (s *mergeSources) close() {
	for _, source := range s.list {
		source.folder.Close()
	}
}

func checkFolder(dir, ownDir string) error {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return refusef("there is no folder %s", dir)
	}
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return refusef("%s is a file; name a member's data folder, or a backup of one", dir)
	}
	if isSameFolder(dir, ownDir) {
		return refusef("%s is this member's own data folder", dir)
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil && isCopyIn(resolved, ownDir) {
		return refusef("%s is a copy in this member's own data folder", dir)
	}

	_, err = datadir.Dir(dir).ReadID()
	if errors.Is(err, datadir.ErrNoStore) {
		return refusef("%s holds no store; name a member's data folder, which has a store.json, or a backup of one", dir)
	}
	if errors.Is(err, datadir.ErrNoID) {
		return refusef("the store.json in %s is damaged or missing; start an agent on a copy of the folder, which repairs it", dir)
	}
	return err
}

func isCopyIn(dir, dataDir string) bool {
	return isSameFolder(dir, datadir.Dir(dataDir).Copy(filepath.Base(dir)).Path())
}

func isSameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
