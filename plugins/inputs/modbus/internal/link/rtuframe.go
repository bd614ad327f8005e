package link

import (
	"bytes"
	"encoding/binary"
	"io"
	"time"

	"github.com/sigurn/crc16"
)

// An RTU frame is the unit, a PDU, and a CRC with its low byte first.
const (
	crcSize     = 2
	rtuOverhead = 1 + crcSize
	maxRTUFrame = 256
)

var crcTable = crc16.MakeTable(crc16.CRC16_MODBUS)

func hasValidCRC(frame []byte) bool {
	body := len(frame) - crcSize
	return crc16.Checksum(frame[:body], crcTable) == binary.LittleEndian.Uint16(frame[body:])
}

// rtuFrames finds answers by their length and CRC. The silences that separate frames on a wire do not survive
// a gateway or a USB adapter.
type rtuFrames struct {
	buffer  [2 * maxRTUFrame]byte
	size    int
	frame   [maxRTUFrame]byte // the latest whole one
	pending pendingRequests
	copies  copyWatch

	// The latest request:
	unit     byte
	shape    shape
	sent     []byte // its frame
	echo     []byte // the same frame, while a two-wire adapter may still echo it
	awaiting bool

	// What has come since:
	heard      bool // a whole frame, for whichever request
	mismatched bool // an answer that does not fit, as a faulty unit gives
	stray      int  // bytes outside whole frames

	leftover bool // an answer has come before the first request
	foreign  bool // a frame has come that only another master explains
}

// expect notes that q is about to be sent as this frame. Nothing that has come
// before can be part of its answer.
func (f *rtuFrames) expect(q request, frame []byte) {
	f.unit = q.unit
	f.shape = q.shape()
	f.sent = frame
	f.echo = frame
	if isWrite(q.function) {
		f.echo = nil // the answer itself may be the same bytes
	}
	f.copies.expire()
	f.awaiting = true
	f.size = 0
	f.heard = false
	f.mismatched = false
	f.stray = 0
	f.pending.add(q)
}

// read returns the PDU of the answer, which is valid until the next call.
func (f *rtuFrames) read(r io.Reader) ([]byte, error) {
	for {
		frame, damaged := f.next()
		switch {
		case damaged:
			return nil, errChecksum
		case frame == nil:
			if err := f.fill(r); err != nil {
				return nil, err
			}
			continue
		}
		hadMismatch := f.mismatched
		f.classify(frame)
		pdu := frame[1 : len(frame)-crcSize]
		switch {
		case frame[0] != f.unit:
			continue
		case f.shape.fits(pdu):
			return pdu, nil
		case f.mismatched && !hadMismatch:
			return nil, f.shape.check(pdu)
		}
	}
}

// drain reads until r fails, and classifies the answers that it finds.
func (f *rtuFrames) drain(r io.Reader) error {
	for {
		f.classifyBuffered()
		if err := f.fill(r); err != nil {
			return err
		}
	}
}

func (f *rtuFrames) classifyBuffered() {
	for {
		frame, _ := f.next()
		if frame == nil {
			return
		}
		f.classify(frame)
	}
}

// classify decides where an answer comes from: a pending request, a gateway's copy, a faulty unit, or else
// another master. An answer that does not fit the latest request is blamed on a faulty unit, unless the right
// answer arrives as well.
func (f *rtuFrames) classify(frame []byte) {
	unit := frame[0]
	pdu := frame[1:]
	rightUnit := unit == f.unit
	rightShape := f.shape.fits(pdu)

	wasPending := f.pending.markAnswered(unit, pdu)
	if wasPending {
		if rightUnit && rightShape {
			f.awaiting = false
			f.foreign = f.foreign || f.mismatched
			f.copies.supersede(f.shape, frame)
			f.copies.notePossibleCopy(frame)
		}
		f.copies.add(frame, false)
		return
	}

	isCopy := f.copies.take(frame)
	if isCopy {
		return
	}

	switch {
	case f.awaiting && !f.mismatched && (rightUnit || rightShape):
		f.mismatched = true
		f.copies.add(frame, true)
	case f.pending == nil && !f.leftover:
		f.leftover = true // the process before this one may have asked for it
		f.copies.add(frame, false)
	default:
		f.foreign = true
	}
}

func (f *rtuFrames) fill(r io.Reader) error {
	f.drop(max(0, f.size-maxRTUFrame)) // an incomplete frame cannot start further back than this
	began := time.Now()
	n, err := r.Read(f.buffer[f.size:])
	f.copies.listened += time.Since(began)
	f.size += n
	f.stray += n
	if n > 0 {
		return nil
	}
	return err
}

func (f *rtuFrames) drop(n int) { f.size = copy(f.buffer[:], f.buffer[n:f.size]) }

// next takes the first complete answer out of the buffer, and drops the bytes before it. If there is none, it
// reports whether the awaited answer has come with a wrong CRC.
func (f *rtuFrames) next() (frame []byte, damaged bool) {
	if len(f.echo) > 0 && bytes.HasPrefix(f.buffer[:f.size], f.echo) {
		f.drop(len(f.echo))
		f.stray -= len(f.echo)
		f.echo = nil
	}

	for at := 0; at+rtuOverhead <= f.size; at++ {
		b := f.buffer[at:f.size]
		answerLen := frameSize(answerSize(b[1:]))
		requestLen := frameSize(requestSize(b[1:]))
		expected := answerLen > 0 && f.pending.expects(b)
		ours := isStartOf(b, f.sent) || f.copies.begins(b)
		switch {
		case startsWithFrame(b, answerLen) && (expected || !ours):
			frame = f.frame[:answerLen]
			copy(frame, b)
			f.heard = true
			f.stray -= answerLen
			f.drop(at + answerLen)
			return frame, false
		case ours, expected && answerLen > len(b):
			// The data inside a frame can look like another frame, so the search waits for the rest of an
			// expected frame.
			f.drop(at)
			return nil, false
		case startsWithFrame(b, requestLen):
			echo := bytes.Equal(b[:requestLen], f.sent) || f.pending.contains(b[0], b[1:requestLen-crcSize])
			f.foreign = f.foreign || !echo
			f.stray -= requestLen
			f.drop(at + requestLen)
			at = -1 // the buffer has moved, so the search starts again
		case expected:
			damaged = damaged || b[0] == f.unit && f.shape.fits(b[1:])
		}
	}
	return nil, damaged
}

// frameSize returns the size of the frame around a PDU, or 0 if there can be none.
func frameSize(pduSize int) int {
	if pduSize == 0 || pduSize+rtuOverhead > maxRTUFrame {
		return 0
	}
	return pduSize + rtuOverhead
}

func startsWithFrame(b []byte, size int) bool {
	return size > 0 && size <= len(b) && hasValidCRC(b[:size])
}

// isStartOf reports whether b is the start of a frame, and not all of it.
func isStartOf(b, frame []byte) bool { return len(b) < len(frame) && bytes.HasPrefix(frame, b) }
