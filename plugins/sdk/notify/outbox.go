package notify

import (
	"context"
	"fmt"
	"time"
	_ "time/tzdata" // gateways and containers often have no zone files

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Options returns the options for [sdk.ServeOutput] with which an output is sent alerts by default.
func Options(summary string) []sdk.Option {
	return []sdk.Option{sdk.Summary(summary), sdk.Kinds(sdk.KindEvent), sdk.EventTypes("alert")}
}

// Refusal is the error for a message that can never be sent.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Outbox is embedded in an output, and makes it an [sdk.Resumer].
type Outbox struct {
	MinSeverity string `default:"warning" choices:"warning,critical" help:"with critical, warnings are not sent"`
	Timezone    string `example:"\"Asia/Shanghai\"" help:"for the times in a message's text; by default the machine's"`

	zone    *time.Location
	journal *journal
	// refused has, by event ID, the reasons for the refusals in a batch that is still waiting for a recipient, so that
	// a refused event is not offered to the server again at every attempt.
	refused map[string]string
	// deferredSince has, for each recipient that the server is deferring, the time of the first deferral.
	deferredSince map[string]time.Time
}

// Validate checks the outbox's own settings.
func (o *Outbox) Validate() error {
	if o.Timezone == "" {
		o.zone = time.Local
		return nil
	}
	zone, err := time.LoadLocation(o.Timezone)
	if err != nil {
		return sdk.Invalid("timezone", `%q is not a known zone; give a name such as "Asia/Shanghai" or "UTC"`, o.Timezone)
	}
	o.zone = zone
	return nil
}

// Open reads what has been sent.
func (o *Outbox) Open(env sdk.OutputEnv) error {
	journal, err := openJournal(env.StateDir)
	if err != nil {
		return err
	}
	o.journal = journal
	o.refused = map[string]string{}
	o.deferredSince = map[string]time.Time{}
	return nil
}

// LastMark returns the mark of the last batch that was sent whole.
func (o *Outbox) LastMark() string { return o.journal.mark }

// Sample returns a message to try a template on.
func Sample() Message {
	return Message{{zone: time.UTC, Event: &sdk.Event{
		Type: "alert",
		ID:   "id",
		Site: "site",
		Time: time.Unix(0, 0),
		Fields: map[string]sdk.Value{
			"state":   sdk.StringValue("firing"),
			"summary": sdk.StringValue("a summary"),
			"value":   sdk.FloatValue(1),
			"limit":   sdk.FloatValue(0),
		},
	}}}
}

// Write is [Outbox.WriteTo] for an output that has one receiver. After an error
// from send the batch waits, unless that error is a [Refusal].
func (o *Outbox) Write(
	ctx context.Context, b *sdk.Batch, digestBytes int, send func(context.Context, Message) error,
) error {
	sendToAll := func(ctx context.Context, m Message, _ []string) (Receipt, error) {
		return Receipt{}, send(ctx, m)
	}
	return o.WriteTo(ctx, b, digestBytes, []string{"the receiver"}, sendToAll)
}

// WriteTo sends a batch's events, in order, to the recipients that do not have them yet. When many are waiting, they go
// in digests of at most digestBytes of text. With 0, each event has its own message.
//
// A recipient that is deferred makes the batch wait. The others still get each
// new event, since the agent adds it to the batch at the next attempt.
func (o *Outbox) WriteTo(ctx context.Context, b *sdk.Batch, digestBytes int, recipients []string, send SendFunc) error {
	var ids []string
	var waiting Message
	for i, record := range b.Records {
		e, ok := record.(*sdk.Event)
		if !ok {
			return fmt.Errorf("it takes events, and was sent a %s", record.Kind())
		}
		ids = append(ids, e.ID)
		n := Notice{Event: e, zone: o.zone, index: i}
		tooMild := o.MinSeverity == "critical" && n.Field("severity") == "warning"
		if o.journal.sent[e.ID] || tooMild {
			continue
		}
		if reason, ok := o.refused[e.ID]; ok {
			b.Refuse(i, reason)
			continue
		}
		waiting = append(waiting, n)
	}

	a := &attempt{outbox: o, batch: b, recipients: recipients, send: send, start: time.Now(), blocked: map[string]error{}}
	if err := a.sendAll(ctx, waiting, digestBytes); err != nil {
		return err
	}
	clear(o.refused)
	o.journal.finish(b.Mark, ids)
	return nil
}

// digest returns the first notices whose digest fits in maxBytes, and at least one.
func digest(notices Message, maxBytes int) Message {
	const subjectBytes = 300 // This allows for the longest name of a site.
	size := subjectBytes
	for i, n := range notices {
		size += len(n.digestLine()) + len("\n")
		if size > maxBytes {
			return notices[:max(1, i)]
		}
	}
	return notices
}
