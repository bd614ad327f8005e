package link

import (
	"encoding/binary"
	"io"
)

// A Modbus TCP frame is a transaction id, a protocol id of 0 and a length, of
// two bytes each; then the unit, the function and its data, which the length counts.
const (
	protocolAt  = 2
	lengthAt    = 4
	unitAt      = 6
	functionAt  = 7
	dataAt      = 8
	maxTCPFrame = 260

	transactionIDs = 1 << 16

	// minAnswerSize is the size of the shortest answer in any framing. Fewer stray
	// bytes than this are taken for a keep-alive.
	minAnswerSize = 5
)

// tcpFrames finds the answer to the latest request in the bytes of one socket. Frames for other requests are
// dropped whole, so that data inside them is never mistaken for a header. Other bytes are dropped one at a
// time.
type tcpFrames struct {
	buffer     [2 * maxTCPFrame]byte
	start, end int

	id             uint16 // of the latest request
	unit           byte   // of the latest request
	anyID, anyUnit bool   // its answer may have a different id, or unit
	idle           bool   // its answer is no longer awaited
	taken          uint16 // the id of the latest answer
	anyTaken       bool
	sent           int // requests on this socket, up to the number of ids
	early          int // buffered bytes that are older than the latest request

	// What has come since the latest request:
	heard   bool // a whole frame, for whichever request
	foreign bool // a frame with an id that was never sent, or was already answered
	stray   int  // bytes outside whole frames
}

// expect notes that a request with this id is about to be sent.
func (f *tcpFrames) expect(id uint16) {
	f.id = id
	f.sent = min(f.sent+1, transactionIDs)
	f.early = f.end - f.start
	f.idle = false
	f.heard = false
	f.foreign = false
	f.stray = 0
}

// read returns the answer, which is valid until the next call. After an error
// it can go on where it stopped.
func (f *tcpFrames) read(r io.Reader) ([]byte, error) {
	for {
		if frame := f.scan(); frame != nil {
			return frame, nil
		}
		f.end = copy(f.buffer[:], f.buffer[f.start:f.end])
		f.start = 0
		n, err := r.Read(f.buffer[f.end:])
		f.end += n
		f.stray += n
		if n == 0 && err != nil {
			return nil, err
		}
	}
}

// scan returns the awaited frame if the buffer has all of it, and drops what lies before it.
func (f *tcpFrames) scan() []byte {
	for {
		b := f.buffer[f.start:f.end]
		size, awaited := f.head()
		switch {
		case size == 0 && len(b) > dataAt:
			f.drop(1)
			continue
		case size == 0 || size > len(b):
			return nil
		}

		f.heard = true
		f.stray -= max(0, size-f.early)
		id := binary.BigEndian.Uint16(b)
		fresh := f.early == 0
		f.drop(size)
		if awaited {
			f.taken = id
			f.anyTaken = true
			return b[:size:size]
		}
		age := int(f.id - id)
		notAnEarlierID := age == 0 || age >= f.sent
		usedUp := fresh && f.anyTaken && id == f.taken
		if notAnEarlierID || usedUp {
			f.foreign = true
		}
	}
}

func (f *tcpFrames) drop(n int) {
	f.start += n
	f.early = max(0, f.early-n)
}

// head returns the size of the frame at the head of the buffer, or 0 if none is
// known to start there, and whether it is the one that is awaited.
func (f *tcpFrames) head() (size int, awaited bool) {
	b := f.buffer[f.start:f.end]
	if len(b) < dataAt || binary.BigEndian.Uint16(b[protocolAt:]) != 0 {
		return 0, false
	}
	size = unitAt + int(binary.BigEndian.Uint16(b[lengthAt:]))
	awaited = binary.BigEndian.Uint16(b) == f.id
	if f.anyID {
		awaited = f.anyUnit || b[unitAt] == f.unit
	}

	awaited = awaited && f.early == 0 && !f.idle
	switch {
	case size < dataAt || size > maxTCPFrame:
		return 0, false
	case awaited && f.id != 0 && !f.anyID:
		return size, true
	// If the id is not checked, or is 0 and so matches any run of zeros, the frame's length must agree with
	// its content. Otherwise junk could be taken for a header, and the real answer dropped as its data.
	case len(b) == dataAt || b[dataAt] == 0 && !isWrite(b[functionAt]):
		return 0, false
	case b[functionAt] == encapsulated && b[dataAt] == identification,
		size == functionAt+answerSize(b[functionAt:dataAt+1]):
		return size, awaited
	}
	return 0, false
}

// midFrame reports whether a frame has begun and not ended.
func (f *tcpFrames) midFrame() bool {
	size, _ := f.head()
	return size > f.end-f.start
}
