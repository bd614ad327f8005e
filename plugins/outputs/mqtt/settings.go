package mqtt

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/tlsconfig"
)

const mqtt311 = "3.1.1"

type config struct {
	URL           string             `toml:"url" help:"the broker, as mqtt://host:port, or mqtts:// for TLS" required:"true" example:"\"mqtt://127.0.0.1:1883\""`
	Topic         string             `help:"the topic of a record, from {site}, {input}, {device}, {kind} and {tag.NAME}" default:"rollcall/{site}/{input}/{device}/{kind}"`
	StatusTopic   string             `help:"a topic that retains online while the output is connected, and offline as its last will" example:"\"rollcall/gateway-a/status\""`
	ClientID      string             `toml:"client_id" help:"names this output to the broker; by default made from the host's name and the data folder" example:"\"gateway-a\""`
	Username      string             `help:"the user" example:"\"rollcall\""`
	Password      string             `help:"the user's password" secret:"true" example:"\"${MQTT_PASSWORD}\""`
	Version       string             `help:"the version of MQTT; under 3.1.1 a broker may acknowledge a message that it drops" default:"5" choices:"5,3.1.1"`
	MaxRate       int                `help:"the most messages in a second; by default as many as the broker takes" min:"1" example:"100"`
	MaxPacketSize int64              `type:"size" help:"refuse a record whose message is larger; by default the limit that a broker of MQTT 5 states" example:"\"128kB\""`
	Timeout       time.Duration      `help:"how long connecting may take, and how long the broker may leave every message unanswered" default:"10s"`
	TLS           tlsconfig.Settings `toml:"tls" help:"how an mqtts broker is trusted, and how to prove who is calling"`
}

// brokerAddress is what the setting url says.
type brokerAddress struct {
	host   string
	port   string
	secure bool
}

// broker reports false if the url is not a broker's address.
func (c *config) broker() (brokerAddress, bool) {
	u, err := url.Parse(c.URL)
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return brokerAddress{}, false
	}
	switch u.Scheme {
	case "mqtt", "tcp":
		return brokerAddress{host: u.Hostname(), port: cmp.Or(u.Port(), "1883")}, true
	case "mqtts", "ssl":
		return brokerAddress{host: u.Hostname(), port: cmp.Or(u.Port(), "8883"), secure: true}, true
	}
	return brokerAddress{}, false
}

// Validate never quotes the url, which could hold a secret by mistake.
func (c *config) Validate() error {
	errs := []error{c.TLS.Validate(), c.validateURL()}
	if _, err := parseTemplate(c.Topic); err != nil {
		errs = append(errs, sdk.Invalid("topic", "%w", err))
	}
	errs = append(errs,
		c.validateStatusTopic(),
		validateLength("client_id", c.ClientID),
		validateLength("username", c.Username),
		validateLength("password", c.Password),
		validateLength("status_topic", c.StatusTopic),
	)
	if c.Version == mqtt311 && c.Password != "" && c.Username == "" {
		errs = append(errs, sdk.Invalid("password", "under MQTT 3.1.1 it needs a username"))
	}
	if c.Timeout <= 0 {
		errs = append(errs, sdk.Invalid("timeout", "it must be above zero"))
	}
	return errors.Join(errs...)
}

func (c *config) validateURL() error {
	if c.URL == "" {
		return nil // The agent reports a missing one.
	}
	if strings.ContainsAny(c.URL, "@?#") {
		return sdk.Invalid("url", "give the address alone; credentials go in username and password")
	}
	broker, ok := c.broker()
	if !ok {
		return sdk.Invalid("url", `give an address such as "mqtt://127.0.0.1:1883" or "mqtts://broker.example.com"`)
	}
	if !broker.secure && c.TLS != (tlsconfig.Settings{}) {
		return sdk.Invalid("tls", "it has no effect unless url starts with mqtts://")
	}
	return nil
}

func (c *config) validateStatusTopic() error {
	if err := checkTopic(c.StatusTopic); err != nil {
		return sdk.Invalid("status_topic", "%w", err)
	}
	if strings.ContainsAny(c.StatusTopic, "{}") {
		return sdk.Invalid("status_topic", "it belongs to no record, so it takes no placeholders")
	}
	return nil
}

// validateLength checks that a setting fits a string of MQTT, whose length has 16 bits.
func validateLength(key, value string) error {
	if len(value) > math.MaxUint16 {
		return sdk.Invalid(key, "MQTT allows %d bytes", math.MaxUint16)
	}
	return nil
}

// defaultClientID is the same after a restart, so that the broker ends the old
// connection, and publishes its will, before the new one says "online".
func defaultClientID(env sdk.OutputEnv) string {
	// Every broker must take an id of this many letters and digits.
	const portableLength = 23
	host, _ := os.Hostname() // Without a host name, the folder alone makes the id.
	sum := sha256.Sum256([]byte(host + "\x00" + env.StateDir))
	return fmt.Sprintf("rollcall%x", sum)[:portableLength]
}
