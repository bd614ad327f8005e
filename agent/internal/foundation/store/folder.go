package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// format is the version of everything in a data folder; docs/store.md describes it.
const format = 1

// ErrNoStore reports a folder in which no agent has run.
var ErrNoStore = errors.New("nothing has been collected yet")

// folder names the files of a data folder.
type folder string

func (f folder) path(names ...string) string {
	return filepath.Join(append([]string{string(f)}, names...)...)
}

// The names in a data folder, besides those of the schemas.
const (
	identityFile  = "store.json"
	catalogFile   = "catalog.json"
	markFile      = "mark.json"
	postponedFile = "postponed.json"
	lockFile      = "lock"
	ballastFile   = "ballast"
	readingsDir   = "readings"
	streamsDir    = "streams"
	damagedDir    = "damaged"
	suspectsDir   = "suspects"
)

func (s Series) dir() string {
	if s == Blocks {
		return streamsDir
	}
	return readingsDir
}

func (n name) file() string { return fmt.Sprintf("%s/%010d.db", n.Series.dir(), n.ID) }

func (f folder) segment(n name) string { return f.path(n.file()) }

// segments lists the segments that are on disk, oldest first.
func (f folder) segments(series Series) ([]int64, error) {
	files, err := os.ReadDir(f.path(series.dir()))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []int64
	for _, file := range files {
		name, ok := strings.CutSuffix(file.Name(), ".db")
		if id, err := strconv.ParseInt(name, 10, 64); ok && err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

type identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
}

var errIdentity = errors.New("the store's id cannot be read")

// identity reads store.json, before anything else is touched.
func (f folder) identity() (id identity, err error) {
	err = readState(f.path(identityFile), &id)
	if errors.Is(err, errChecksum) {
		// A later format may do without the checksum. With a wrong one, its number means nothing.
		if text, _ := os.ReadFile(f.path(identityFile)); !strings.Contains(string(text), "checksum") {
			_ = json.Unmarshal(text, &id)
		}
	}
	switch readings, _ := f.segments(Readings); {
	case id.Format > format:
		return id, fmt.Errorf("the store in %s has format %d, and this Rollcall knows only %d: use a newer Rollcall", f, id.Format, format)
	case errors.Is(err, fs.ErrNotExist) && len(readings) == 0 && exists(f.path(ledgerSchema.File)) != nil:
		return id, fmt.Errorf("%w in %s", ErrNoStore, f)
	case sqlite.IsDamage(err):
		return identity{}, fmt.Errorf("%w: %w", errIdentity, err)
	case err != nil:
		return id, fmt.Errorf("reading %s: %w", f.path(identityFile), err)
	}
	return id, nil
}

func newID() string { return rand.Text() }

func (f folder) writeIdentity(id string) error {
	return writeWhole(f.path(identityFile), encodeState(identity{format, id}))
}

// fileSize returns -1 for a file that is not there.
func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return info.Size()
}

// size adds up the files in folders, leaving out any that go away meanwhile.
func size(dirs ...string) (bytes int64) {
	for _, dir := range dirs {
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			if info, err := file.Info(); err == nil && info.Mode().IsRegular() {
				bytes += info.Size()
			}
		}
	}
	return bytes
}

// Size returns the bytes that the store takes on disk.
func (r *Reader) Size() int64 {
	return size(r.folder.path(), r.folder.path(readingsDir), r.folder.path(streamsDir), r.folder.path(damagedDir))
}
