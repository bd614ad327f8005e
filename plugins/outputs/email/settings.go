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

// The values of the setting security.
const (
	startTLS    = "starttls"
	implicitTLS = "tls"
	noTLS       = "none"
)

// The usual port for each of them.
const (
	startTLSPort    = 587
	implicitTLSPort = 465
	noTLSPort       = 25
)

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

	host string
	port int
	// domain is the sender's, and ends each Message-ID.
	domain string
	// recipients are the addresses in To, each once, as the command RCPT takes them.
	recipients []string
}

// validate also fills the unexported fields. The agent itself reports a required key that is missing.
func (c *config) validate() error {
	errs := []error{c.TLS.Validate()}
	ok := c.parseServer()
	if !ok && c.Server != "" {
		errs = append(errs, sdk.Invalid("server", `give a host, or a host and a port, such as "smtp.example.com:587"`))
	}
	errs = append(errs, c.parseAddresses()...)

	if c.EHLOName != "" && !fullDomainName.MatchString(c.EHLOName) {
		errs = append(errs, sdk.Invalid("ehlo_name", `give a full name, such as "gateway-a.example.com"`))
	}
	if c.To != nil && len(c.To) == 0 {
		errs = append(errs, sdk.Invalid("to", "the list is empty, so nobody would be told"))
	}
	if c.Password != "" && c.Username == "" {
		errs = append(errs, sdk.Invalid("password", "it needs a username"))
	}
	if c.Username != "" && c.Password == "" {
		errs = append(errs, sdk.Invalid("username", "it needs a password"))
	}
	if c.Security == noTLS && c.Username != "" {
		errs = append(errs, sdk.Invalid("security", "the password would cross the network in the clear; use starttls or tls"))
	}
	if c.Security == noTLS && c.TLS != (tlsconfig.Settings{}) {
		errs = append(errs, sdk.Invalid("tls", `it has no effect with security = "none"`))
	}
	if c.Timeout <= 0 {
		errs = append(errs, sdk.Invalid("timeout", "it must be above zero"))
	}
	return errors.Join(errs...)
}

// parseAddresses sets the sender's domain and the recipients.
func (c *config) parseAddresses() []error {
	var errs []error
	if c.From != "" {
		from, err := parseAddress("from", c.From)
		if err != nil {
			errs = append(errs, err)
		}
		c.domain = from[strings.LastIndex(from, "@")+1:]
	}
	for i, to := range c.To {
		address, err := parseAddress(fmt.Sprintf("to[%d]", i), to)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		bare := mail.Address{Address: address}
		if !slices.Contains(c.recipients, bare.String()) {
			c.recipients = append(c.recipients, bare.String())
		}
	}
	return errs
}

// parseAddress returns the address in a setting, without any name beside it.
func parseAddress(key, text string) (string, error) {
	parsed, err := mail.ParseAddress(text)
	if err != nil {
		return "", sdk.Invalid(key, `%q is not one address, such as "ops@example.com" or "Operations <ops@example.com>"`, text)
	}
	return parsed.Address, nil
}

// parseServer sets the host, the port and the security, and reports whether the server is an address.
// The port and the security are each the other's default.
func (c *config) parseServer() bool {
	host, port, err := net.SplitHostPort(c.Server)
	if err != nil {
		host = c.Server
		port = strconv.Itoa(defaultPort(c.Security))
	}
	number, err := strconv.ParseUint(port, 10, 16)
	c.host = host
	c.port = int(number)
	if c.Security == "" {
		c.Security = defaultSecurity(c.port)
	}

	if err != nil || number == 0 || host == "" {
		return false
	}
	return net.ParseIP(host) != nil || !strings.ContainsAny(host, ":/@ []")
}

func defaultPort(security string) int {
	switch security {
	case implicitTLS:
		return implicitTLSPort
	case noTLS:
		return noTLSPort
	}
	return startTLSPort
}

func defaultSecurity(port int) string {
	if port == implicitTLSPort {
		return implicitTLS
	}
	return startTLS
}
