package frame

import (
	"math/bits"

	"github.com/sigurn/crc16"
)

// slicedCRC16 returns a CRC function that processes eight bytes at a time. The library processes one byte at a
// time, which took a quarter of this plugin's CPU time, so it is used only to build the tables. RefIn and
// RefOut must be equal.
func slicedCRC16(params crc16.Params) func([]byte) uint64 {
	// The register is kept with the byte that meets the data first in its low half.
	start := bits.ReverseBytes16(params.Init)
	order := bits.ReverseBytes16
	if params.RefIn {
		start = bits.Reverse16(params.Init)
		order = func(crc uint16) uint16 { return crc }
	}

	plain := crc16.MakeTable(crc16.Params{Poly: params.Poly, RefIn: params.RefIn, RefOut: params.RefOut})
	// tables[n][b] is what the byte b adds to the CRC when n bytes follow it.
	var tables [8][256]uint16
	for following := range tables {
		for b := range 256 {
			data := make([]byte, 1+following)
			data[0] = byte(b)
			tables[following][b] = order(crc16.Checksum(data, plain))
		}
	}

	return func(b []byte) uint64 {
		crc := start
		for ; len(b) >= 8; b = b[8:] {
			crc = tables[7][b[0]^byte(crc)] ^ tables[6][b[1]^byte(crc>>8)] ^ tables[5][b[2]] ^ tables[4][b[3]] ^
				tables[3][b[4]] ^ tables[2][b[5]] ^ tables[1][b[6]] ^ tables[0][b[7]]
		}
		for _, c := range b {
			crc = tables[0][c^byte(crc)] ^ crc>>8
		}
		return uint64(order(crc) ^ params.XorOut)
	}
}
