package link

import (
	"encoding/binary"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// A PDU is a function and its data: what is left of a frame in any framing.

const (
	exceptionFlag = 0x80

	writeCoil      = 5
	writeRegister  = 6
	writeCoils     = 15
	writeRegisters = 16
	readFile       = 20
	encapsulated   = 43
	// identification is the kind of encapsulated request that reads a device's names.
	identification = 14
	// objectsAt is the offset of the names in the answer, just after their count.
	objectsAt = 7

	// fixedPDUSize is the size of a function with an address and a count or a value.
	fixedPDUSize        = 5
	identifyRequestSize = 4
)

func isRead(function byte) bool {
	return function >= byte(register.Coil) && function <= byte(register.Input)
}

func isWrite(function byte) bool {
	return function == writeCoil || function == writeRegister || function == writeCoils || function == writeRegisters
}

// answerSize returns the size of the answer that pdu begins, or 0 if that is no
// answer known here. Where more bytes are needed to tell, it is above len(pdu).
func answerSize(pdu []byte) int {
	switch {
	case len(pdu) < 2 || pdu[0] > exceptionFlag:
		return 2
	case isRead(pdu[0]) || pdu[0] == readFile:
		return 2 + int(pdu[1])
	case isWrite(pdu[0]):
		return fixedPDUSize
	case pdu[0] != encapsulated || pdu[1] != identification:
		return 0
	case len(pdu) < objectsAt:
		return objectsAt
	}

	// Each object of an identification has an id, a length, and that many bytes.
	size := objectsAt
	for range pdu[objectsAt-1] {
		if size+2 > len(pdu) {
			return size + 2
		}
		size += 2 + int(pdu[size+1])
	}
	return size
}

// requestSize returns the size of the request that pdu begins, or 0 if that is
// no request known here, or too little of it has come to tell.
func requestSize(pdu []byte) int {
	const byteCountAt = 5 // in a write of several values
	function := pdu[0]
	switch {
	case isRead(function) || function == writeCoil || function == writeRegister:
		return fixedPDUSize
	case isWrite(function) && len(pdu) > byteCountAt:
		return byteCountAt + 1 + int(pdu[byteCountAt])
	case function == encapsulated && pdu[1] == identification:
		return identifyRequestSize
	}
	return 0
}

// request is what is asked of a unit, in any framing.
type request struct {
	unit     byte
	function byte
	data     []byte
}

func readRequest(unit byte, span register.Span) request {
	startAndCount := uint32(span.Start)<<16 | uint32(span.Count)
	return request{unit: unit, function: byte(span.Table), data: binary.BigEndian.AppendUint32(nil, startAndCount)}
}

// shape is the function and the size of an answer. Without a transaction id, nothing else links an answer to
// its request.
type shape struct {
	function byte
	bytes    int // of a read's values; 0 for another function
}

func (q request) shape() shape {
	if !isRead(q.function) || len(q.data) != 4 {
		return shape{function: q.function}
	}
	span := register.Span{Table: register.Table(q.function), Count: int(binary.BigEndian.Uint16(q.data[2:]))}
	return shape{function: q.function, bytes: span.Size()}
}

// fits reports whether a PDU, of which two bytes are enough, may answer a request of this shape.
func (s shape) fits(pdu []byte) bool {
	if pdu[0] == s.function|exceptionFlag {
		return true
	}
	return pdu[0] == s.function && (s.bytes == 0 || int(pdu[1]) == s.bytes)
}

// check says what is wrong with a PDU as the answer to a request of this shape.
func (s shape) check(pdu []byte) error {
	size := answerSize(pdu)
	switch {
	case pdu[0]&^exceptionFlag != s.function:
		return errWrongFunction
	case size != 0 && size != len(pdu) || !s.fits(pdu):
		return errWrongSize
	case pdu[0] != s.function:
		return Exception(pdu[1]).withQuality()
	}
	return nil
}
