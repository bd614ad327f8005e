package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

const (
	// maxTransferTime keeps a long batch at a slow pace from looking like a hung plugin.
	maxTransferTime = 3 * time.Minute
	// The pause after a broker's request to slow down doubles until a message is taken.
	// Past maxPause the quota counts as used up, and the batch waits.
	firstPause = 25 * time.Millisecond
	maxPause   = time.Second
	// A batch is too slow once it has taken slowTime, and slowCount answers show that this was no single delay.
	slowTime  = 2 * time.Second
	slowCount = 32
)

type message struct {
	record  int // its index in the batch
	topic   string
	payload []byte
	outcome
}

// outcome is what has become of a message. It is zero while the message is still to be sent.
type outcome struct {
	taken   bool
	refusal string // why the broker will never take it
}

func (o outcome) isFinal() bool { return o.taken || o.refusal != "" }

// transfer publishes one batch. It goes in rounds, each of which ends when the
// broker asks for a pause or disconnects, or when all is answered.
type transfer struct {
	output *output
	start  time.Time
	taken  int
	pause  time.Duration
	// held topics have a message that must wait, and so the later ones must too.
	held map[string]bool
	// whyHeld is the reason for the first of them.
	whyHeld error
	// invalid has the broker's reasons for the topics that it will never take.
	invalid map[string]string
}

// publish returns nil once each message is taken or refused.
func (o *output) publish(ctx context.Context, messages []*message) error {
	t := &transfer{output: o, start: time.Now(), held: map[string]bool{}, invalid: map[string]string{}}
	messages = slices.Clone(messages)
	for {
		messages = slices.DeleteFunc(messages, t.skip)
		if len(messages) == 0 {
			return t.whyHeld
		}
		if t.outOfTime() {
			return fmt.Errorf("it is catching up, with at least %d messages to go", len(messages))
		}
		if err := o.connect(ctx); err != nil {
			return err
		}
		r := &round{transfer: t, conn: o.conn, pace: o.pace, perTopic: map[string]int{}, interrupted: map[string]bool{}}
		if err := r.run(ctx, messages); err != nil {
			o.drop()
			return err
		}
		var pause time.Duration
		if r.disconnected {
			o.drop()
			pause = firstPause
		}
		if r.throttled != nil {
			if !t.lengthenPause() {
				return r.throttled
			}
			pause = t.pause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// skip reports whether a message is not to be sent, and refuses one whose topic is known to be invalid.
func (t *transfer) skip(m *message) bool {
	if !m.isFinal() {
		m.refusal = t.invalid[m.topic]
	}
	return m.isFinal() || t.held[m.topic]
}

func (t *transfer) outOfTime() bool { return time.Since(t.start) > maxTransferTime }

// lengthenPause reports false once waiting longer is the agent's job.
func (t *transfer) lengthenPause() bool {
	if t.pause == 0 {
		// Only the first of a run of refusals says anything about the rate.
		t.output.pace.slowDown()
	}
	t.pause = max(firstPause, 2*t.pause)
	return t.pause <= maxPause
}

func (t *transfer) refuse(m *message, a answer, reason error) {
	m.refusal = reason.Error()
	if a.code == packets.PubackTopicNameInvalid {
		t.invalid[m.topic] = m.refusal
	}
}

// round sends messages in order over one connection, and collects their answers.
type round struct {
	*transfer
	conn *connection
	pace *pace
	// stalled closes the connection. It starts again with every step, so that it fits a batch of any length.
	stalled *time.Timer

	inFlight []flight
	perTopic map[string]int // how many of them each topic has
	// interrupted topics had a message turned down in this round.
	interrupted map[string]bool
	// throttled is the broker's request to slow down.
	throttled    error
	disconnected bool
}

type flight struct {
	*message
	receipt receipt // nil if the connection broke while it was being sent
}

// run returns an error if the batch must wait.
func (r *round) run(ctx context.Context, messages []*message) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r.stalled = time.AfterFunc(r.conn.timeout, func() { cancel(fmt.Errorf("no answer in %v", r.conn.timeout)) })
	defer r.stalled.Stop()
	defer context.AfterFunc(ctx, func() { r.conn.socket.Close() })() // which also ends a write that is blocked

	for _, m := range messages {
		if r.skip(m) {
			continue
		}
		r.stalled.Stop()
		if err := r.pace.limiter.Wait(ctx); err != nil {
			return err
		}
		r.stalled.Reset(r.conn.timeout)
		for len(r.inFlight) > 0 && (r.inFlight[0].receipt.ready() || !r.hasRoomFor(m)) {
			if !r.collect() {
				return r.explainLoss(ctx)
			}
		}
		if r.throttled != nil || r.outOfTime() {
			break
		}
		if r.skip(m) {
			continue
		}
		r.conn.sent++
		receipt, err := r.conn.client.send(ctx, m.topic, m.payload, false)
		if errors.Is(err, errUnsupported) {
			return err
		}
		if err != nil {
			// The answers that came before the break still count, and may say why it broke.
			r.inFlight = append(r.inFlight, flight{message: m})
			break
		}
		r.inFlight = append(r.inFlight, flight{m, receipt})
		r.perTopic[m.topic]++
	}
	for len(r.inFlight) > 0 {
		if !r.collect() {
			return r.explainLoss(ctx)
		}
	}
	return nil
}

func (r *round) hasRoomFor(m *message) bool {
	if len(r.inFlight) >= min(r.pace.window, r.conn.maxInFlight) {
		return false
	}
	if r.perTopic[m.topic] == 0 {
		return true
	}
	if r.taken >= slowCount && time.Since(r.start) > slowTime {
		r.pace.tooSlow()
	}
	return r.pace.overlap
}

// collect waits for the oldest message's answer, and reports false if the connection ends first.
func (r *round) collect() bool {
	r.stalled.Reset(r.conn.timeout)
	f := r.inFlight[0]
	if f.receipt == nil {
		return false
	}
	a, ok := f.receipt.wait()
	if !ok {
		return false
	}
	r.stalled.Reset(r.conn.timeout)
	r.inFlight = r.inFlight[1:]
	r.perTopic[f.topic]--

	if r.interrupted[f.topic] {
		// It may have overtaken another, and so comes again behind that one.
		return true
	}
	if a.isSuccess() {
		f.taken = true
		r.taken++
		r.pause = 0
		r.pace.taken()
		return true
	}
	reason := fmt.Errorf("the broker answers %v for the topic %q", a, f.topic)
	if a.blamesMessage() {
		r.refuse(f.message, a, reason)
		return true
	}
	r.pace.turnedDown()
	r.interrupted[f.topic] = true
	if a.asksToSlowDown() {
		r.throttled = reason
	} else {
		r.held[f.topic] = true
		r.whyHeld = cmp.Or(r.whyHeld, reason)
	}
	return true
}

// explainLoss returns nil if a new connection can go on with the batch.
func (r *round) explainLoss(ctx context.Context) error {
	r.disconnected = true
	<-r.conn.client.Done() // by when any DISCONNECT has been read
	a := r.conn.client.disconnectReason()
	if a == nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	m := r.inFlight[0].message
	reason := fmt.Errorf("after a message of %d bytes for the topic %q, %w", len(m.payload), m.topic, r.conn.whyLost())
	switch {
	case a == nil:
		return reason
	case a.asksToSlowDown():
		r.throttled = reason
	case !a.blamesMessage():
		return reason
	case r.conn.sent == 1:
		// A DISCONNECT names no message, so it blames one only if there was no other.
		// Otherwise the next connection tells, since it starts with one alone.
		r.refuse(m, *a, reason)
	}
	return nil
}
