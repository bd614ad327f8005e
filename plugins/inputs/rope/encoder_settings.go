package rope

import (
	"math"

	"github.com/x448/float16"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/encoder"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxCountMM is the largest travel for each count at which an encoder can still locate a broken wire.
const maxCountMM = 10

// compileEncoder checks the encoder's settings, and sets in.encoder. Its Bits is 0 if there is no encoder.
func (in *input) compileEncoder(invalid invalidFunc) {
	f := &in.Frame
	in.encoder = encoder.Rules{
		Bits:       8 * f.PositionSize,
		CountMM:    f.PositionMM,
		SampleSize: in.shape.SampleSize(),
		Value:      sampleDecoder(in.shape.Encoding),
	}
	if f.PositionSize == 0 {
		if f.PositionMM != 0 {
			invalid("frame.position_size", "is needed with position_mm, to say how many bytes the encoder's count has")
		}
		return
	}
	countMM := math.Abs(f.PositionMM)
	if !(countMM > 0 && countMM <= maxCountMM) {
		invalid("frame.position_mm",
			"must be the rope's travel for each count of the encoder, at most %d mm and not 0", maxCountMM)
		return
	}
	samples := f.SamplesPerFrame
	if samples == 0 {
		samples = (f.MaxSize - f.SamplesAt) / in.shape.SampleSize()
	}
	frameMM := float64(samples) * math.Abs(in.shape.Axis.Step)
	wrapMM := math.Ldexp(countMM, in.encoder.Bits)
	if wrapMM <= 2*frameMM {
		invalid("frame.position_size",
			"the count wraps every %.6g mm, which is too soon for frames of up to %.6g mm; if they are shorter, lower frame.max_size",
			wrapMM, frameMM)
	}
}

func sampleDecoder(encoding sdk.Encoding) func(word uint16) float64 {
	switch encoding {
	case sdk.Int16:
		return func(word uint16) float64 { return float64(int16(word)) }
	case sdk.Uint16:
		return func(word uint16) float64 { return float64(word) }
	default:
		return func(word uint16) float64 { return float64(float16.Frombits(word).Float32()) }
	}
}
