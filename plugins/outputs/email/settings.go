package email

import (
	"errors"
	"fmt"
	"net"
	"net/mail"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/tlsconfig"
)

const startTLS, implicitTLS, noTLS = "starttls", "tls", "none"

type config struct {
	Server   string             `help:"host:port of the SMTP server; the port is by default 587, or 465 for tls and 25 for none" required:"true" example:"\"smtp.example.com:587\""`
	Security string             `help:"how the connection is encrypted; by default tls on port 465, and otherwise starttls" choices:"starttls,tls,none" example:"\"starttls\""`
	Username string             `help:"the user to log in as" example:"\"rollcall@example.com\""`
	Password string             `help:"the user's password" secret:"true" example:"\"${SMTP_PASSWORD}\""`
	From     string             `help:"the sender" required:"true" example:"\"Rollcall <rollcall@example.com>\""`
	To       []string           `help:"the recipients" required:"true" example:"[\"on-call@example.com\"]"`
	EHLOName string             `toml:"ehlo_name" help:"how this machine names itself to the server; by default its full name, or else its address" example:"\"gateway-a.example.com\""`
	Timeout  time.Duration      `help:"how long one mail may take" default:"30s"`
	TLS      tlsconfig.Settings `toml:"tls" help:"how the server is trusted, and how to prove who is calling"`

	host, domain string
	port         int
	// recipients are the addresses in To, each once, as the command RCPT takes them.
	recipients []string
}

func (c *config) validate() error {
	errs := []error{c.TLS.Validate()}
	refuse := func(when bool, key, message string) {
		if when {
			errs = append(errs, sdk.Invalid(key, "%s", message))
		}
	}
	// The agent reports a missing key.
	refuse(!c.locate() && c.Server != "", "server", `give a host, or a host and a port, such as "smtp.example.com:587"`)
	address := func(key, text string) string {
		parsed, err := mail.ParseAddress(text)
		if err != nil {
			errs = append(errs, sdk.Invalid(key, `%q is not one address, such as "ops@example.com" or "Operations <ops@example.com>"`, text))
			return ""
		}
		return parsed.Address
	}
	if c.From != "" {
		from := address("from", c.From)
		c.domain = from[strings.LastIndex(from, "@")+1:]
	}
	for i, to := range c.To {
		bare := mail.Address{Address: address(fmt.Sprintf("to[%d]", i), to)}
		if !slices.Contains(c.recipients, bare.String()) {
			c.recipients = append(c.recipients, bare.String())
		}
	}
	refuse(c.EHLOName != "" && !fullName.MatchString(c.EHLOName), "ehlo_name", `give a full name, such as "gateway-a.example.com"`)
	refuse(c.To != nil && len(c.To) == 0, "to", "the list is empty, so nobody would be told")
	refuse(c.Password != "" && c.Username == "", "password", "it needs a username")
	refuse(c.Username != "" && c.Password == "", "username", "it needs a password")
	refuse(c.Security == noTLS && c.Username != "", "security", "the password would cross the network in the clear; use starttls or tls")
	refuse(c.Security == noTLS && c.TLS != tlsconfig.Settings{}, "tls", `it has no effect with security = "none"`)
	refuse(c.Timeout <= 0, "timeout", "it must be above zero")
	return errors.Join(errs...)
}

// locate settles the host, the port and the security, and reports whether the server is an address.
func (c *config) locate() bool {
	host, port, err := net.SplitHostPort(c.Server)
	if err != nil {
		host = c.Server
		port = map[string]string{"": "587", startTLS: "587", implicitTLS: "465", noTLS: "25"}[c.Security]
	}
	number, portErr := strconv.ParseUint(port, 10, 16)
	c.host = host
	c.port = int(number)
	if c.Security == "" {
		c.Security = map[bool]string{false: startTLS, true: implicitTLS}[c.port == 465]
	}
	return portErr == nil && number > 0 && host != "" && (net.ParseIP(host) != nil || !strings.ContainsAny(host, ":/@ []"))
}
