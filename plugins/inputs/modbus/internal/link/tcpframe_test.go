package link

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand"
	"slices"
	"testing"
	"testing/iotest"
	"testing/quick"
)

func tcpAnswer(id uint16, data []byte) []byte {
	return append([]byte{byte(id >> 8), byte(id), 0, 0, 0, byte(3 + len(data)), 1, 3, byte(len(data))}, data...)
}

// chunkReader hands out a stream at most size bytes at a time.
type chunkReader struct {
	io.Reader
	size int
}

func (p chunkReader) Read(b []byte) (int, error) { return p.Reader.Read(b[:min(len(b), p.size)]) }

func TestTheAnswerIsFoundBehindStaleFramesAndJunk(t *testing.T) {
	property := func(id uint16, seed int64) bool {
		random := rand.New(rand.NewSource(seed))
		if seed%2 == 0 {
			id = id%8<<(8*random.Intn(2)) - 1 // ids made of zeros look most like a header
		}
		var stream []byte
		for range random.Intn(6) {
			junk := make([]byte, 1+random.Intn(250))
			switch random.Intn(4) {
			case 0:
				stream = append(stream, junk[:len(junk)%9]...)
			case 1:
				random.Read(junk)
				stream = append(stream, junk...)
			case 2:
				stream = append(stream, tcpAnswer(id-1, junk)...)
			case 3: // registers that spell the awaited frame
				stream = append(stream, tcpAnswer(id-2, tcpAnswer(id, []byte{6, 6}))...)
			}
		}
		want := tcpAnswer(id, []byte{1, 2, 3, 4})
		var f tcpFrames
		f.expect(id)
		got, err := f.read(chunkReader{bytes.NewReader(append(stream, want...)), 1 + random.Intn(600)})
		return err == nil && bytes.Equal(got, want)
	}
	if err := quick.Check(property, &quick.Config{MaxCount: 5000, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestAFrameFromBeforeTheRequestIsNotItsAnswer(t *testing.T) {
	var f tcpFrames
	f.expect(1)
	_, err := f.read(bytes.NewReader(slices.Concat(tcpAnswer(1, []byte{0, 1}), tcpAnswer(2, []byte{6, 6}))))
	if err != nil {
		t.Fatal(err)
	}
	f.expect(2)
	want := tcpAnswer(2, []byte{0, 2})
	if got, err := f.read(bytes.NewReader(want)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got % X, %v", got, err)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(uint16(1), tcpAnswer(1, []byte{1, 0x2C, 2, 0x1A}))
	f.Add(uint16(0), slices.Concat(tcpAnswer(65535, []byte{6, 6}), []byte{0, 0}, tcpAnswer(0, []byte{0, 1})))
	f.Add(uint16(1), []byte{0, 1, 0, 0, 0xFF, 0xFF, 1, 3, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 2, 1, 0x83})
	f.Add(uint16(1), bytes.Repeat([]byte{0, 2, 0, 0, 0, 254, 1, 3, 251}, 100))
	f.Fuzz(func(t *testing.T, id uint16, stream []byte) {
		var whole, bytewise tcpFrames
		whole.expect(id)
		bytewise.expect(id)
		got, err := whole.read(bytes.NewReader(stream))
		if again, _ := bytewise.read(iotest.OneByteReader(bytes.NewReader(stream))); !bytes.Equal(got, again) {
			t.Fatalf("% X at once, but % X a byte at a time", got, again)
		}
		if err != nil {
			return
		}
		length := int(binary.BigEndian.Uint16(got[lengthAt:]))
		if !bytes.Contains(stream, got) || binary.BigEndian.Uint32(got) != uint32(id)<<16 || length != len(got)-unitAt {
			t.Fatalf("% X is not a frame with the id %04X", got, id)
		}
		if (shape{function: 3}).check(got[functionAt:]) == nil && int(got[dataAt]) != len(got)-dataAt-1 {
			t.Fatalf("% X passes with a wrong byte count", got)
		}
	})
}
