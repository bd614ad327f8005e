package codec

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAColumnOfFloatsComesBackBitForBit(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	floats := []float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), maxDigits, maxDigits - 1, 1e300}
	for range 20_000 {
		digits := random.Int64N(1<<random.IntN(55)) - 64
		floats = append(floats, float64(digits)/math.Pow10(random.IntN(3)*random.IntN(8)))
	}
	var e Encoder
	var column Column
	for _, f := range floats {
		e.Value(&column, sdk.FloatValue(f))
	}

	d := NewDecoder(e.Bytes())
	column = Column{}
	var values frame.Values
	values.Extend(len(floats))
	for i, want := range floats {
		if i%5 == 4 {
			d.SkipValue(&column)
			continue
		}
		d.ValueInto(&column, &values, i)
		if got := values.At(i); got != sdk.FloatValue(want) {
			t.Fatalf("value %d is %v, want %v", i, got, want)
		}
	}
	if d.Err() != nil || d.Remaining() > 0 {
		t.Errorf("%d bytes are left, and the error is %v", d.Remaining(), d.Err())
	}
}

func TestAFrameIsCutOffWhateverItsBlocksAre(t *testing.T) {
	noise := make([]byte, 300<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It never fails.
	compressor := NewCompressor()
	next := compressor.EncodeAll([]byte("next"), nil)
	for _, plain := range [][]byte{{1}, make([]byte, 300<<10), bytes.Repeat([]byte("abcd"), 100<<10), noise} {
		want := compressor.EncodeAll(plain, nil)
		first, rest, err := CutFrame(append(bytes.Clone(want), next...))
		if err != nil || !bytes.Equal(first, want) || !bytes.Equal(rest, next) {
			t.Errorf("a frame of %d bytes was cut at %d, with the error %v", len(want), len(first), err)
		}
		if _, _, err := CutFrame(want[:len(want)-1]); err == nil {
			t.Errorf("a frame of %d bytes passed without its last", len(want))
		}
	}
}
