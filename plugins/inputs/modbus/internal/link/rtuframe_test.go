package link

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/sigurn/crc16"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

func rtuFrame(body ...byte) []byte {
	return binary.LittleEndian.AppendUint16(slices.Clone(body), crc16.Checksum(body, crcTable))
}

func readHolding(unit byte, count int) request {
	return readRequest(unit, register.Span{Table: register.Holding, Count: count})
}

func TestAnRTUAnswerOfAnyFunctionIsFoundHoweverItIsCut(t *testing.T) {
	for _, pdu := range [][]byte{
		{3, 2, 1, 2}, {6, 0, 1, 0, 9}, {16, 0, 0, 0, 2}, {20, 4, 3, 6, 1, 2}, {0x94, 2},
		{43, 14, 1, 0x81, 0, 0, 2, 0, 2, 'a', 'b', 1, 0},
	} {
		stream := slices.Concat([]byte{0xFF, 0, 0}, rtuFrame(append([]byte{1}, pdu...)...), []byte("ping"))
		for size := 1; size <= len(stream); size++ {
			var f rtuFrames
			f.expect(request{unit: 1, function: pdu[0] &^ exceptionFlag}, nil)
			if got, err := f.read(chunkReader{bytes.NewReader(stream), size}); err != nil || !bytes.Equal(got, pdu) {
				t.Errorf("% X in pieces of %d: got % X, %v", pdu, size, got, err)
			}
		}
	}
}

func TestRegistersThatSpellAnRTUFrameAreNotOne(t *testing.T) {
	late := rtuFrame(slices.Concat([]byte{2, 3, 8}, rtuFrame(1, 3, 2, 6, 6), []byte{0})...)
	var f rtuFrames
	f.expect(readHolding(2, 4), nil)
	f.expect(readHolding(1, 1), nil)
	got, err := f.read(chunkReader{bytes.NewReader(slices.Concat(late, rtuFrame(1, 3, 2, 0, 1))), 1})
	if err != nil || !bytes.Equal(got, []byte{3, 2, 0, 1}) {
		t.Errorf("got % X, %v", got, err)
	}
}

func TestIdentifyFollowsOnAndCleansTheNames(t *testing.T) {
	answers := map[byte][]byte{
		0: {14, 1, 1, 0xFF, 1, 1, 0, 6, 'A', 0x1B, 'c', 'm', 'e', 0},
		1: {14, 1, 1, 0xFF, 2, 2, 1, 2, 'M', '1', 9, 1, 'x'},
		2: {14, 1, 1, 0, 0, 1, 2, 200, '1'},
	}
	got := Identify(func(_ byte, data []byte) ([]byte, error) { return answers[data[2]], nil })
	if want := (Identity{Vendor: "Acme", Product: "M1"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func FuzzRTUFrames(f *testing.F) {
	f.Add(byte(3), byte(2), byte(0), rtuFrame(1, 3, 4, 1, 0x11, 2, 0x72))
	f.Add(byte(4), byte(1), byte(3), slices.Concat(rtuFrame(2, 3, 4, 6, 6, 6, 6), []byte{0, 1, 4}, rtuFrame(1, 0x84, 4)))
	f.Add(byte(43), byte(0), byte(9), rtuFrame(1, 43, 14, 1, 1, 0, 0, 1, 0, 1, 'a'))
	f.Add(byte(3), byte(125), byte(255), bytes.Repeat([]byte{1, 3, 250}, 400))
	f.Fuzz(func(t *testing.T, function, count, piece byte, stream []byte) {
		q := request{unit: 1, function: function &^ exceptionFlag, data: []byte{0, 0, 0, count}}
		var frames rtuFrames
		frames.expect(readHolding(2, 2), nil)
		frames.expect(q, rtuFrame(1, q.function, 0, 0, 0, count))
		pdu, err := frames.read(chunkReader{bytes.NewReader(stream), 1 + int(piece)})
		if err != nil {
			return
		}
		if !bytes.Contains(stream, rtuFrame(append([]byte{1}, pdu...)...)) || pdu[0]&^exceptionFlag != q.function {
			t.Fatalf("% X is not an answer of unit 1 to function %d with a right CRC", pdu, q.function)
		}
		if pdu[0] == 3 && count > 0 && len(pdu) != 2+2*int(count) {
			t.Fatalf("% X passes for %d registers", pdu, count)
		}
		if pdu[0] == encapsulated {
			Identify(func(byte, []byte) ([]byte, error) { return pdu[1:], nil })
		}
	})
}
