package mqtt

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// round sends messages in order over one connection, and collects their answers.
type round struct {
	*transfer
	conn  *connection
	pacer *pacer
	// stallTimer closes the connection. It starts again with every step, so that it fits a batch of any length.
	stallTimer *time.Timer

	inFlight []sentMessage
	perTopic map[string]int // the number of messages in flight, by topic
	// interrupted topics had a message turned down in this round.
	interrupted map[string]bool
	// throttled is the broker's request to slow down.
	throttled    error
	disconnected bool
}

type sentMessage struct {
	*message
	receipt receipt // nil if the connection broke while it was being sent
}

// run returns an error if the batch must wait.
func (r *round) run(ctx context.Context, messages []*message) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r.stallTimer = time.AfterFunc(r.conn.timeout, func() { cancel(fmt.Errorf("no answer in %v", r.conn.timeout)) })
	defer r.stallTimer.Stop()
	// Closing the socket also ends a write that is blocked.
	stop := context.AfterFunc(ctx, func() { r.conn.socket.Close() })
	defer stop()

	for _, m := range messages {
		r.refuseIfInvalid(m)
		if r.skips(m) {
			continue
		}
		if err := r.waitForRate(ctx); err != nil {
			return err
		}
		if connected := r.makeRoomFor(m); !connected {
			return r.handleDisconnect(ctx)
		}
		if r.throttled != nil || r.outOfTime() {
			break
		}
		// A reply that has just come may have been about its topic.
		r.refuseIfInvalid(m)
		if r.skips(m) {
			continue
		}
		err := r.send(ctx, m)
		if errors.Is(err, errUnsupported) {
			return err
		}
		if err != nil {
			// The replies that came before the break still count, and may say why it broke.
			r.inFlight = append(r.inFlight, sentMessage{message: m})
			break
		}
	}

	for len(r.inFlight) > 0 {
		if connected := r.collect(); !connected {
			return r.handleDisconnect(ctx)
		}
	}
	return nil
}

// waitForRate keeps to the pacer's rate. That wait does not count toward the timeout.
func (r *round) waitForRate(ctx context.Context) error {
	r.stallTimer.Stop()
	if err := r.pacer.limiter.Wait(ctx); err != nil {
		return err
	}
	r.stallTimer.Reset(r.conn.timeout)
	return nil
}

// makeRoomFor collects the replies that have come, and waits for more until m may be sent.
// It reports false if the connection ends first.
func (r *round) makeRoomFor(m *message) bool {
	for len(r.inFlight) > 0 {
		if !r.inFlight[0].receipt.ready() && r.hasRoomFor(m) {
			break
		}
		if connected := r.collect(); !connected {
			return false
		}
	}
	return true
}

func (r *round) send(ctx context.Context, m *message) error {
	r.conn.sent++
	receipt, err := r.conn.client.send(ctx, m.topic, m.payload, false)
	if err != nil {
		return err
	}
	r.inFlight = append(r.inFlight, sentMessage{message: m, receipt: receipt})
	r.perTopic[m.topic]++
	return nil
}

func (r *round) hasRoomFor(m *message) bool {
	if len(r.inFlight) >= min(r.pacer.window, r.conn.maxInFlight) {
		return false
	}
	if r.perTopic[m.topic] == 0 {
		return true
	}
	if r.taken >= slowCount && time.Since(r.start) > slowTime {
		r.pacer.onTooSlow()
	}
	return r.pacer.overlap
}

// collect waits for the oldest message's reply, and reports false if the connection ends first.
func (r *round) collect() bool {
	r.stallTimer.Reset(r.conn.timeout)
	oldest := r.inFlight[0]
	if oldest.receipt == nil {
		return false
	}
	reply, ok := oldest.receipt.wait()
	if !ok {
		return false
	}

	r.stallTimer.Reset(r.conn.timeout)
	r.inFlight = r.inFlight[1:]
	r.perTopic[oldest.topic]--
	r.handleReply(oldest.message, reply)
	return true
}

func (r *round) handleReply(m *message, reply brokerReply) {
	if r.interrupted[m.topic] {
		// An earlier message of this topic was rejected. This one is sent again after it, to keep the order.
		return
	}
	if reply.isSuccess() {
		m.taken = true
		r.taken++
		r.pause = 0
		r.pacer.onTaken()
		return
	}

	reason := fmt.Errorf("the broker answers %v for the topic %q", reply, m.topic)
	if reply.blamesMessage() {
		r.refuse(m, reply, reason)
		return
	}
	r.pacer.onRejected()
	r.interrupted[m.topic] = true
	if reply.asksToSlowDown() {
		r.throttled = reason
		return
	}
	r.held[m.topic] = true
	if r.heldErr == nil {
		r.heldErr = reason
	}
}

// handleDisconnect returns nil if a new connection can go on with the batch.
func (r *round) handleDisconnect(ctx context.Context) error {
	r.disconnected = true
	<-r.conn.client.Done() // By then any DISCONNECT has been read.
	reply := r.conn.client.disconnectReason()
	if reply == nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	m := r.inFlight[0].message
	reason := fmt.Errorf("after a message of %d bytes for the topic %q, %w", len(m.payload), m.topic, r.conn.lossError())
	switch {
	case reply == nil:
		return reason
	case reply.asksToSlowDown():
		r.throttled = reason
	case !reply.blamesMessage():
		return reason
	case r.conn.sent == 1:
		// A DISCONNECT does not say which message caused it, so a message is refused only if it was the only one on
		// this connection. Otherwise the next connection finds the culprit, since it starts with a window of one.
		r.refuse(m, *reply, reason)
	}
	return nil
}
