package email

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/alerttest"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

// scriptedServer answers in any words that a test chooses, which the shared test server cannot.
type scriptedServer struct {
	address     string
	certificate testserver.Certificate

	mu sync.Mutex
	// replies replaces the reply to each command or mail that contains a key.
	replies       map[string]string
	maxRecipients int
	greetings     []string
	offered       int                 // mails, accepted or not
	inboxes       map[string][]string // the numbers of the alerts, by user
}

func startScriptedServer(t *testing.T) *scriptedServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &scriptedServer{
		address:     listener.Addr().String(),
		certificate: testserver.InfluxCertificate(t),
		inboxes:     map[string][]string{},
	}
	var sessions sync.WaitGroup
	sessions.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			sessions.Go(func() { s.serve(conn) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		sessions.Wait()
	})
	return s
}

var alertNumber = regexp.MustCompile(`CRITICAL: number (\d+)\.`)

func (s *scriptedServer) serve(conn net.Conn) {
	defer conn.Close()
	text := textproto.NewConn(conn)
	var users []string
	reply := "220 ready"
	for {
		if err := text.PrintfLine("%s", reply); err != nil {
			return
		}
		if strings.HasPrefix(reply, "354") {
			mail, err := text.ReadDotBytes()
			if err != nil {
				return
			}
			reply = s.receive(users, string(mail))
			continue
		}
		command, err := text.ReadLine()
		if err != nil {
			return
		}
		if command == "STARTTLS" {
			pair, err := tls.LoadX509KeyPair(s.certificate.File, s.certificate.File)
			if err != nil {
				return
			}
			if err := text.PrintfLine("220 go on"); err != nil {
				return
			}
			text = textproto.NewConn(tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{pair}}))
			command, _ = text.ReadLine() // After a failure the next reply cannot be written.
		}
		reply = s.answer(command, len(users))
		if address, ok := strings.CutPrefix(command, "RCPT TO:<"); ok && strings.HasPrefix(reply, "250") {
			user, _, _ := strings.Cut(address, "@")
			users = append(users, user)
		}
	}
}

func (s *scriptedServer) scripted(received, defaultReply string) string {
	for key, reply := range s.replies {
		if strings.Contains(received, key) {
			return reply
		}
	}
	return defaultReply
}

func (s *scriptedServer) answer(command string, recipients int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	verb, argument, _ := strings.Cut(command, " ")
	switch {
	case verb == "EHLO":
		s.greetings = append(s.greetings, argument)
		return "250-mail.test\r\n250 STARTTLS"
	case verb == "RCPT" && s.maxRecipients > 0 && recipients == s.maxRecipients:
		return "452 4.5.3 Too many recipients"
	case verb == "DATA":
		return "354 go on"
	case verb == "QUIT":
		return "221 bye"
	}
	return s.scripted(command, "250 ok")
}

func (s *scriptedServer) receive(users []string, mail string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offered++
	_, body, _ := strings.Cut(mail, "\n\n")
	reply := s.scripted(body, "250 queued")
	if !strings.HasPrefix(reply, "250") {
		return reply
	}
	for _, user := range users {
		for _, match := range alertNumber.FindAllStringSubmatch(body, -1) {
			s.inboxes[user] = append(s.inboxes[user], match[1])
		}
	}
	return reply
}

// script takes pairs of a key and its reply.
func (s *scriptedServer) script(pairs ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		s.replies[pair[0]] = pair[1]
	}
}

func (s *scriptedServer) expect(t *testing.T, want string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := fmt.Sprint(s.inboxes); got != want {
		t.Fatalf("the inboxes hold %s, want %s", got, want)
	}
}

func (s *scriptedServer) settings() keys {
	return keys{"server": s.address, "security": "none"}
}

func (s *scriptedServer) open(t *testing.T, settings keys) outputtest.Writer {
	return outputtest.Open(t, &output{}, addresses, s.settings(), settings)
}

func TestADeferredRecipientHoldsUpNoOther(t *testing.T) {
	for _, reply := range []string{
		"452 4.2.2 Mailbox full",
		"450 4.2.0 Greylisted",
		"552 Too many recipients",
		"550 5.2.2 Over quota",
		"554 5.7.1 Relay access denied",
		"550 relay not permitted",
		"550 Authentication required",
		"553 sorry, that domain isn't in my list of allowed rcpthosts",
	} {
		t.Run(reply, func(t *testing.T) {
			server := startScriptedServer(t)
			dir := t.TempDir()
			// Each attempt is that of a new process, as after a crash.
			write := func(records []sdk.Record) error {
				o := &output{}
				if err := outputtest.Configure(o, addresses, server.settings()); err != nil {
					t.Fatal(err)
				}
				if err := o.Open(t.Context(), sdk.OutputEnv{StateDir: dir}); err != nil {
					t.Fatal(err)
				}
				return o.Write(t.Context(), &sdk.Batch{Records: records})
			}
			alerts := alerttest.Alerts(9)
			server.script("TO:<a@", reply)
			for _, n := range []int{2, 2, 3, 9} { // The batch grows while it waits.
				err := write(alerts[:n])
				if err == nil || !strings.Contains(err.Error(), "a@plant.example") || !strings.Contains(err.Error(), reply[4:]) {
					t.Fatalf("the error is %v", err)
				}
			}
			server.expect(t, "map[b:[0 1 2 3 4 5 6 7 8]]")

			server.script()
			if err := write(alerts); err != nil {
				t.Fatal(err)
			}
			server.expect(t, "map[a:[0 1 2 3 4 5 6 7 8] b:[0 1 2 3 4 5 6 7 8]]")

			if err := write(alerts[:1]); err != nil { // A replay goes to all.
				t.Fatal(err)
			}
			server.expect(t, "map[a:[0 1 2 3 4 5 6 7 8 0] b:[0 1 2 3 4 5 6 7 8 0]]")
		})
	}
}

func TestRecipientsBeyondTheServersLimitGetAMailOfTheirOwn(t *testing.T) {
	server := startScriptedServer(t)
	server.mu.Lock()
	server.maxRecipients = 1
	server.mu.Unlock()
	to := []string{"a@plant.example", "b@plant.example", "Again <a@plant.example>", "c@plant.example"}
	server.open(t, keys{"to": to}).Store(alerttest.Alerts(2)...)
	server.expect(t, "map[a:[0 1] b:[0 1] c:[0 1]]")
}

func TestAMailThatReachesNobodyWaits(t *testing.T) {
	const unknown = "550 5.1.1 No such user"
	const full = "452 4.2.2 Mailbox full"
	server := startScriptedServer(t)
	w := server.open(t, nil)
	alerts := alerttest.Alerts(1)
	server.script("TO:<a@", unknown, "TO:<b@", full)
	w.Waits("@plant.example", alerts...)
	server.script("TO:<", unknown)
	w.Waits("No such user", alerts...)

	// Once somebody has it, an address that turns out not to exist is passed over.
	server.script("TO:<b@", full)
	w.Waits("Mailbox full", alerts...)
	server.script("TO:<b@", unknown)
	w.Store(alerts...)
	server.expect(t, "map[a:[0]]")
}

func TestARefusedMailIsNotOfferedAgainWhileARecipientIsDeferred(t *testing.T) {
	server := startScriptedServer(t)
	w := server.open(t, nil)
	alerts := alerttest.Alerts(2)
	server.script("TO:<b@", "452 4.2.2 Mailbox full", "number 0", "554 5.7.1 Rejected as spam")
	for range 3 {
		w.Waits("Mailbox full", alerts...)
	}
	server.script("number 0", "554 5.7.1 Rejected as spam")
	w.Refuses(alerts, "spam", 0)
	server.expect(t, "map[a:[1] b:[1]]")
	server.mu.Lock()
	defer server.mu.Unlock()
	if server.offered != 3 {
		t.Errorf("%d mails were offered, want the refused one and two others", server.offered)
	}
}

func TestAWrongAccountSettingWaits(t *testing.T) {
	server := startScriptedServer(t)
	w := server.open(t, nil)
	alerts := alerttest.Alerts(1)
	for _, reply := range []string{
		"554 5.2.252 SendAsDenied; a@plant.example not allowed to send as rollcall@plant.example",
		"554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException",
		"554 5.2.0 STOREDRV.Submission.Exception:OutboundSpamException",
		"554 5.2.2 mailbox full",
		"550 5.7.60 SMTP; Client does not have permissions to send as this sender",
		"550 5.7.1 Client does not have permissions to send as this sender",
		"550 5.1.8 Access denied, bad outbound sender",
		"550 5.4.5 Daily user sending limit exceeded",
		"554 Message rejected: Email address is not verified",
		"550 The from address does not match a verified Sender Identity",
		"530 Must issue a STARTTLS command first",
	} {
		server.script("number", reply)
		refused, err := w.Try(alerts...)
		if err == nil || !strings.Contains(err.Error(), reply[4:]) {
			t.Errorf("%s gives %v, %v", reply, refused, err)
		}
	}
	for _, reply := range []string{
		"552 5.3.4 Message size exceeds fixed limit",
		"552 Message size limit exceeded",
		"550 5.2.3 Too long for this mailbox",
		"554 5.6.0 Invalid header",
		"554 5.7.1 Spam from this sender",
		"554 Transaction failed",
	} {
		server.script("number", reply)
		w.Refuses(alerts, reply[4:], 0)
	}
}

func TestTheGreetingIsAFullNameOrAnAddress(t *testing.T) {
	server := startScriptedServer(t)
	server.open(t, nil).Store(alerttest.Alerts(1)...)
	server.mu.Lock()
	defer server.mu.Unlock()
	name := server.greetings[0]
	_, err := netip.ParseAddr(name)
	if !strings.Contains(name, ".") || err == nil {
		t.Errorf("EHLO %s", name)
	}
}

func TestAHugeReplyIsCutOff(t *testing.T) {
	const size = 8 << 20
	line := strings.Repeat("x", 1000)
	for _, reply := range []string{
		"250 " + strings.Repeat("x", size),
		strings.Repeat("250-"+line+"\r\n", size/len(line)) + "250 ok",
	} {
		server := startScriptedServer(t)
		server.script("MAIL FROM", reply)
		for _, security := range []keys{nil, {"security": "starttls", "tls": keys{"ca": server.certificate.File}}} {
			_, err := server.open(t, security).Try(alerttest.Alerts(1)...)
			if err == nil || !strings.Contains(err.Error(), "too long") || len(err.Error()) > 1000 {
				t.Errorf("the error is %.200v", err)
			}
		}
	}
}
