package codec

import (
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	windowBytes        = 128 << 10
	maxDecodedBytes    = 1 << 30
	decoderConcurrency = 2
)

// NewCompressor returns a compressor for the rows of segments. It serves one caller at a time.
func NewCompressor() *zstd.Encoder {
	// The options are constants, so this cannot fail.
	encoder, _ := zstd.NewWriter(nil,
		zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithLowerEncoderMem(true),
		zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(windowBytes),
		zstd.WithAllLitEntropyCompression(true))
	return encoder
}

var decompressor = sync.OnceValue(func() *zstd.Decoder {
	// The options are constants, so this cannot fail.
	decoder, _ := zstd.NewReader(nil,
		zstd.WithDecoderConcurrency(decoderConcurrency),
		zstd.WithDecoderMaxMemory(maxDecodedBytes))
	return decoder
})

// Decompress appends to dst the content of one or more zstd frames.
func Decompress(frames, dst []byte) ([]byte, error) { return decompressor().DecodeAll(frames, dst) }
