package sdk

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

const (
	// maxMessageBytes keeps the buffers of both sides small.
	maxMessageBytes = 256 << 10
	// maxSpares is about as many messages as queue up while the sender waits for its turn.
	maxSpares = 8
	// problemBytes and valueBytes estimate the encoded size of one problem and of one value, not counting a value's
	// text.
	problemBytes = 200
	valueBytes   = 10
	// lingerTime is how long an answer waits for the rest of its poll group, so that they can share a message. Sending
	// one message costs as much CPU time as ten polls.
	lingerTime = 2 * time.Millisecond
)

// answerQueue gathers answers into few messages. It holds at most one answer for each link.
type answerQueue struct {
	mu       sync.Mutex
	messages []*wire.Answers
	// spares are messages that have been sent, and are kept for their memory.
	spares []*wire.Answers
	// bytes is the estimated size of the last message.
	bytes int
	// ready wakes the goroutine that runs send.
	ready       chan struct{}
	lingerTimer *time.Timer
}

func newAnswerQueue() *answerQueue {
	q := &answerQueue{ready: make(chan struct{}, 1)}
	q.lingerTimer = time.AfterFunc(0, q.wakeSender)
	return q
}

func (q *answerQueue) wakeSender() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// add queues the answer to a poll. The caller holds q.mu.
func (q *answerQueue) add(p *poll, r *Reading, trace string) {
	p.answered = true
	p.unanswered--
	switch {
	case p.unanswered == 0:
		q.lingerTimer.Stop()
		q.wakeSender()
	case len(q.messages) == 0:
		q.lingerTimer.Reset(lingerTime)
	}

	if len(q.messages) == 0 || q.bytes > maxMessageBytes {
		q.messages = append(q.messages, q.newMessage())
		q.bytes = 0
	}
	m := q.messages[len(q.messages)-1]
	texts := len(m.Values.Strings)
	addAnswer(m, p.device, r)
	if trace != "" {
		if m.Traces == nil {
			m.Traces = map[uint32]string{}
		}
		m.Traces[p.device.id] = validText(trace)
	}

	q.bytes += len(trace) + problemBytes*len(r.Problems) + valueBytes*len(r.Values)
	for _, text := range m.Values.Strings[texts:] {
		q.bytes += len(text)
	}
}

// newMessage returns an empty message. The caller holds q.mu.
func (q *answerQueue) newMessage() *wire.Answers {
	last := len(q.spares) - 1
	if last < 0 {
		return &wire.Answers{Values: &wire.Values{}}
	}
	m := q.spares[last]
	q.spares = slices.Delete(q.spares, last, last+1)
	m.Values.Empty()
	return &wire.Answers{Devices: m.Devices[:0], DeviceTimes: m.DeviceTimes[:0], Values: m.Values}
}

func addAnswer(a *wire.Answers, d *device, r *Reading) {
	for _, p := range r.Problems {
		a.Problems = append(a.Problems, packProblem(len(a.Devices), p))
	}
	a.Devices = append(a.Devices, d.id)
	a.DeviceTimes = append(a.DeviceTimes, wire.Nanos(r.DeviceTime))
	appendValues(a.Values, r.Values)
}

// appendValues is [wire.Append], but saves its slow calls through a type parameter for the commonest types.
func appendValues(packed *wire.Values, values []Value) {
	for i := range values {
		v := &values[i]
		switch v.typ {
		case Float:
			packed.Types = append(packed.Types, byte(Float))
			packed.Floats = append(packed.Floats, math.Float64frombits(v.bits))
		case Int:
			packed.Types = append(packed.Types, byte(Int))
			packed.Ints = append(packed.Ints, int64(v.bits))
		default:
			wire.Append(packed, *v)
		}
	}
}

// send sends what is queued each time that it is woken, until ctx ends.
func (q *answerQueue) send(ctx context.Context, stream grpc.BidiStreamingServer[wire.Polls, wire.Answers]) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.ready:
		}
		q.mu.Lock()
		messages := q.messages
		q.messages = nil
		q.mu.Unlock()
		for _, m := range messages {
			if err := stream.Send(m); err != nil {
				return // The receiving side sees the same failure.
			}
			// Send has encoded the message, and the server has no tracing or statistics that would look at it later.
			q.mu.Lock()
			if len(q.spares) < maxSpares {
				q.spares = append(q.spares, m)
			}
			q.mu.Unlock()
		}
	}
}
