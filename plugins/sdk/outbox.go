package sdk

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

const (
	// messageBytes keeps a message far below what the agent takes.
	messageBytes = 1 << 20
	// linger is how long an answer waits for the rest of its wave. A message
	// costs as much as ten polls.
	linger = 2 * time.Millisecond
)

// outbox gathers answers into few messages. It holds at most one for each link.
type outbox struct {
	mu       sync.Mutex
	messages []*wire.Answers
	bytes    int // about, in the last
	ready    chan struct{}
	waiting  *time.Timer
}

func newOutbox() *outbox {
	o := &outbox{ready: make(chan struct{}, 1)}
	o.waiting = time.AfterFunc(0, o.flush)
	return o
}

func (o *outbox) flush() {
	select {
	case o.ready <- struct{}{}:
	default:
	}
}

// add needs the lock.
func (o *outbox) add(p *poll, r *Reading, trace string) {
	p.answered = true
	p.unanswered--
	if p.unanswered == 0 {
		o.waiting.Stop()
		o.flush()
	} else if len(o.messages) == 0 {
		o.waiting.Reset(linger)
	}
	if len(o.messages) == 0 || o.bytes > messageBytes {
		o.messages = append(o.messages, newAnswers(min(p.unanswered+1, 128), r))
		o.bytes = 0
	}
	m := o.messages[len(o.messages)-1]
	addAnswer(m, p.device, r)
	if trace != "" {
		if m.Traces == nil {
			m.Traces = map[uint32]string{}
		}
		m.Traces[p.device.id] = validText(trace)
	}
	o.bytes += len(trace) + 200*len(r.Problems)
	for _, v := range r.Values {
		o.bytes += 10 + len(v.text)
	}
}

// newAnswers has room for n readings like this one.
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

func (o *outbox) send(ctx context.Context, stream grpc.BidiStreamingServer[wire.Polls, wire.Answers]) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-o.ready:
		}
		o.mu.Lock()
		messages := o.messages
		o.messages = nil
		o.mu.Unlock()
		for _, m := range messages {
			if stream.Send(m) != nil {
				return // the receiving side sees the same failure
			}
		}
	}
}
