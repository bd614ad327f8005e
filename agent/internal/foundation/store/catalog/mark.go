package catalog

import (
	"errors"
	"fmt"
	"os"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

const (
	// markBytes is the fixed size of the mark, so that a full disk has room for it.
	markBytes = 2048
	// maxMarkedSegments and maxFailureRunes keep the mark within that size.
	maxMarkedSegments = 2 * int(SeriesCount)
	maxFailureRunes   = 200
	// markReadAttempts allows for reads that meet a write, since the mark is overwritten in place.
	markReadAttempts = 3
)

// Mark is the high-water mark in mark.json. It is overwritten after each commit and never
// synced, so it can only be behind. A segment that is behind the mark has lost its tail.
type Mark struct {
	Open   []Entry `json:"open"` // the segments that are being written
	Events int64   `json:"events"`
	// Failure says why the store cannot be written.
	Failure string `json:"failure,omitempty"`
}

// Encode returns the content of mark.json.
func (m Mark) Encode() []byte {
	m.Failure = fmt.Sprintf("%.*s", maxFailureRunes, m.Failure)
	return datadir.Pad(datadir.EncodeJSON(m), markBytes)
}

// ReadMark reads a folder's mark, though an agent may be writing it.
func ReadMark(dir datadir.Dir) (Mark, error) {
	var mark Mark
	var err error
	for range markReadAttempts {
		err = datadir.ReadJSON(dir.Path(datadir.MarkFile), &mark)
		if !errors.Is(err, codec.ErrChecksum) {
			break
		}
	}
	return mark, err
}

// overwrite ignores errors, since a mark that cannot be written is merely behind.
func (m Mark) overwrite(dir datadir.Dir) {
	file, err := os.OpenFile(dir.Path(datadir.MarkFile), os.O_WRONLY|os.O_CREATE, datadir.FileMode)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.Write(m.Encode())
}
