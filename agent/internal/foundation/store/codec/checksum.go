package codec

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// ErrChecksum reports bytes that do not fit their checksum.
var ErrChecksum = errors.New("its checksum is wrong")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// CRC returns the CRC-32C of key followed by data. Including the key makes the check fail for undamaged bytes that are
// in the wrong place.
func CRC(key, data []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, data)
}

// Checksum is [CRC] for a key of numbers, in the type that SQLite stores.
func Checksum(data []byte, key ...int64) int64 {
	keyBytes := make([]byte, 0, 8*len(key))
	for _, n := range key {
		keyBytes = binary.LittleEndian.AppendUint64(keyBytes, uint64(n))
	}
	return int64(CRC(keyBytes, data))
}
