package devicelog

import (
	"encoding/binary"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/codec"
)

// Counter is an unsigned number in registers that names a record.
type Counter struct {
	Words int // 1 or 2
	Order codec.Order
	First int // the number of the first record
}

func (c Counter) decode(data []byte) int64 {
	var n int64
	for _, b := range reorder(data, c.Order) {
		n = n<<8 | int64(b)
	}
	return n - int64(c.First)
}

func (c Counter) encode(entry int) []byte {
	data := binary.BigEndian.AppendUint32(nil, uint32(c.First+entry))
	return reorder(data[len(data)-2*c.Words:], c.Order)
}
