package datadir

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
)

// format is the version of everything in a data folder. docs/store.md describes it.
const format = 2

// LedgerFile is the ledger's database. Every store has one, so it shows that an agent has run in a folder.
const LedgerFile = "ledger.db"

var (
	// ErrNoStore reports a folder in which no agent has run.
	ErrNoStore = errors.New("nothing has been collected yet")
	// ErrNoID reports a store whose store.json is damaged or missing.
	ErrNoID = errors.New("the store's id cannot be read")
)

// identity is the content of store.json.
type identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
}

// NewID returns a random id for a store.
func NewID() string { return rand.Text() }

// ReadID returns the store's id. It refuses a later format, so call it before anything else is touched.
func (d Dir) ReadID() (string, error) {
	path := d.Path(IdentityFile)
	var found identity
	err := ReadJSON(path, &found)
	if errors.Is(err, codec.ErrChecksum) {
		// A later format may have no checksum, so such a file is still parsed. If the checksum is present and wrong,
		// the format number cannot be trusted.
		text, _ := os.ReadFile(path)
		if !bytes.Contains(text, []byte("checksum")) {
			_ = json.Unmarshal(text, &found)
		}
	}

	switch {
	case found.Format > format:
		return "", fmt.Errorf("the store in %s has format %d, and this Rollcall knows only %d: use a newer Rollcall",
			d, found.Format, format)
	case errors.Is(err, fs.ErrNotExist) && !d.hasRecords():
		return "", fmt.Errorf("%w in %s", ErrNoStore, d)
	case sqlite.IsDamage(err):
		return "", fmt.Errorf("%w: %w", ErrNoID, err)
	case err != nil:
		return "", fmt.Errorf("reading %s: %w", path, err)
	}
	return found.ID, nil
}

func (d Dir) hasRecords() bool {
	segments, _ := d.SegmentIDs(ReadingsDir)
	return len(segments) > 0 || Exists(d.Path(LedgerFile))
}

// WriteID writes store.json.
func (d Dir) WriteID(id string) error {
	return WriteAtomically(d.Path(IdentityFile), EncodeJSON(identity{Format: format, ID: id}))
}

// RaiseFormat marks a store of an earlier format as one of the present format, so that earlier versions refuse it.
// Call it before anything else is written. It leaves a store.json that cannot be read to the repair of that file.
func (d Dir) RaiseFormat() error {
	var found identity
	if err := ReadJSON(d.Path(IdentityFile), &found); err != nil || found.Format >= format {
		return nil //nolint:nilerr // The repair writes the present format.
	}
	return d.WriteID(found.ID)
}
