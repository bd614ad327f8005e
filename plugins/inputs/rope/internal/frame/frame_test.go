package frame

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func defaultLayout(checksum string) *Layout {
	sum, _ := ChecksumNamed(checksum)
	return &Layout{
		Address: Field{At: 0, Size: 1}, Function: Field{At: 1, Size: 1}, Status: Field{At: 2, Size: 1},
		Index: Field{At: 3, Size: 4}, Count: Field{At: 7, Size: 2},
		DataFunction: 4, SamplesAt: 9, SampleSize: 4, Checksum: sum, LittleChecksum: true,
	}
}

// withChecksum returns the bytes with the layout's checksum after them.
func withChecksum(l *Layout, text string) []byte {
	b, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	return l.checksumAt(len(b)).append(b, l.Checksum.sum(b[l.ChecksumFrom:]))
}

const twoSamples = "07 04 09 01020304 0002 1122 3344 5566 7788"

func TestParse(t *testing.T) {
	swapped := []byte{0x22, 0x11, 0x44, 0x33, 0x66, 0x55, 0x88, 0x77}
	usual := Frame{Address: 7, Index: 0x01020304, Status: 9, Count: 2, Samples: swapped}
	for name, tt := range map[string]struct {
		change func(*Layout)
		text   string
		want   Frame
		err    error
	}{
		"default":  {text: twoSamples, want: usual},
		"no count": {func(l *Layout) { l.Count.Size = 0 }, twoSamples, usual, nil},
		"padding":  {func(l *Layout) { l.Padding = 1 }, twoSamples + "FF", usual, nil},
		"partly covered": {func(l *Layout) {
			l.ChecksumFrom = 2
			l.LittleChecksum = false
		}, twoSamples, usual, nil},
		"little index":   {func(l *Layout) { l.Index.Little = true }, twoSamples, Frame{Address: 7, Index: 0x04030201, Status: 9, Count: 2, Samples: swapped}, nil},
		"little samples": {func(l *Layout) { l.LittleSamples = true }, "07 04 09 01020304 0002 2211 4433 6655 8877", usual, nil},
		"one channel": {func(l *Layout) {
			l.SampleSize = 2
			l.Count.Size = 0
		}, twoSamples, Frame{Address: 7, Index: 0x01020304, Status: 9, Count: 4, Samples: swapped}, nil},
		"other function":   {text: "07 01", err: ErrNotData},
		"no samples":       {text: "07 04 09 01020304 0000", err: ErrNotData},
		"cut header":       {text: "07 04 09", err: ErrLength},
		"count too high":   {text: "07 04 09 01020304 0002 1122 3344", err: ErrLength},
		"count too low":    {text: twoSamples + "99AA BBCC", err: ErrLength},
		"part of a sample": {text: twoSamples + "99", err: ErrLength},
		"not the fixed":    {func(l *Layout) { l.FixedCount = 3 }, twoSamples, Frame{}, ErrLength},
	} {
		l := defaultLayout("crc16-modbus")
		if tt.change != nil {
			tt.change(l)
		}
		got, err := l.Parse(withChecksum(l, tt.text))
		if diff := cmp.Diff(tt.want, got); diff != "" || !errors.Is(err, tt.err) {
			t.Errorf("%s: %v, want %v\n%s", name, err, tt.err, diff)
		}
	}
}

func TestChecksumsMatchTheirCheckValuesAndCatchEveryFlippedBit(t *testing.T) {
	checks := map[string]uint64{"crc32": 0xCBF43926, "sum8": 0xDD, "xor8": 0x31}
	for name, params := range crc16Params {
		checks[name] = uint64(params.Check)
	}

	for name, want := range checks {
		l := defaultLayout(name)
		if got := l.Checksum.sum([]byte("123456789")); got != want {
			t.Errorf("%s gives %#x, want %#x", name, got, want)
		}
		for bit := range 8 * len(withChecksum(l, twoSamples)) {
			b := withChecksum(l, twoSamples)
			b[bit/8] ^= 1 << (bit % 8)
			if _, err := l.Parse(b); !errors.Is(err, ErrChecksum) {
				t.Errorf("%s, bit %d: %v", name, bit, err)
			}
		}
	}
}

func TestCommand(t *testing.T) {
	for checksum, want := range map[string][]byte{
		"crc16-modbus": {1, 2, 0x81, 0xE1},
		"sum8":         {1, 2, 3},
		"none":         {1, 2},
	} {
		if got := defaultLayout(checksum).Command(1, 2); !bytes.Equal(got, want) {
			t.Errorf("%s: % X, want % X", checksum, got, want)
		}
	}
}

// FuzzParse checks that whatever is accepted encodes back to the same bytes.
// Without a checksum, the fuzzer reaches the code behind it.
func FuzzParse(f *testing.F) {
	sound := withChecksum(defaultLayout("crc16-modbus"), twoSamples)
	f.Add(sound, true, uint8(0))
	f.Add(sound[:len(sound)-2], false, uint8(0))
	f.Add(sound, false, uint8(2))
	f.Add([]byte{}, true, uint8(9))
	guarded := *defaultLayout("crc16-modbus")
	bare := *defaultLayout("none")
	f.Fuzz(func(t *testing.T, datagram []byte, checked bool, padding uint8) {
		l := bare
		if checked {
			l = guarded
		}
		l.Padding = int(padding)
		got, err := l.Parse(slices.Clone(datagram))
		if err != nil {
			return
		}
		b := []byte{byte(got.Address), 4, byte(got.Status)}
		b = l.Index.append(b, got.Index)
		b = l.Count.append(b, uint64(got.Count))
		for word := range slices.Chunk(got.Samples, 2) {
			b = append(b, word[1], word[0])
		}
		b = append(b, datagram[len(b):][:padding]...)
		if checked {
			b = l.checksumAt(len(b)).append(b, l.Checksum.sum(b))
		}
		if !bytes.Equal(b, datagram) || got.Count == 0 || len(got.Samples) != 4*got.Count {
			t.Errorf("% X was read as %+v", datagram, got)
		}
	})
}
