package blocklog

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// wordBytes is the size of one channel's part of a sample.
const wordBytes = 2

// compressor is not shared with the readings, so that they never wait for it.
var compressor = sync.OnceValue(codec.NewCompressor)

// packer compresses blocks. It keeps its buffers from one to the next.
type packer struct {
	planes, packed []byte
}

// pack compresses each byte plane (see toPlanes) separately, since each has its own statistics. zstd
// decompresses the concatenated frames as one stream.
func (p *packer) pack(b *sdk.Block) []byte {
	p.planes = slices.Grow(p.planes[:0], len(b.Data))[:len(b.Data)]
	toPlanes(p.planes, b.Data, b.Run.SampleSize())

	p.packed = p.packed[:0]
	for plane := range slices.Chunk(p.planes, b.Count()) {
		p.packed = compressor().EncodeAll(plane, p.packed)
	}
	return slices.Clone(p.packed)
}

func unpackSamples(packed []byte, sampleSize int) ([]byte, error) {
	planes, err := codec.Decompress(packed, make([]byte, 0, sdk.MaxBlockSamples*sampleSize))
	if err != nil {
		return nil, err
	}
	return fromPlanes(planes, sampleSize), nil
}

// toPlanes writes each channel as zig-zag differences, with all their low bytes
// before all their high bytes. zstd alone saves nothing on a noisy signal.
func toPlanes(planes, samples []byte, sampleSize int) {
	count := len(samples) / sampleSize
	for channel := 0; channel < sampleSize; channel += wordBytes {
		low := planes[channel*count:][:count]
		high := planes[(channel+1)*count:][:count]
		var last uint16
		offset := channel
		for i := range low {
			word := binary.LittleEndian.Uint16(samples[offset : offset+wordBytes : offset+wordBytes])
			delta := int16(word - last)
			zigzag := uint16(delta<<1 ^ delta>>15)
			low[i] = byte(zigzag)
			high[i] = byte(zigzag >> 8)
			last = word
			offset += sampleSize
		}
	}
}

func fromPlanes(planes []byte, sampleSize int) []byte {
	samples := make([]byte, len(planes))
	count := len(planes) / sampleSize
	for channel := 0; channel < sampleSize; channel += wordBytes {
		low := planes[channel*count:][:count]
		high := planes[(channel+1)*count:][:count]
		var word uint16
		offset := channel
		for i := range low {
			zigzag := uint16(low[i]) | uint16(high[i])<<8
			word += zigzag>>1 ^ -(zigzag & 1)
			binary.LittleEndian.PutUint16(samples[offset:offset+wordBytes:offset+wordBytes], word)
			offset += sampleSize
		}
	}
	return samples
}
