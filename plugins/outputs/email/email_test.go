package email

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/alerttest"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk/conformance"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

type keys = outputtest.Keys

var addresses = keys{
	"from":     "采集器 <rollcall@plant.example>",
	"to":       []string{"a@plant.example", "Ops <b@plant.example>"},
	"timezone": "UTC",
}

func open(t *testing.T, server *testserver.SMTP, settings keys) outputtest.Writer {
	account := keys{
		"server":   server.Address,
		"tls":      keys{"ca": server.Certificate.File},
		"username": testserver.SMTPUser,
		"password": testserver.SMTPPassword,
	}
	return outputtest.Open(t, &output{}, addresses, account, settings)
}

var plain = keys{"security": "none", "tls": keys{}, "username": "", "password": ""}

func TestAMailIsPlainTextOverEachSecurity(t *testing.T) {
	const subject = `[Rollcall plant] CRITICAL: "泵\ <!channel> <@all> & {{.ID}}  Bcc: x@example.com  .  `
	const body = subject + "\nAlert: device_down\nSince: 2026-01-05 08:00:00 +00:00\nroom: A\n"
	for security, settings := range map[string]keys{"starttls": nil, "tls": {"security": "tls"}, "none": plain} {
		t.Run(security, func(t *testing.T) {
			server := testserver.StartSMTP(t, security)
			w := open(t, server, settings)
			w.Store(alerttest.Alert(0, "firing", alerttest.Odd), alerttest.Alert(0, "resolved", "=?utf-8?q?back?="))
			mails := server.Mails()
			if len(mails) != 2 {
				t.Fatalf("the mails are %+v", mails)
			}
			firing := mails[0]
			resolved := mails[1]

			if firing.TLS != (security != "none") {
				t.Errorf("TLS is %t", firing.TLS)
			}
			wantTo := []string{"a@plant.example", "b@plant.example"}
			if firing.From != "rollcall@plant.example" || !slices.Equal(firing.To, wantTo) {
				t.Errorf("it is from %s to %v", firing.From, firing.To)
			}
			if firing.Subject != subject || firing.Body != body {
				t.Errorf("the subject is %q, and the body %q", firing.Subject, firing.Body)
			}
			header := firing.Header
			isPlainText := strings.HasPrefix(header.Get("Content-Type"), "text/plain")
			if header.Get("Bcc") != "" || header.Get("Date") == "" || !isPlainText {
				t.Errorf("the header is %v", header)
			}

			if !strings.HasSuffix(resolved.Subject, "?q?back?=") {
				t.Errorf("the second subject is %q", resolved.Subject)
			}
			id := header.Get("Message-ID")
			if !strings.HasSuffix(id, "@plant.example>") || resolved.Header.Get("In-Reply-To") != id {
				t.Errorf("%v answers %s", resolved.Header, id)
			}
		})
	}
}

func TestMailWaitsRatherThanGoUnprotected(t *testing.T) {
	secure := testserver.StartSMTP(t, "starttls")
	implicit := testserver.StartSMTP(t, "tls")
	bare := testserver.StartSMTP(t, "none")
	alerts := alerttest.Alerts(1)
	open(t, bare, nil).Waits("does not support STARTTLS", alerts...)
	open(t, secure, keys{"tls": keys{}}).Waits("certificate", alerts...)
	open(t, implicit, keys{"security": "tls", "tls": keys{}}).Waits("certificate", alerts...)
	open(t, implicit, keys{"timeout": 100e6}).Waits("check server, and security", alerts...)
	open(t, secure, keys{"password": "wrong"}).Waits("535", alerts...)
	open(t, secure, keys{"username": "", "password": ""}).Waits("authenticate", alerts...)
	if mails := slices.Concat(secure.Mails(), implicit.Mails(), bare.Mails()); len(mails) > 0 {
		t.Errorf("%+v", mails)
	}
}

func TestWhatARefusalMeans(t *testing.T) {
	server := testserver.StartSMTP(t, "none")
	w := open(t, server, plain)
	alerts := alerttest.Alerts(2)
	refuse := func(text string, code int) {
		server.Refuse(func(received string) int {
			if strings.Contains(received, text) {
				return code
			}
			return 0
		})
	}
	refuse("@", 550)
	w.Waits("the recipient <a@plant.example>: 550", alerts...)
	refuse("@", 450)
	w.Waits("450", alerts...)
	refuse("number 1", 451)
	w.Waits("451", alerts...)
	refuse("a@", 550)
	w.Store(alerts...)
	mails := server.Mails()
	if len(mails) != 2 || len(mails[0].To) != 2 || !slices.Equal(mails[1].To, []string{"b@plant.example"}) {
		t.Errorf("%+v", mails)
	}
	refuse("number 0", 554)
	w.Refuses(alerts, "554", 0)
}

func TestABacklogIsOneMail(t *testing.T) {
	server := testserver.StartSMTP(t, "none")
	open(t, server, plain).Store(alerttest.Alerts(300)...)
	const subject = "[Rollcall plant] CRITICAL alerts: 300 fired, 0 resolved"
	mails := server.Mails()
	if len(mails) != 1 || mails[0].Subject != subject || strings.Count(mails[0].Body, "number ") != 300 {
		t.Errorf("%+v", mails)
	}
}

func TestSettings(t *testing.T) {
	for want, settings := range map[string]keys{
		"give a host":        {"server": "smtps://mail"},
		"or a host and a":    {"server": "mail:0"},
		"is not one address": {"to": []string{"a@b.example, c@d.example"}},
		"not one address,":   {"from": "a@b.example\r\nBcc: c@d.example"},
		"nobody":             {"to": []string{}},
		"in the clear":       {"security": "none", "username": "a", "password": "b"},
		"give a full name":   {"ehlo_name": "gateway\r\nQUIT"},
		"needs a password":   {"username": "a"},
	} {
		err := outputtest.Configure(&output{}, addresses, keys{"server": "mail"}, settings)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", settings, err, want)
		}
	}
	for want, c := range map[string]config{
		"mail 587 starttls": {Server: "mail"},
		"mail 465 tls":      {Server: "mail:465"},
		"::1 465 tls":       {Server: "::1", Security: "tls"},
	} {
		ok := c.parseServer()
		if !ok || fmt.Sprint(c.host, " ", c.port, " ", c.Security) != want {
			t.Errorf("%+v, want %s", c, want)
		}
	}
}

func TestConformance(t *testing.T) {
	server := testserver.StartSMTP(t, "starttls")
	conformance.Test(t, conformance.Plugin{
		Program: conformance.Build(t, "../../../cmd/rollcall-output-email"),
		Peer:    server.Address,
		Settings: fmt.Sprintf("server = %q\nfrom = 'a@plant.example'\nto = ['b@plant.example']\nusername = %q\npassword = %q\ntls = { ca = %q }",
			server.Address, testserver.SMTPUser, testserver.SMTPPassword, server.Certificate.File),
		Invalid: []string{`from = "nobody"`, `security = "none"`},
		Stored:  func() (string, error) { return fmt.Sprint(len(server.Mails())), nil },
	})
}
