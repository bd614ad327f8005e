package plant

import (
	"encoding/binary"
	"math"
)

const (
	sensorAddress = 1
	startFunction = 1
	stopFunction  = 2
	dataFunction  = 4
)

// EncoderMM is the travel for each count of a sensor's encoder.
const EncoderMM = 0.01

// appendHeader begins a data frame of so many samples.
func appendHeader(b []byte, status byte, index uint32, samples int64) []byte {
	b = append(b, sensorAddress, dataFunction, status)
	b = binary.BigEndian.AppendUint32(b, index)
	return binary.BigEndian.AppendUint16(b, uint16(samples))
}

// appendTravel adds the encoder's count, which wraps at 32 bits.
func appendTravel(b []byte, mm float64) []byte {
	count := int64(math.Round(mm / EncoderMM))
	return binary.BigEndian.AppendUint32(b, uint32(count))
}

func appendValues(b []byte, values []int16) []byte {
	for _, v := range values {
		b = append(b, byte(v>>8), byte(v))
	}
	return b
}

func commandFrame(function byte) []byte { return withCRC([]byte{sensorAddress, function}) }

const crcPolynomial = 0xA001

// crcTables are those of CRC-16/MODBUS. Table n is for a byte that n others follow, so that a step takes several bytes.
// The inputs use a library for it, and the simulator does not, so that the two cannot agree on a mistake.
var crcTables = func() (tables [8][256]uint16) {
	for i := range 256 {
		crc := uint16(i)
		for n := range tables {
			for range 8 {
				crc = crc>>1 ^ crcPolynomial*(crc&1)
			}
			tables[n][i] = crc
		}
	}
	return tables
}()

// withCRC appends the CRC of b to it.
func withCRC(b []byte) []byte {
	t := &crcTables
	crc := uint16(0xFFFF)
	rest := b
	for ; len(rest) >= len(t); rest = rest[len(t):] {
		word := binary.LittleEndian.Uint64(rest) ^ uint64(crc)
		crc = t[0][byte(word>>56)] ^ t[1][byte(word>>48)] ^ t[2][byte(word>>40)] ^ t[3][byte(word>>32)] ^
			t[4][byte(word>>24)] ^ t[5][byte(word>>16)] ^ t[6][byte(word>>8)] ^ t[7][byte(word)]
	}
	for _, c := range rest {
		crc = crc>>8 ^ t[0][byte(crc)^c]
	}
	return binary.LittleEndian.AppendUint16(b, crc)
}
