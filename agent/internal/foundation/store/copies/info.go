package copies

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// idSuffixLength is how many characters of a hash tell apart the ids that come from one store.json.
const idSuffixLength = 10

// ErrNoCopy reports a store that is neither the folder's own nor among its copies.
var ErrNoCopy = errors.New("there is no copy of that store")

// Info describes a store, or a copy of it.
type Info struct {
	// Store is the id under which the store is copied. See [StoreID].
	Store string `json:"store"`
	// Member is the member whose store it is or was. It is empty if that is not known.
	Member string `json:"member"`
	// Through is a time at which the store had no more than this has, by its member's clock.
	Through time.Time `json:"through"`
	// End is the position after the last reading or outage, and Events is the number after the last event.
	End    catalog.Position `json:"end"`
	Events int64            `json:"events"`
	// Damaged says that damage has been met in it, so that its answers may be incomplete.
	Damaged bool `json:"damaged,omitempty"`
	// Trimmed says that a copy has only the newest readings, and LacksBacklog that an output still needs older ones.
	Trimmed      bool `json:"trimmed,omitempty"`
	LacksBacklog bool `json:"lacks_backlog,omitempty"`
}

// Compare orders two copies of one store by the records that they have. The one that reaches further is the greater.
func (i Info) Compare(other Info) int {
	return cmp.Or(i.End.Compare(other.End), cmp.Compare(i.Events, other.Events))
}

// List returns the whole copies in a data folder, in the order of their ids. Any process may call it at any time.
func List(dataDir string) ([]Info, error) {
	dir := datadir.Dir(dataDir)
	names, err := dir.Copies()
	if err != nil {
		return nil, fmt.Errorf("listing the copies: %w", err)
	}
	var infos []Info
	for _, name := range names {
		info, err := readInfo(dir.Copy(name))
		if err != nil && !datadir.Exists(dir.Copy(name).Path()) { // It has just been removed.
			continue
		}
		info.Store = name
		info.Damaged = info.Damaged || err != nil
		infos = append(infos, info)
	}
	return infos, nil
}

// Dir returns the folder of a copy, which [store.OpenReader] opens. The id may come from a peer. The error is
// [ErrNoCopy] unless [List] has the copy.
func Dir(dataDir, store string) (string, error) {
	if !datadir.IsCopyName(store) {
		return "", fmt.Errorf("%w: %.80q", ErrNoCopy, store)
	}
	path := datadir.Dir(dataDir).Copy(store).Path()
	if !datadir.Exists(path) {
		return "", fmt.Errorf("%w: %s", ErrNoCopy, store)
	}
	return path, nil
}

// Own describes a data folder's own store, as far as it is on disk. Any process may call it at any time.
func Own(dataDir string) (Info, error) {
	dir := datadir.Dir(dataDir)
	id, member, err := identify(dir)
	if err != nil {
		return Info{}, err
	}
	info, err := readInfo(dir)
	if err != nil {
		return Info{}, fmt.Errorf("reading %s: %w", dir.Path(datadir.CatalogFile), err)
	}
	if info.Store == "" { // The folder is not itself a copy.
		info.Store = id
		info.Member = member
	}
	return info, nil
}

// StoreID returns the id under which a data folder's own store is copied. It is made of the id in store.json and the
// name of the member, so a folder that is cloned to a second member becomes a second store.
func StoreID(dataDir string) (string, error) {
	info, err := Own(dataDir)
	return info.Store, err
}

// memberFile is the content of member.json.
type memberFile struct {
	Member string `json:"member"`
}

// identify returns the id and the member of a folder's own store.
func identify(dir datadir.Dir) (id, member string, err error) {
	id, err = dir.ReadID()
	if err != nil {
		return "", "", err
	}
	var file memberFile
	err = datadir.ReadJSON(dir.Path(datadir.MemberFile), &file)
	if errors.Is(err, fs.ErrNotExist) || sqlite.IsDamage(err) {
		return deriveID(id, ""), "", nil
	}
	if err != nil {
		return "", "", err
	}
	return deriveID(id, file.Member), file.Member, nil
}

// deriveID returns an id that begins as another does, and is the same for the same arguments.
func deriveID(id, difference string) string {
	base, _, _ := strings.Cut(id, "-")
	sum := sha256.Sum256([]byte(id + "\n" + difference))
	return base + "-" + base32.StdEncoding.EncodeToString(sum[:])[:idSuffixLength]
}

func readInfo(dir datadir.Dir) (Info, error) {
	contents, err := catalog.Read(dir)
	highWater, _ := catalog.ReadHighWater(dir) // Without mark.json, the result is merely behind.
	info := infoOf(&contents, highWater.Events)
	info.Damaged = len(dir.Suspects()) > 0
	return info, err
}

// infoOf leaves Store and Member empty unless the catalog is a copy's.
func infoOf(c *catalog.Contents, events int64) Info {
	info := Info{End: endOf(c), Events: events, Through: c.Clock}
	if c.Copy != nil {
		info.Store = c.Copy.Store
		info.Member = c.Copy.Member
		info.Through = c.Copy.Through
		info.Trimmed = c.Copy.TrimmedTo != catalog.Position{}
		info.LacksBacklog = c.Copy.LacksBacklog
		return info
	}

	// The catalog's clock is that of its last save. The open segment tells of the commits since then.
	last := c.Find(readingsName(info.End.Segment))
	if last != nil && last.Open && !last.Empty() {
		info.Through = later(info.Through, time.Unix(0, min(last.Due, last.Last)).UTC())
	}
	return info
}

// endOf returns the position after the last reading or outage that a catalog lists.
func endOf(c *catalog.Contents) catalog.Position {
	highest := c.Highest[catalog.Readings]
	if last := c.Find(readingsName(highest)); last != nil {
		return last.End()
	}
	return catalog.Position{Segment: highest}
}

func readingsName(id int64) catalog.Name { return catalog.Name{Series: catalog.Readings, ID: id} }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
