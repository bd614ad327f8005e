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
	lengthAt   = 4
	unitAt     = 6
	headerSize = 7
	maxFrame   = 260
)

var errNotModbus = errors.New("not a Modbus TCP frame")

// readFrame returns the next frame, which is valid until the next call.
func readFrame(in *bufio.Reader) ([]byte, error) {
	header, err := in.Peek(headerSize)
	if err != nil {
		return nil, err
	}
	size := unitAt + int(binary.BigEndian.Uint16(header[lengthAt:]))
	if binary.BigEndian.Uint16(header[2:]) != 0 || size <= headerSize || size > maxFrame {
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
		head, err := in.Peek(4)
		if err != nil {
			return nil, err
		}
		size := in.Buffered()
		switch function := head[1]; {
		case function >= 1 && function <= 6:
			size = 8
		case function == 15 || function == 16:
			head, err = in.Peek(7)
			if err != nil {
				return nil, err
			}
			size = 9 + int(head[6])
		case function == 20:
			size = 5 + int(head[2])
		case function == encapsulated:
			size = 7
		}
		frame, err := in.Peek(min(size, maxFrame-4))
		if err != nil {
			return nil, err
		}
		body := frame[:len(frame)-2]
		if bytes.Equal(withCRC(slices.Clone(body)), frame) {
			_, err = in.Discard(len(frame))
			return append([]byte{0, 0, 0, 0, 0, byte(len(body))}, body...), err
		}
		_, _ = in.Discard(in.Buffered()) // they are there, so it cannot fail
	}
}

// dress turns an answer into the bytes that go out, by the framing and the
// device's faults. It also says whether to send them slowly.
func (d *Device) dress(answer []byte, rtu bool) (out []byte, slowly bool) {
	if len(answer) == 0 {
		return nil, false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	f := &d.faults
	pdu := answer[headerSize:]
	if table := Table(pdu[0]); table >= Coil && table <= Input {
		if less := min(2, pdu[1]); f.has(short) {
			pdu[1] -= less
			answer = answer[:len(answer)-int(less)]
			answer[lengthAt+1] -= less
		}
		if f.has(wrongFunction) {
			pdu[0] = [...]byte{Coil: 2, Discrete: 1, Holding: 4, Input: 3}[table]
		}
	}
	if f.has(wrongUnit) {
		answer[unitAt]++
	}
	if f.has(wrongID) {
		answer[0] = 0
		answer[1] = 0
	}
	if f.has(badLength) {
		binary.BigEndian.PutUint16(answer[lengthAt:], uint16(f.amounts[badLength]))
	}
	if rtu {
		answer = withCRC(answer[unitAt:])
		if f.has(noise) {
			answer[len(answer)-3] ^= 0x10
		}
	}
	if f.has(cut) {
		answer = answer[:len(answer)-2]
	}
	if f.has(doubled) {
		answer = slices.Concat(answer, answer)
	}
	if f.has(keepAlive) {
		answer = slices.Concat([]byte{0xFE, 0x00, 0xFE}, answer)
	}
	return answer, f.has(trickle)
}
