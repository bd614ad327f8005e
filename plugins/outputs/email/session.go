package email

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/rollcall-agent/rollcall/plugins/sdk/notify"
)

// maxSessionBytes bounds all that a server sends for one mail, its certificates
// included. RFC 5321 allows 512 bytes for a line of a reply.
const maxSessionBytes = 256 << 10

var errTooLong = errors.New("the server's reply is too long; check that it is an SMTP server")

// boundedConn fails once the server has sent too much, since the library keeps a reply of any length.
type boundedConn struct {
	net.Conn
	left int
}

func (c *boundedConn) Read(p []byte) (int, error) {
	if c.left == 0 {
		return 0, errTooLong
	}
	n, err := c.Conn.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

// deliver sends one mail on a connection of its own.
func (o *output) deliver(ctx context.Context, msg *mail.Msg, to []string) (notify.Receipt, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(o.host, strconv.Itoa(o.port)))
	if err != nil {
		return notify.Receipt{}, err
	}
	// The socket is closed here, because the library leaves it open after a cancellation or a failed login.
	defer socket.Close()
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	defer stop()

	conn := &boundedConn{Conn: socket, left: maxSessionBytes}
	receipt, err := o.runSession(ctx, conn, msg, to)
	if err != nil && conn.left == 0 {
		return receipt, errTooLong
	}
	return receipt, err
}

func (o *output) runSession(ctx context.Context, conn net.Conn, msg *mail.Msg, to []string) (notify.Receipt, error) {
	session, err := o.logIn(ctx, conn)
	if err != nil {
		return notify.Receipt{}, err
	}
	receipt, err := transact(session, msg, to)
	if err != nil {
		return receipt, err
	}
	_ = session.Quit() // The server has answered all that matters.
	return receipt, nil
}

func (o *output) logIn(ctx context.Context, conn net.Conn) (*smtp.Client, error) {
	name := o.EHLOName
	if name == "" {
		host, _ := os.Hostname() // Without a host name, the local address is used.
		name = defaultEHLOName(host, conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr())
	}
	policy := mail.NoTLS
	switch o.Security {
	case implicitTLS:
		conn = tls.Client(conn, o.tlsConfig)
	case startTLS:
		policy = mail.TLSMandatory
	}
	options := []mail.Option{
		mail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) { return conn, nil }),
		mail.WithHELO(name),
		mail.WithTimeout(2 * o.Timeout), // The context ends first.
		mail.WithTLSConfig(o.tlsConfig),
		mail.WithTLSPolicy(policy),
	}
	if o.Username != "" {
		options = append(options, mail.WithUsername(o.Username), mail.WithPassword(o.Password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	client, err := mail.NewClient(o.host, options...)
	if err != nil {
		return nil, err
	}
	return client.DialToSMTPClientWithContext(ctx)
}

// fullDomainName matches a domain name of two labels or more, whose last is no number.
var fullDomainName = regexp.MustCompile(`(?i)^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z]([a-z0-9-]*[a-z0-9])?$`)

// defaultEHLOName follows RFC 5321, 4.1.4: the host's full name if it has one, and
// otherwise its address in brackets. Strict servers reject a bare host name.
func defaultEHLOName(host string, local netip.Addr) string {
	placeholder := strings.HasSuffix(host, ".localdomain") || strings.HasSuffix(host, ".local")
	if fullDomainName.MatchString(host) && !placeholder {
		return host
	}
	local = local.Unmap().WithZone("")
	if local.Is6() {
		return "[IPv6:" + local.String() + "]"
	}
	return "[" + local.String() + "]"
}

// transact sends a mail to the recipients that the server accepts. The library's Send delivers to nobody if one address
// fails, and one full mailbox must not keep the alerts from everyone else.
func transact(session *smtp.Client, msg *mail.Msg, to []string) (notify.Receipt, error) {
	if err := sendSender(session, msg); err != nil {
		return notify.Receipt{}, fmt.Errorf("the sender: %w", err)
	}
	receipt, err := sendRecipients(session, to)
	if err != nil {
		return receipt, err
	}
	if len(receipt.Deferred)+len(receipt.Rejected) == len(to) {
		return receipt, nil
	}
	return receipt, sendData(session, msg)
}

func sendSender(session *smtp.Client, msg *mail.Msg) error {
	from, err := msg.GetSender(false)
	if err != nil {
		return err
	}
	return session.Mail(from)
}

// sendRecipients returns the recipients that the server does not accept.
func sendRecipients(session *smtp.Client, to []string) (notify.Receipt, error) {
	receipt := notify.Receipt{Deferred: map[string]error{}, Rejected: map[string]error{}}
	for _, recipient := range to {
		err := session.Rcpt(recipient)
		if err == nil {
			continue
		}
		r, ok := parseReply(err)
		if !ok {
			return receipt, fmt.Errorf("the recipient %s: %w", recipient, err)
		}
		err = fmt.Errorf("the recipient %s: %v", recipient, r)
		switch {
		case r.code == codeClosing:
			return receipt, err
		case r.rejectsRecipient():
			receipt.Rejected[recipient] = err
		default:
			receipt.Deferred[recipient] = err
		}
	}
	return receipt, nil
}

// sendData returns a [notify.Refusal] if the server will never take this mail.
func sendData(session *smtp.Client, msg *mail.Msg) error {
	data, err := session.Data()
	if err != nil {
		return err
	}
	if _, err := msg.WriteTo(data); err != nil {
		return err
	}

	err = data.Close()
	r, ok := parseReply(err)
	if !ok || r.code < minPermanentCode {
		return err
	}
	if r.blamesAccount() {
		return fmt.Errorf("the server refuses the sender; check from, username and the account: %v", r)
	}
	return notify.Refusal(fmt.Sprintf("the server refuses the mail: %v", r))
}
