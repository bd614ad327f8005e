package notify

import (
	"context"
	"fmt"
	"time"
	_ "time/tzdata" // gateways and containers often have no zone files

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Options are those to serve such an output with.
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
	// refused has the reasons of a batch that waits for a recipient, by event, so
	// that a server is not offered what it has refused at every attempt.
	refused map[string]string
	// deferredSince is when each recipient that is being deferred first was.
	deferredSince map[string]time.Time
}

// Validate checks the outbox's own settings.
func (o *Outbox) Validate() (err error) {
	o.zone = time.Local
	if o.Timezone != "" {
		o.zone, err = time.LoadLocation(o.Timezone)
		if err != nil {
			return sdk.Invalid("timezone", `%q is not a known zone; give a name such as "Asia/Shanghai" or "UTC"`, o.Timezone)
		}
	}
	return nil
}

// Open reads what has been sent.
func (o *Outbox) Open(env sdk.OutputEnv) (err error) {
	o.refused = map[string]string{}
	o.deferredSince = map[string]time.Time{}
	o.journal, err = openJournal(env.StateDir)
	return err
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

// Write is [Outbox.WriteTo] for an output that has one receiver.
func (o *Outbox) Write(ctx context.Context, b *sdk.Batch, digestBytes int, send func(context.Context, Message) error) error {
	return o.WriteTo(ctx, b, digestBytes, []string{"the receiver"}, func(ctx context.Context, m Message, _ []string) (Receipt, error) {
		return Receipt{}, send(ctx, m)
	})
}

// WriteTo sends a batch's events, in order, to the recipients that do not have them yet. Many
// at once go in digests whose text has at most so many bytes; with 0, each has its own message.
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
		n := Notice{e, o.zone, i}
		if o.journal.sent[e.ID] || o.MinSeverity == "critical" && n.Field("severity") == "warning" {
			continue
		}
		if reason, ok := o.refused[e.ID]; ok {
			b.Refuse(i, reason)
			continue
		}
		waiting = append(waiting, n)
	}

	a := &attempt{outbox: o, batch: b, recipients: recipients, send: send, start: time.Now(), blocked: map[string]error{}}
	err := a.sendAll(ctx, waiting, digestBytes)
	if err != nil {
		return err
	}
	clear(o.refused)
	o.journal.finish(b.Mark, ids)
	return nil
}

// digest returns the first notices that fit, and at least one.
func digest(notices Message, bytes int) Message {
	const subject = 300 // with the longest name of a site
	n := 0
	size := subject
	for ; n < len(notices); n++ {
		size += len(notices[n].entry()) + 1
		if size > bytes {
			break
		}
	}
	return notices[:max(1, n)]
}
