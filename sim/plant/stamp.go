package plant

import (
	"bytes"
	"encoding/binary"
	"time"
)

// StampPoints are the two points of [Device.KeepStamp], as entries of a Modbus input's `points`.
const StampPoints = `{ name = "stamp", register = "holding:500", type = "int64" }, ` +
	`{ name = "seal", register = "holding:504", type = "uint32" }`

const (
	stampAt    = 500
	stampWords = 6
)

var stampRequest = []byte{byte(Holding), stampAt >> 8, stampAt & 0xFF, 0, stampWords}

// KeepStamp makes each answer tell where and when it was made, for polls that are
// faster than the models change: stamp is the Unix millisecond, and seal is
// [Device.Seal] of it. The two can only be read together.
func (d *Device) KeepStamp() {
	d.addHook(func(request []byte, now time.Time) []byte {
		if !bytes.Equal(request, stampRequest) {
			return nil
		}
		answer := binary.BigEndian.AppendUint64([]byte{byte(Holding), 2 * stampWords}, uint64(now.UnixMilli()))
		return binary.BigEndian.AppendUint32(answer, d.Seal(now))
	})
}

// Seal is a hash of the device and the millisecond.
func (d *Device) Seal(t time.Time) uint32 { return uint32(d.identity.derive(uint64(t.UnixMilli()))) }
