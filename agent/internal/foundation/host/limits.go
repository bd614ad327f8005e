package host

import (
	"errors"
	"strings"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// These limit what a plugin can make the agent hold, store or log.
const (
	maxReasonBytes  = 500
	maxTextBytes    = 4096
	maxLineBytes    = 4096
	maxMessageBytes = 16 << 20
	// maxItems counts the fields of one message. Two bytes on the wire can be a hundred in memory.
	maxItems = 500_000
	// maxNesting is how deep messages may lie within one another.
	maxNesting = 32
)

func truncate(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}

var errTooManyItems = errors.New("the message has too many items")

// limitedCodec is gRPC's codec, but counts a message's items before it builds them.
// It decodes answers into the memory of the last ones.
type limitedCodec struct{ encoding.CodecV2 }

func (c limitedCodec) Unmarshal(data mem.BufferSlice, v any) error {
	// A message cannot have more items than bytes, so a short one needs no count.
	if m, ok := v.(proto.Message); ok && data.Len() > maxItems {
		items := countItems(data.Materialize(), m.ProtoReflect().Descriptor(), 0)
		if items > maxItems {
			return errTooManyItems
		}
	}
	if answers, ok := v.(*wire.Answers); ok {
		whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
		defer whole.Free()
		return wire.UnmarshalAnswers(whole.ReadOnlyData(), answers)
	}
	return c.CodecV2.Unmarshal(data, v)
}

// countItems counts the fields of an encoded message and of those within it, and stops
// once there are more than maxItems. It leaves what is malformed to the decoder.
func countItems(data []byte, message protoreflect.MessageDescriptor, depth int) int {
	count := 0
	for len(data) > 0 && count <= maxItems {
		number, wireType, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		if depth == maxNesting {
			return maxItems + 1
		}
		count++

		field := message.Fields().ByNumber(number)
		if wireType == protowire.BytesType && field != nil && field.Message() != nil {
			_, _, tagSize := protowire.ConsumeTag(data)
			nested, _ := protowire.ConsumeBytes(data[tagSize:])
			count += countItems(nested, field.Message(), depth+1)
		}
		data = data[size:]
	}
	return count
}
