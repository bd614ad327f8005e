package chunk

import (
	"encoding/binary"

	"github.com/klauspost/compress/zstd"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
)

// A stream is stored as a varint and its bytes. The varint is twice their length, plus 1 if they are a zstd frame.
const isCompressed = 1

// minCompressedBytes is the length below which a zstd frame cannot be shorter than its content.
const minCompressedBytes = 20

// streamWriter joins streams into a chunk.
type streamWriter struct {
	compressor *zstd.Encoder
	compressed []byte
}

func (w *streamWriter) append(data []byte, streams ...[]byte) []byte {
	if w.compressor == nil {
		w.compressor = codec.NewCompressor()
	}
	for _, stream := range streams {
		head := uint64(len(stream)) << 1
		if len(stream) >= minCompressedBytes {
			w.compressed = w.compressor.EncodeAll(stream, w.compressed[:0])
			if len(w.compressed) < len(stream) {
				stream = w.compressed
				head = uint64(len(stream))<<1 | isCompressed
			}
		}
		data = binary.AppendUvarint(data, head)
		data = append(data, stream...)
	}
	return data
}

// streamReader splits a chunk into its streams, which are valid until the next reset.
type streamReader struct {
	data    []byte // what is yet to be read
	buffers [][]byte
	used    int // of the buffers
	failed  bool
}

func (r *streamReader) reset(data []byte) {
	r.data = data
	r.used = 0
	r.failed = false
}

func (r *streamReader) next() []byte {
	head, size := binary.Uvarint(r.data)
	if size <= 0 || head>>1 > uint64(len(r.data)-size) {
		r.failed = true
		return nil
	}
	stream := r.data[size:][:head>>1]
	r.data = r.data[size+len(stream):]
	if head&isCompressed == 0 {
		return stream
	}

	if r.used == len(r.buffers) {
		r.buffers = append(r.buffers, nil)
	}
	plain, err := codec.Decompress(stream, r.buffers[r.used][:0])
	if err != nil {
		r.failed = true
		return nil
	}
	r.buffers[r.used] = plain
	r.used++
	return plain
}

func (r *streamReader) nextSection() columnReader {
	var columns columnReader
	for i := range columns.section {
		columns.section[i] = r.next()
	}
	columns.failed = r.failed
	return columns
}
