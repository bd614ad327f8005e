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

// These are from RFC 8878, section 3.1.1.2.
const (
	blockHeaderBytes = 3
	blockTypeRLE     = 1
	checksumBytes    = 4
)

// CutFrame returns the first of several zstd frames and the rest, without decompressing either.
func CutFrame(frames []byte) (first, rest []byte, err error) {
	var header zstd.Header
	if err := header.Decode(frames); err != nil || header.Skippable {
		return nil, nil, ErrMalformed
	}
	end := header.HeaderSize
	for isLast := false; !isLast; {
		if end+blockHeaderBytes > len(frames) {
			return nil, nil, ErrMalformed
		}
		block := int(frames[end]) | int(frames[end+1])<<8 | int(frames[end+2])<<16
		isLast = block&1 != 0
		size := block >> 3
		if block>>1&3 == blockTypeRLE {
			size = 1
		}
		end += blockHeaderBytes + size
	}
	if header.HasCheckSum {
		end += checksumBytes
	}
	if end > len(frames) {
		return nil, nil, ErrMalformed
	}
	return frames[:end], frames[end:], nil
}
