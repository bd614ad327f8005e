package mqtt

import (
	"context"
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
	initialPause = 25 * time.Millisecond
	maxPause     = time.Second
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
	// heldErr is the reason why the first topic was held.
	heldErr error
	// invalid has the broker's reasons for the topics that it will never take.
	invalid map[string]string
}

// publish returns nil once each message is taken or refused.
func (o *output) publish(ctx context.Context, messages []*message) error {
	t := &transfer{output: o, start: time.Now(), held: map[string]bool{}, invalid: map[string]string{}}
	messages = slices.Clone(messages)
	for {
		for _, m := range messages {
			t.refuseIfInvalid(m)
		}
		messages = slices.DeleteFunc(messages, t.skips)
		if len(messages) == 0 {
			return t.heldErr
		}
		if t.outOfTime() {
			return fmt.Errorf("it is catching up, with at least %d messages to go", len(messages))
		}
		if err := o.connect(ctx); err != nil {
			return err
		}
		pause, err := t.runRound(ctx, messages)
		if err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// runRound sends the messages over the current connection, and returns how long to pause before the next round.
func (t *transfer) runRound(ctx context.Context, messages []*message) (time.Duration, error) {
	r := &round{
		transfer:    t,
		conn:        t.output.conn,
		pacer:       t.output.pacer,
		perTopic:    map[string]int{},
		interrupted: map[string]bool{},
	}
	if err := r.run(ctx, messages); err != nil {
		t.output.disconnect()
		return 0, err
	}

	var pause time.Duration
	if r.disconnected {
		t.output.disconnect()
		pause = initialPause
	}
	if r.throttled == nil {
		return pause, nil
	}
	t.lengthenPause()
	if t.pause > maxPause {
		return 0, r.throttled // Waiting any longer is the agent's job.
	}
	return t.pause, nil
}

// refuseIfInvalid refuses a message whose topic the broker has called invalid.
func (t *transfer) refuseIfInvalid(m *message) {
	if !m.isFinal() {
		m.refusal = t.invalid[m.topic]
	}
}

// skips reports whether a message is not to be sent, because it is final or its topic is held.
func (t *transfer) skips(m *message) bool { return m.isFinal() || t.held[m.topic] }

func (t *transfer) outOfTime() bool { return time.Since(t.start) > maxTransferTime }

func (t *transfer) lengthenPause() {
	if t.pause == 0 {
		// Only the first of a series of refusals says anything about the rate.
		t.output.pacer.slowDown()
	}
	t.pause = max(initialPause, 2*t.pause)
}

func (t *transfer) refuse(m *message, reply brokerReply, reason error) {
	m.refusal = reason.Error()
	if reply.code == packets.PubackTopicNameInvalid {
		t.invalid[m.topic] = m.refusal
	}
}
