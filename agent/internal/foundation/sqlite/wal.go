package sqlite

import (
	"bytes"
	"encoding/binary"
	"maps"
	"os"
)

// These sizes and offsets are from https://sqlite.org/fileformat2.html.
const (
	walHeaderBytes = 32
	walSaltOffset  = 16

	frameHeaderBytes  = 24
	frameCommitOffset = 4 // of a number that is 0 unless the frame ends a commit
	frameSaltOffset   = 8

	saltBytes = 8
)

// ReadWAL returns a database's write-ahead log, for Carve. SQLite discards all
// that follows a damaged frame, so call this before the database is opened.
func ReadWAL(path string) []byte {
	wal, _ := os.ReadFile(path + WALSuffix) // What cannot be read cannot be salvaged.
	return wal
}

// committedPages returns the last committed state of each page in a write-ahead log, by page number.
func committedPages(wal []byte, pageSize int) map[uint32][]byte {
	committed := map[uint32][]byte{}
	pending := map[uint32][]byte{}
	frameBytes := frameHeaderBytes + pageSize
	for offset := walHeaderBytes; offset+frameBytes <= len(wal); offset += frameBytes {
		frame := wal[offset : offset+frameBytes : offset+frameBytes]
		if !isCurrentFrame(wal, frame) {
			continue
		}
		pageNumber := binary.BigEndian.Uint32(frame)
		pending[pageNumber] = frame[frameHeaderBytes:]
		if binary.BigEndian.Uint32(frame[frameCommitOffset:]) != 0 {
			maps.Copy(committed, pending)
			clear(pending)
		}
	}
	return committed
}

// isCurrentFrame is false for a frame that is left from before the log was last emptied, which has
// another salt. The header's salt can be damaged, so that of the first frame counts too.
func isCurrentFrame(wal, frame []byte) bool {
	salt := frame[frameSaltOffset:][:saltBytes]
	headerSalt := wal[walSaltOffset:][:saltBytes]
	firstFrameSalt := wal[walHeaderBytes+frameSaltOffset:][:saltBytes]
	return bytes.Equal(salt, headerSalt) || bytes.Equal(salt, firstFrameSalt)
}
