package frame

import (
	"math/rand/v2"
	"testing"

	"github.com/sigurn/crc16"
)

func TestSlicedCRCsAgreeWithTheLibraryAtEveryLength(t *testing.T) {
	data := make([]byte, 300)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	for name, params := range crc16Params {
		sliced := slicedCRC16(params)
		table := crc16.MakeTable(params)
		for n := range data {
			want := uint64(crc16.Checksum(data[:n], table))
			if got := sliced(data[:n]); got != want {
				t.Fatalf("%s of %d bytes is %#x, want %#x", name, n, got, want)
			}
		}
	}
}
