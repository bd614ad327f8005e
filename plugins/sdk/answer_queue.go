package sdk

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

const (
	// maxMessageBytes keeps a message far below the largest that the agent accepts.
	maxMessageBytes = 1 << 20
	// problemBytes and valueBytes estimate the encoded size of one problem and of one value, not counting a value's
	// text.
	problemBytes = 200
	valueBytes   = 10
	// maxPreallocatedAnswers bounds the room that a new message starts with.
	maxPreallocatedAnswers = 128
	// lingerTime is how long an answer waits for the rest of its poll group, so that they can share a message. Sending
	// one message costs as much CPU time as ten polls.
	lingerTime = 2 * time.Millisecond
)

// answerQueue gathers answers into few messages. It holds at most one answer for each link.
type answerQueue struct {
	mu       sync.Mutex
	messages []*wire.Answers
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
		room := min(p.unanswered+1, maxPreallocatedAnswers)
		q.messages = append(q.messages, newAnswers(room, r))
		q.bytes = 0
	}
	m := q.messages[len(q.messages)-1]
	addAnswer(m, p.device, r)
	if trace != "" {
		if m.Traces == nil {
			m.Traces = map[uint32]string{}
		}
		m.Traces[p.device.id] = validText(trace)
	}

	q.bytes += len(trace) + problemBytes*len(r.Problems)
	for _, v := range r.Values {
		q.bytes += valueBytes + len(v.text)
	}
}

// newAnswers returns an empty message with capacity for n readings of the same shape as like.
func newAnswers(n int, like *Reading) *wire.Answers {
	return &wire.Answers{Devices: make([]uint32, 0, n), DeviceTimes: make([]int64, 0, n), Values: wire.Room(n, like.Values)}
}

func addAnswer(a *wire.Answers, d *device, r *Reading) {
	for _, p := range r.Problems {
		a.Problems = append(a.Problems, packProblem(len(a.Devices), p))
	}
	a.Devices = append(a.Devices, d.id)
	a.DeviceTimes = append(a.DeviceTimes, wire.Nanos(r.DeviceTime))
	a.Values = wire.Append(a.Values, r.Values...)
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
		}
	}
}
