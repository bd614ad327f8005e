package frame

import (
	"hash/crc32"

	"github.com/sigurn/crc16"
)

// Checksum guards a frame. The zero value is no checksum.
type Checksum struct {
	Size int
	sum  func([]byte) uint64
}

var crc16Params = map[string]crc16.Params{
	"crc16-modbus":      crc16.CRC16_MODBUS,
	"crc16-arc":         crc16.CRC16_ARC,
	"crc16-ccitt-false": crc16.CRC16_CCITT_FALSE,
	"crc16-xmodem":      crc16.CRC16_XMODEM,
	"crc16-kermit":      crc16.CRC16_KERMIT,
	"crc16-x25":         crc16.CRC16_X_25,
	"crc16-mcrf4xx":     crc16.CRC16_MCRF4XX,
	"crc16-dnp":         crc16.CRC16_DNP,
	"crc16-usb":         crc16.CRC16_USB,
	"crc16-maxim":       crc16.CRC16_MAXIM,
}

// ChecksumNamed returns the checksum with this name, if there is one.
func ChecksumNamed(name string) (Checksum, bool) {
	if params, ok := crc16Params[name]; ok {
		return Checksum{Size: 2, sum: slicedCRC16(params)}, true
	}
	switch name {
	case "crc32":
		return Checksum{Size: 4, sum: func(b []byte) uint64 { return uint64(crc32.ChecksumIEEE(b)) }}, true
	case "sum8":
		return Checksum{Size: 1, sum: sum8}, true
	case "xor8":
		return Checksum{Size: 1, sum: xor8}, true
	}
	return Checksum{}, name == "none"
}

func sum8(b []byte) uint64 {
	var sum byte
	for _, c := range b {
		sum += c
	}
	return uint64(sum)
}

func xor8(b []byte) uint64 {
	var sum byte
	for _, c := range b {
		sum ^= c
	}
	return uint64(sum)
}
