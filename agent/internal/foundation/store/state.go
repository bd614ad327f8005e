package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// The small files of state are each a JSON object whose last member is a
// checksum of the text before it.

const checksumMember = `,"checksum":`

func encodeState(v any) []byte {
	text, _ := json.Marshal(v) // numbers, strings and times
	return withChecksum(text[:len(text)-1])
}

func withChecksum(text []byte) []byte {
	return fmt.Appendf(bytes.Clone(text), "%s%d}\n", checksumMember, crc32.Checksum(text, castagnoli))
}

// readState leaves v alone if the file is damaged. What follows the object is padding.
func readState(path string, v any) error {
	var text []byte
	if err := sqlite.Patiently(func() (err error) {
		text, err = os.ReadFile(path)
		return err
	}); err != nil {
		return err
	}
	line, _, _ := bytes.Cut(text, []byte("\n"))
	if end := bytes.LastIndex(line, []byte(checksumMember)); end < 0 || !bytes.HasPrefix(text, withChecksum(line[:end])) {
		return errChecksum
	}
	return json.Unmarshal(line, v)
}

func writeWhole(path string, text []byte) error {
	return sqlite.CreateWhole(path, func(draft *os.File) error {
		_, err := draft.Write(text)
		return err
	})
}

// markBytes is the fixed size of the mark, so that a full disk has room for it.
const markBytes = 2048

// mark is the high-water mark. It is overwritten after each commit and never
// synced, so it can only be behind, and a segment that is behind it has lost its tail.
type mark struct {
	Open   []entry `json:"open"` // the segments that are being written
	Events int64   `json:"events"`
	// Failure says why the store cannot be written.
	Failure string `json:"failure,omitempty"`
}

func (m mark) encode() []byte {
	m.Failure = fmt.Sprintf("%.200s", m.Failure)
	text := encodeState(m)
	return append(text, bytes.Repeat([]byte(" "), max(0, markBytes-len(text)))...)
}

func (f folder) mark() (m mark, err error) {
	for range 3 { // a read can meet a write
		err = readState(f.path(markFile), &m)
		if !errors.Is(err, errChecksum) {
			break
		}
	}
	return m, err
}

// writeMark needs s.mu. A mark that cannot be written is merely behind.
func (s *Store) writeMark() {
	m := mark{Events: s.ends[Events].Sequence, Failure: s.failure()}
	for _, e := range s.catalog.Segments {
		if e.Open && len(m.Open) < 2*int(seriesCount) {
			m.Open = append(m.Open, e)
		}
	}
	if file, err := os.OpenFile(s.folder.path(markFile), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = file.Write(m.encode())
		file.Close()
	}
}
