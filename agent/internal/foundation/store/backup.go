package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// Backup copies a store to a new folder, even while an agent is writing. The copy is in a state that a crash could have
// left, and has the folder's copies of other stores too. others names the databases that are not the store's own. A
// damaged file is copied byte for byte.
func Backup(dir, to string, others ...*sqlite.Schema) error {
	r, err := OpenReader(dir)
	if err != nil {
		return err
	}
	defer r.Close()

	to = filepath.Clean(to)
	files, err := os.ReadDir(to)
	if len(files) > 0 || ignoreNotExist(err) != nil {
		return fmt.Errorf("%s: %w", to, fs.ErrExist)
	}
	// The copy gets its name only when it is whole.
	draft, err := os.MkdirTemp(filepath.Dir(to), filepath.Base(to)+".partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)

	b := backup{from: r, to: datadir.Dir(draft)}
	schemas := slices.Concat(others, ownSchemas)
	if err := b.copyAll(schemas); err != nil {
		return err
	}
	if err := backUpCopies(datadir.Dir(dir), b.to, schemas); err != nil {
		return err
	}
	if err := os.Remove(to); ignoreNotExist(err) != nil {
		return err
	}
	if err := os.Rename(draft, to); err != nil {
		return err
	}
	return sqlite.SyncFolder(filepath.Dir(to))
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// maxCopyAttempts bounds how often the backup of a copy starts again, because the agent has changed it meanwhile.
const maxCopyAttempts = 5

var errCopyChanged = errors.New("the agent keeps removing segments that the backup needs; try again")

// backUpCopies copies the copies of other stores, since a former store exists nowhere else.
func backUpCopies(from, to datadir.Dir, schemas []*sqlite.Schema) error {
	names, err := from.Copies()
	if err != nil || len(names) == 0 {
		return err
	}
	for _, name := range names {
		for range maxCopyAttempts {
			err = backUpCopy(from.Copy(name), to.Copy(name), schemas)
			if !errors.Is(err, errCopyChanged) {
				break
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", from.Copy(name), err)
		}
	}

	// The copy of a former store gets a new name while the agent runs, and would be left out.
	namesNow, err := from.Copies()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(namesNow, func(name string) bool { return !slices.Contains(names, name) }) {
		return errors.New("the agent has added the copy of another store meanwhile; try again")
	}
	return sqlite.SyncFolder(to.Path(datadir.CopiesDir))
}

func backUpCopy(from, to datadir.Dir, schemas []*sqlite.Schema) error {
	if err := os.RemoveAll(to.Path()); err != nil {
		return err
	}
	r, err := OpenReader(from.Path())
	if errors.Is(err, ErrNoStore) && !datadir.Exists(from.Path()) { // The agent has removed it.
		return nil
	}
	if err != nil {
		return err
	}
	defer r.Close()
	if err := os.MkdirAll(to.Path(datadir.SuspectsDir), datadir.DirMode); err != nil {
		return err
	}

	before := r.files.Entries(Readings)
	err = backup{from: r, to: to}.copyAll(schemas)
	// A copy can remove a segment as soon as it has summarized it, and the summaries that were copied may be older.
	isLeftOut := func(e catalog.Entry) bool { return !datadir.Exists(to.Path(e.File())) && !r.files.IsListed(e.Name) }
	if r.files.Damage.FolderIsReplaced() || err == nil && slices.ContainsFunc(before, isLeftOut) {
		return errCopyChanged
	}
	return err
}

type backup struct {
	from *Reader
	to   datadir.Dir
}

// copyAll copies the files that hold positions (such as cursors) before the segments that those positions point into,
// so that no position in the copy is ahead of the copied records.
func (b backup) copyAll(schemas []*sqlite.Schema) error {
	for _, subfolder := range []string{datadir.ReadingsDir, datadir.StreamsDir} {
		if err := os.Mkdir(b.to.Path(subfolder), datadir.DirMode); err != nil {
			return err
		}
	}
	files := b.from.files
	// If mark.json is unreadable, the copy's high-water mark is merely behind, which is allowed.
	highWater, _ := catalog.ReadHighWater(files.Dir)
	corrections := b.from.Events.ListedCorrections()
	for _, schema := range schemas {
		if err := b.copyDatabase(schema.File); ignoreNotExist(err) != nil {
			return err
		}
	}

	// The catalog is read once, or the copy's could list a segment that was begun meanwhile and is not copied.
	var contents catalog.Contents
	files.Refresh()
	files.WithCatalog(func(c *catalog.Contents) { contents = *c })
	// This list was read before events.db was copied. A later correction must not count as lost in the copy.
	contents.Corrections = corrections
	if err := b.copySegments(&contents); err != nil {
		return err
	}

	// With these, a restored agent can start while the source of its device lists is down.
	err := copyBytes(files.Dir.Path(datadir.DeviceListsFile), b.to.Path(datadir.DeviceListsFile))
	if ignoreNotExist(err) != nil {
		return err
	}

	// A restored copy will store other records at the same positions. It gets a new id, so that it ignores the marks
	// (saved positions) that outputs keep of the original.
	contents.ID = datadir.NewID()
	if err := datadir.WriteAtomically(b.to.Path(datadir.CatalogFile), datadir.EncodeJSON(contents)); err != nil {
		return err
	}
	if err := datadir.WriteAtomically(b.to.Path(datadir.HighWaterFile), catalog.HighWater{Events: highWater.Events}.Encode()); err != nil {
		return err
	}
	return b.to.WriteID(contents.ID)
}

// copySegments copies the segments that a catalog lists, and changes it to describe the copies.
func (b backup) copySegments(contents *catalog.Contents) error {
	files := b.from.files
	listed := contents.Segments
	contents.Segments = slices.Clone(listed)
	for _, e := range listed {
		err := b.copyDatabase(e.File())
		if errors.Is(err, fs.ErrNotExist) {
			if !files.IsListed(e.Name) { // Retention has just removed it.
				contents.Expire(e)
			}
			continue
		}
		if err != nil {
			return err
		}
		if copied := contents.Find(e.Name); copied != nil && !files.Damage.Has(e.File()) {
			copied.Bytes = datadir.FileSize(b.to.Path(e.File()))
		}
	}
	return nil
}

func (b backup) copyDatabase(file string) error {
	from := b.from.files.Dir
	err := sqlite.Copy(from.Path(file), b.to.Path(file))
	if !sqlite.IsDamage(err) || errors.Is(err, fs.ErrNotExist) {
		return err
	}

	b.from.files.Damage.Add(file, err)
	for _, name := range []string{file, file + sqlite.WALSuffix} {
		if err := copyBytes(from.Path(name), b.to.Path(name)); ignoreNotExist(err) != nil {
			return err
		}
	}
	return nil
}

func copyBytes(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return datadir.WriteAtomically(to, content)
}
