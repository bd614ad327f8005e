package testserver

import (
	"crypto/tls"
	"io"
	"log"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// The login that an SMTP server with TLS asks for.
const (
	SMTPUser     = "rollcall"
	SMTPPassword = "correct-horse-7"
)

// SMTP is emersion/go-smtp, which shares no code with the library that the output sends with.
type SMTP struct {
	Address     string
	Certificate Certificate

	mu     sync.Mutex
	mails  []Mail
	refuse func(recipientOrBody string) int
}

// Mail is one that a server has accepted, decoded.
type Mail struct {
	From          string
	To            []string
	Header        mail.Header
	Subject, Body string
	TLS           bool
}

// StartSMTP starts a server whose security is "starttls", "tls" or "none".
func StartSMTP(t testing.TB, security string) *SMTP {
	t.Helper()
	s := &SMTP{Certificate: InfluxCertificate(t), refuse: func(string) int { return 0 }}
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) {
		return &smtpSession{server: s, conn: c, authorized: security == "none"}, nil
	}))
	server.Domain = "mail.test"
	server.ErrorLog = log.New(io.Discard, "", 0)
	pair, err := tls.LoadX509KeyPair(s.Certificate.File, s.Certificate.File)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}}
	switch security {
	case "starttls":
		server.TLSConfig = config
	case "tls":
		listener = tls.NewListener(listener, config)
	}
	s.Address = listener.Addr().String()
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // until it is closed
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
		server.Close()
	})
	return s
}

// Mails returns those accepted so far.
func (s *SMTP) Mails() []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.mails)
}

// Refuse sets the function that gives the server's reply code for each recipient and each body. The code 0 accepts.
func (s *SMTP) Refuse(code func(recipientOrBody string) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = code
}

func (s *SMTP) reply(text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if code := s.refuse(text); code != 0 {
		return &smtp.SMTPError{Code: code, Message: "not wanted"}
	}
	return nil
}

type smtpSession struct {
	server     *SMTP
	conn       *smtp.Conn
	authorized bool
	mail       Mail
}

func (s *smtpSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *smtpSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.authorized = user == SMTPUser && password == SMTPPassword
		if !s.authorized {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *smtpSession) Mail(from string, _ *smtp.MailOptions) error {
	s.mail.From = from
	if !s.authorized {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *smtpSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if err := s.server.reply(to); err != nil {
		return err
	}
	s.mail.To = append(s.mail.To, to)
	return nil
}

func (s *smtpSession) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	if err != nil {
		return err
	}
	m := s.mail
	m.Header = message.Header
	m.Body = strings.ReplaceAll(string(body), "\r\n", "\n")
	_, m.TLS = s.conn.TLSConnectionState()
	m.Subject, err = new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
	if err != nil {
		return err
	}
	if err := s.server.reply(m.Body); err != nil {
		return err
	}

	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.mails = append(s.server.mails, m)
	return nil
}

func (s *smtpSession) Reset()        { s.mail = Mail{} }
func (s *smtpSession) Logout() error { return nil }
