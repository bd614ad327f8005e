package frame

import (
	"math/bits"

	"github.com/sigurn/crc16"
)

// slicedCRC16 takes eight bytes in a step. The library takes one, which was a quarter
// of this plugin's time, and so only makes the tables. In and out must be reflected alike.
func slicedCRC16(p crc16.Params) func([]byte) uint64 {
	// The register is kept with the byte that meets the data first in its low half.
	start := bits.ReverseBytes16(p.Init)
	order := bits.ReverseBytes16
	if p.RefIn {
		start = bits.Reverse16(p.Init)
		order = func(crc uint16) uint16 { return crc }
	}
	plain := crc16.MakeTable(crc16.Params{Poly: p.Poly, RefIn: p.RefIn, RefOut: p.RefOut})
	var t [8][256]uint16 // what a byte adds when so many follow it
	for following := range t {
		for b := range 256 {
			t[following][b] = order(crc16.Checksum(append([]byte{byte(b)}, make([]byte, following)...), plain))
		}
	}
	return func(b []byte) uint64 {
		crc := start
		for ; len(b) >= 8; b = b[8:] {
			crc = t[7][b[0]^byte(crc)] ^ t[6][b[1]^byte(crc>>8)] ^ t[5][b[2]] ^ t[4][b[3]] ^ t[3][b[4]] ^ t[2][b[5]] ^ t[1][b[6]] ^ t[0][b[7]]
		}
		for _, c := range b {
			crc = t[0][c^byte(crc)] ^ crc>>8
		}
		return uint64(order(crc) ^ p.XorOut)
	}
}
