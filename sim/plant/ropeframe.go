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

// crcTable is that of CRC-16/MODBUS. The inputs use a library for it, and the
// simulator does not, so that the two cannot agree on a mistake.
var crcTable = func() (table [256]uint16) {
	for i := range table {
		crc := uint16(i)
		for range 8 {
			crc = crc>>1 ^ crcPolynomial*(crc&1)
		}
		table[i] = crc
	}
	return table
}()

// withCRC appends the CRC of b to it.
func withCRC(b []byte) []byte {
	crc := uint16(0xFFFF)
	for _, c := range b {
		crc = crc>>8 ^ crcTable[byte(crc)^c]
	}
	return binary.LittleEndian.AppendUint16(b, crc)
}
