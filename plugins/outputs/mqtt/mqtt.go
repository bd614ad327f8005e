// Package mqtt is the output that publishes records to an MQTT broker.
//
// Start at output.Write, and then transfer.go, which publishes a batch so that each topic keeps its
// order. pacer.go decides how fast. connection.go hides the version of MQTT behind one interface.
package mqtt

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the output "mqtt".
func Serve() {
	sdk.ServeOutput[output]("mqtt",
		sdk.Summary("Publishes records as JSON to an MQTT broker"),
		sdk.Kinds(sdk.KindReading, sdk.KindOutage, sdk.KindEvent),
		sdk.KindsOnRequest(sdk.KindBlock))
}

// maxOutcomes bounds output.outcomes. It is many batches of the default size.
const maxOutcomes = 100_000

type output struct {
	config

	template template
	pacer    *pacer
	conn     *connection // nil after a failure
	// outcomes has, by the hash of the payload, the messages that the broker has accepted or refused since a batch last
	// succeeded. A retry skips them, so that one forbidden topic does not cause the others to be sent again, and so
	// that a long batch makes progress.
	outcomes map[[sha256.Size]byte]outcome
}

func (o *output) Open(ctx context.Context, env sdk.OutputEnv) error {
	var err error
	o.template, err = parseTemplate(o.Topic)
	if err != nil {
		return err
	}
	if o.ClientID == "" {
		o.ClientID = defaultClientID(env)
	}
	o.pacer = newPacer(&o.config)
	return o.connect(ctx)
}

func (o *output) connect(ctx context.Context) error {
	if o.conn != nil && !o.conn.lost() {
		return nil
	}
	if o.conn != nil {
		if reason := o.conn.client.disconnectReason(); reason != nil {
			log.Printf("the broker had disconnected with %v", reason)
		}
		o.disconnect()
	}
	conn, err := dial(ctx, &o.config)
	if err != nil {
		return fmt.Errorf("connecting to %s: %w", o.URL, err)
	}
	o.conn = conn
	o.pacer.window = 1
	return nil
}

func (o *output) disconnect() {
	if o.conn != nil {
		o.conn.close()
		o.conn = nil
	}
}

func (o *output) Close() error {
	o.disconnect()
	return nil
}

func (o *output) Write(ctx context.Context, b *sdk.Batch) error {
	if err := o.connect(ctx); err != nil {
		return err
	}
	var messages []*message
	for i, r := range b.Records {
		m := &message{record: i, topic: o.template.topic(r), payload: r.AppendJSON(nil)}
		if err := o.conn.checkSize(m); err != nil {
			b.Refuse(i, err.Error())
			continue
		}
		if len(o.outcomes) > 0 {
			m.outcome = o.outcomes[sha256.Sum256(m.payload)]
		}
		messages = append(messages, m)
	}
	if err := o.publish(ctx, messages); err != nil {
		o.remember(messages)
		return fmt.Errorf("publishing to %s: %w", o.URL, err)
	}
	o.outcomes = nil
	for _, m := range messages {
		if m.refusal != "" {
			b.Refuse(m.record, m.refusal)
		}
	}
	return nil
}

// remember adds the final outcomes of a failed attempt to those of earlier attempts. The earlier ones are kept because
// the agent may start each attempt with different records.
func (o *output) remember(messages []*message) {
	if o.outcomes == nil || len(o.outcomes) > maxOutcomes {
		o.outcomes = map[[sha256.Size]byte]outcome{}
	}
	for _, m := range messages {
		if m.isFinal() {
			o.outcomes[sha256.Sum256(m.payload)] = m.outcome
		}
	}
}
