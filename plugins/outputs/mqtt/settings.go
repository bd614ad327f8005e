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

func (c *config) broker() (host, port string, secure, ok bool) {
	u, err := url.Parse(c.URL)
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return "", "", false, false
	}
	switch u.Scheme {
	case "mqtt", "tcp":
		return u.Hostname(), cmp.Or(u.Port(), "1883"), false, true
	case "mqtts", "ssl":
		return u.Hostname(), cmp.Or(u.Port(), "8883"), true, true
	}
	return "", "", false, false
}

// Validate never quotes the url, which could hold a secret by mistake.
func (c *config) Validate() error {
	errs := []error{c.TLS.Validate()}
	switch _, _, secure, ok := c.broker(); {
	case c.URL == "": // the agent reports a missing one
	case strings.ContainsAny(c.URL, "@?#"):
		errs = append(errs, sdk.Invalid("url", "give the address alone; credentials go in username and password"))
	case !ok:
		errs = append(errs, sdk.Invalid("url", `give an address such as "mqtt://127.0.0.1:1883" or "mqtts://broker.example.com"`))
	case !secure && c.TLS != tlsconfig.Settings{}:
		errs = append(errs, sdk.Invalid("tls", "it has no effect unless url starts with mqtts://"))
	}
	if _, err := parseTemplate(c.Topic); err != nil {
		errs = append(errs, sdk.Invalid("topic", "%w", err))
	}
	if err := checkTopic(c.StatusTopic); err != nil {
		errs = append(errs, sdk.Invalid("status_topic", "%w", err))
	} else if strings.ContainsAny(c.StatusTopic, "{}") {
		errs = append(errs, sdk.Invalid("status_topic", "it belongs to no record, so it takes no placeholders"))
	}
	for _, s := range [][2]string{{"client_id", c.ClientID}, {"username", c.Username}, {"password", c.Password}, {"status_topic", c.StatusTopic}} {
		if len(s[1]) > math.MaxUint16 {
			errs = append(errs, sdk.Invalid(s[0], "MQTT allows %d bytes", math.MaxUint16))
		}
	}
	if c.Version == mqtt311 && c.Password != "" && c.Username == "" {
		errs = append(errs, sdk.Invalid("password", "under MQTT 3.1.1 it needs a username"))
	}
	if c.Timeout <= 0 {
		errs = append(errs, sdk.Invalid("timeout", "it must be above zero"))
	}
	return errors.Join(errs...)
}

// defaultClientID is the same after a restart, so that the broker ends the old
// connection, and publishes its will, before the new one says "online". It has
// the 23 letters and digits that every broker must take.
func defaultClientID(env sdk.OutputEnv) string {
	host, _ := os.Hostname() // without one, the folder must do
	return fmt.Sprintf("rollcall%x", sha256.Sum256([]byte(host+"\x00"+env.StateDir)))[:23]
}
