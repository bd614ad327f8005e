package datadir

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
)

// Each of the store's small files is a JSON object whose last member is a checksum of the text before it.
const checksumMember = `,"checksum":`

// EncodeJSON returns the content of such a file. v must be a struct of numbers, strings and times.
func EncodeJSON(v any) []byte {
	text, _ := json.Marshal(v) // Such a struct always marshals.
	return appendChecksum(bytes.TrimSuffix(text, []byte("}")))
}

func appendChecksum(text []byte) []byte {
	return fmt.Appendf(bytes.Clone(text), "%s%d}\n", checksumMember, codec.CRC(nil, text))
}

// Pad fills content up to a fixed size with spaces. A file of a fixed size can be overwritten on a full disk.
func Pad(content []byte, size int) []byte {
	return append(content, bytes.Repeat([]byte(" "), max(0, size-len(content)))...)
}

// ReadJSON reads what EncodeJSON wrote, and ignores any padding. It leaves v alone if the file is damaged.
func ReadJSON(path string, v any) error {
	var text []byte
	err := sqlite.RetryWhileInUse(func() (err error) {
		text, err = os.ReadFile(path)
		return err
	})
	if err != nil {
		return err
	}

	line, _, _ := bytes.Cut(text, []byte("\n"))
	end := bytes.LastIndex(line, []byte(checksumMember))
	if end < 0 || !bytes.HasPrefix(text, appendChecksum(line[:end])) {
		return codec.ErrChecksum
	}
	return json.Unmarshal(line, v)
}

// WriteAtomically replaces a file so that a crash leaves either its old content or its new.
func WriteAtomically(path string, content []byte) error {
	return sqlite.CreateAtomically(path, func(draft *os.File) error {
		_, err := draft.Write(content)
		return err
	})
}
