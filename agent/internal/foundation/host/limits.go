package host

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Limits on what a plugin can make the agent hold, store or log.
const (
	longestReason  = 500 // bytes, as are the next three
	longestText    = 4096
	longestLine    = 4096
	longestMessage = 16 << 20
	// mostItems is for one message. Two bytes on the wire can be a hundred in memory.
	mostItems = 500_000
	// A burst has room for a panic's stack.
	linesAtOnce, linesPerSecond = 200, 1
)

func (c *censor) clip(reason string) string { return shorten(c.hide(reason), longestReason) }

func (c *censor) clipAll(lines []string) []string {
	for i, line := range lines {
		lines[i] = shorten(c.hide(line), longestLine)
	}
	return lines
}

func shorten(text string, longest int) string {
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}

// wary is gRPC's codec, but counts a message's items before it builds them.
type wary struct{ encoding.CodecV2 }

var errTooManyItems = errors.New("the message has too many items")

func (w wary) Unmarshal(data mem.BufferSlice, v any) error {
	if m, ok := v.(proto.Message); ok && data.Len() > mostItems {
		if countItems(data.Materialize(), m.ProtoReflect().Descriptor(), 0) > mostItems {
			return errTooManyItems
		}
	}
	return w.CodecV2.Unmarshal(data, v)
}

// countItems leaves what is malformed to the decoder.
func countItems(b []byte, message protoreflect.MessageDescriptor, depth int) (n int) {
	const deepest = 32
	for len(b) > 0 && n <= mostItems {
		number, kind, size := protowire.ConsumeField(b)
		if size < 0 {
			break
		}
		n++
		if depth == deepest {
			return mostItems + 1
		}
		if field := message.Fields().ByNumber(number); kind == protowire.BytesType && field != nil && field.Message() != nil {
			_, _, tag := protowire.ConsumeTag(b)
			nested, _ := protowire.ConsumeBytes(b[tag:])
			n += countItems(nested, field.Message(), depth+1)
		}
		b = b[size:]
	}
	return n
}

// pluginLog takes what one process prints.
type pluginLog struct {
	*censor
	log     *slog.Logger
	budget  *rate.Limiter
	mu      sync.Mutex
	dropped int
	told    time.Time // of dropped lines
}

func newPluginLog(c *censor, log *slog.Logger) *pluginLog {
	return &pluginLog{censor: c, log: log, budget: rate.NewLimiter(linesPerSecond, linesAtOnce)}
}

func (l *pluginLog) print(line []byte) (printed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.budget.Allow() {
		l.log.Warn(shorten(l.hide(string(line)), longestLine))
		return true
	}
	l.dropped++
	if time.Since(l.told) > time.Minute {
		l.log.Warn("plugin floods the log; lines are dropped", "so_far", l.dropped)
		l.told = time.Now()
	}
	return false
}

// lineWriter is one of a process's outputs.
type lineWriter struct {
	*pluginLog
	line []byte
}

func (w *lineWriter) Write(b []byte) (int, error) {
	printed := false
	for _, c := range b {
		switch {
		case c == '\n' && len(w.line) > 0:
			printed = w.print(w.line)
			w.line = w.line[:0]
		case c != '\n' && len(w.line) < 2*longestLine: // so that a secret at the cut is still whole
			w.line = append(w.line, c)
		}
	}
	if !printed {
		time.Sleep(time.Millisecond) // or a flood would take a core
	}
	return len(b), nil
}
