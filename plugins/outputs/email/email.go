// Package email is the output that mails alerts through an SMTP server.
//
// The package notify decides what is sent and remembers it. Start at output.send, which makes one
// mail. The SMTP conversation is in session.go, and the meaning of the server's replies in reply.go.
package email

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/notify"
)

// Serve runs the program as the output "email".
func Serve() {
	sdk.ServeOutput[output]("email", notify.Options("Mails alerts through an SMTP server")...)
}

const (
	maxDigestBytes  = 64 << 10
	maxSubjectBytes = 200
	// maxErrorBytes bounds an error that quotes the server.
	maxErrorBytes = 600
)

type output struct {
	config
	notify.Outbox

	tlsConfig *tls.Config
}

func (o *output) Validate() error { return errors.Join(o.validate(), o.Outbox.Validate()) }

// Open does not connect, since a server would close an idle connection long before the next alert.
func (o *output) Open(_ context.Context, env sdk.OutputEnv) error {
	var err error
	o.tlsConfig, err = o.TLS.Load()
	if err != nil {
		return err
	}
	if o.tlsConfig.ServerName == "" {
		o.tlsConfig.ServerName = o.host
	}
	return o.Outbox.Open(env)
}

func (o *output) Close() error { return nil }

func (o *output) Write(ctx context.Context, b *sdk.Batch) error {
	if err := o.WriteTo(ctx, b, maxDigestBytes, o.recipients, o.send); err != nil {
		return fmt.Errorf("mailing through %s: %s", o.Server, notify.Clip(err.Error(), maxErrorBytes))
	}
	return nil
}

// compose builds the mail as plain text, so that no text from a device can act as markup.
func (o *output) compose(m notify.Message) (*mail.Msg, error) {
	msg := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(msg.From(o.From), msg.To(o.To...)); err != nil {
		return nil, err
	}
	// A mail program would decode what looks like an encoded word.
	msg.Subject(notify.Clip(strings.ReplaceAll(m.Subject(), "=?", "= ?"), maxSubjectBytes))
	msg.SetBodyString(mail.TypeTextPlain, m.Text()+"\n")
	msg.SetGenHeader("Auto-Submitted", "auto-generated") // This stops out-of-office replies.

	var ids []string
	for _, n := range m {
		ids = append(ids, n.ID)
	}
	msg.SetMessageIDWithValue(o.messageID(ids...))
	// A mail that resolves an alert joins the thread of the one that announced it.
	if len(m) == 1 && m[0].Field("state") == "resolved" {
		firing := "<" + o.messageID(m[0].Field("episode")+"/firing") + ">"
		msg.SetGenHeader(mail.HeaderInReplyTo, firing)
		msg.SetGenHeader(mail.HeaderReferences, firing)
	}
	return msg, nil
}

// messageID depends only on the events, so that a mailbox can recognize a mail that is sent again.
func (o *output) messageID(events ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", events))
	return fmt.Sprintf("%x@%s", sum[:16], o.domain)
}

func (o *output) send(ctx context.Context, m notify.Message, to []string) (notify.Receipt, error) {
	msg, err := o.compose(m)
	if err != nil {
		return notify.Receipt{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	receipt, err := o.deliver(ctx, msg, to)
	if err != nil && ctx.Err() != nil {
		return receipt, fmt.Errorf("no answer in %v; check server, and security: %w", o.Timeout, ctx.Err())
	}
	return receipt, err
}
