package plant

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// A Modbus TCP frame has a transaction id, a protocol id, a length and the unit before its PDU.
const (
	protocolAt = 2
	lengthAt   = 4
	unitAt     = 6
	headerSize = 7
	maxFrame   = 260
)

// An RTU frame has the unit before its PDU, and a CRC after it.
const (
	crcSize     = 2
	minRTUFrame = 4
	maxRTUFrame = 256
)

var errNotModbus = errors.New("not a Modbus TCP frame")

// readFrame returns the next frame, which is valid until the next call.
func readFrame(in *bufio.Reader) ([]byte, error) {
	header, err := in.Peek(headerSize)
	if err != nil {
		return nil, err
	}
	size := unitAt + int(binary.BigEndian.Uint16(header[lengthAt:]))
	if binary.BigEndian.Uint16(header[protocolAt:]) != 0 || size <= headerSize || size > maxFrame {
		return nil, errNotModbus
	}
	frame, err := in.Peek(size)
	if err != nil {
		return nil, err
	}
	_, err = in.Discard(size)
	return frame, err
}

// readRTUFrame returns the next request in the form of Modbus TCP. As on a
// serial line, one with a wrong CRC is ignored, with all that came with it.
func readRTUFrame(in *bufio.Reader) ([]byte, error) {
	for {
		size, err := rtuRequestSize(in)
		if err != nil {
			return nil, err
		}
		frame, err := in.Peek(min(size, maxRTUFrame))
		if err != nil {
			return nil, err
		}

		body := frame[:len(frame)-crcSize]
		if bytes.Equal(withCRC(slices.Clone(body)), frame) {
			_, err = in.Discard(len(frame))
			return append([]byte{0, 0, 0, 0, 0, byte(len(body))}, body...), err
		}
		_, _ = in.Discard(in.Buffered()) // the bytes are buffered, so this cannot fail
	}
}

// rtuRequestSize waits for the start of a request, and returns its size with the
// unit and the CRC. For an unknown function, that is all that has come.
func rtuRequestSize(in *bufio.Reader) (int, error) {
	head, err := in.Peek(minRTUFrame)
	if err != nil {
		return 0, err
	}
	switch function := head[1]; function {
	case byte(Coil), byte(Discrete), byte(Holding), byte(Input), functionWriteCoil, functionWriteOne:
		return 8, nil
	case functionWriteCoils, functionWriteSeveral:
		const byteCountAt = 6
		head, err = in.Peek(byteCountAt + 1)
		if err != nil {
			return 0, err
		}
		return len(head) + int(head[byteCountAt]) + crcSize, nil
	case functionReadFile:
		const byteCountAt = 2
		return byteCountAt + 1 + int(head[byteCountAt]) + crcSize, nil
	case encapsulated:
		return 7, nil
	}
	return in.Buffered(), nil
}

var twinTables = [...]Table{Coil: Discrete, Discrete: Coil, Holding: Input, Input: Holding}

// encodeAnswer turns an answer into the bytes that go out, by the framing and the
// device's faults. It also says whether to send them slowly.
func (d *Device) encodeAnswer(answer []byte, rtu bool) (out []byte, slowly bool) {
	if len(answer) == 0 {
		return nil, false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	f := &d.faults
	pdu := answer[headerSize:]
	table := Table(pdu[0])
	if table >= Coil && table <= Input {
		if f.has(faultShort) {
			less := min(2, pdu[1])
			pdu[1] -= less
			answer = answer[:len(answer)-int(less)]
			answer[lengthAt+1] -= less
		}
		if f.has(faultWrongFunction) {
			pdu[0] = byte(twinTables[table])
		}
	}
	if f.has(faultWrongUnit) {
		answer[unitAt]++
	}
	if f.has(faultWrongID) {
		answer[0] = 0
		answer[1] = 0
	}
	if f.has(faultLength) {
		binary.BigEndian.PutUint16(answer[lengthAt:], uint16(f.amounts[faultLength]))
	}

	if rtu {
		answer = withCRC(answer[unitAt:])
		if f.has(faultNoise) {
			answer[len(answer)-crcSize-1] ^= 0x10
		}
	}
	if f.has(faultCut) {
		answer = answer[:len(answer)-2]
	}
	if f.has(faultDoubled) {
		answer = slices.Concat(answer, answer)
	}
	if f.has(faultKeepAlive) {
		answer = slices.Concat([]byte{0xFE, 0x00, 0xFE}, answer)
	}
	return answer, f.has(faultTrickle)
}
