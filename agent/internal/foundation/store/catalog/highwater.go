package catalog

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

const (
	// highWaterBytes is the fixed size of mark.json, so that it can be overwritten on a full disk.
	highWaterBytes = 2048
	// maxHighWaterSegments and maxFailureRunes keep the file within that size.
	maxHighWaterSegments = 2 * int(SeriesCount)
	maxFailureRunes      = 200
	// highWaterReadAttempts allows for a read that overlaps a write, since the file is overwritten in place.
	highWaterReadAttempts = 3
)

// HighWater is the high-water mark in mark.json: how far the open segments and the events reach. It is overwritten
// after each commit and never synced, so it can be behind the data but never ahead. A segment that is shorter than the
// high-water mark says has therefore lost its last records. It is unrelated to the mark that an output keeps.
type HighWater struct {
	Open   []Entry `json:"open"` // the segments that are being written
	Events int64   `json:"events"`
	// Failure says why the store cannot be written.
	Failure string `json:"failure,omitempty"`
	// Through is set in a copy, and is newer than [Copy.Through] in its catalog.
	Through time.Time `json:"through,omitzero"`
}

// Encode returns the content of mark.json.
func (m HighWater) Encode() []byte {
	m.Failure = fmt.Sprintf("%.*s", maxFailureRunes, m.Failure)
	return datadir.Pad(datadir.EncodeJSON(m), highWaterBytes)
}

// ReadHighWater reads a folder's mark.json, even while an agent is writing it.
func ReadHighWater(dir datadir.Dir) (HighWater, error) {
	var highWater HighWater
	var err error
	for range highWaterReadAttempts {
		err = datadir.ReadJSON(dir.Path(datadir.HighWaterFile), &highWater)
		if !errors.Is(err, codec.ErrChecksum) {
			break
		}
	}
	return highWater, err
}

// Overwrite writes mark.json. It ignores errors, since a high-water mark that cannot be written is merely behind.
func (m HighWater) Overwrite(dir datadir.Dir) {
	file, err := os.OpenFile(dir.Path(datadir.HighWaterFile), os.O_WRONLY|os.O_CREATE, datadir.FileMode)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.Write(m.Encode())
}
