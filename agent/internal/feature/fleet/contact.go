package fleet

import (
	"crypto/hmac"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

var errUnsigned = errors.New("it has not shown that it has the fleet's token; " +
	"run the same version on all members, with the same `token` in [agent]")

// contact is how the other members reach a member's API.
type contact struct {
	URL string `json:"url"`
	// Certificate is the [peer.Fingerprint] of the certificate that it shows, if any.
	Certificate string `json:"certificate,omitempty"`
	// Signature shows that the URL and the certificate were published by a holder of
	// the fleet's token, and not by just anyone who can write to etcd.
	Signature string `json:"signature,omitempty"`
	// Key is what the others present to a member that has no token. See [peer.Key].
	Key string `json:"key,omitempty"`
}

// predatesPulses reports whether the member runs a version without pulses, which has neither a signature nor a key.
func (c contact) predatesPulses() bool { return c.URL != "" && c.Signature == "" && c.Key == "" }

// signed returns the contact with the signature of a member that has the token.
func (c contact) signed(member, token string) contact {
	c.Signature = peer.Sign(token, fmt.Sprintf("rollcall contact %q %q %q", member, c.URL, c.Certificate))
	return c
}

// credential returns the bearer token for a call to a member. The fleet's token is sent only if the member's signature
// proves that it has that token too.
func (c contact) credential(member, token string) (string, error) {
	switch {
	case token == "":
		return c.Key, nil
	case c.Signature == "":
		return "", errUnsigned
	case !hmac.Equal([]byte(c.Signature), []byte(c.signed(member, token).Signature)):
		return "", errors.New("it has another token than this member; give all members the same `token` in [agent]")
	}
	return token, nil
}

// tlsConfig accepts only the certificate whose fingerprint the member has published in etcd, and so needs no
// certificate authority.
func (c contact) tlsConfig() *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if peer.Fingerprint(state.PeerCertificates[0].Raw) != c.Certificate {
				return fmt.Errorf("%s shows another certificate than the member's", c.URL)
			}
			return nil
		},
	}
}

// advertisedAddress returns the console's address as another machine needs it. For a console that listens on all
// addresses, that is the local address from which etcd is reached.
func advertisedAddress(fleet *config.Fleet, listen, consoleURL string) string {
	if fleet.Advertise != "" {
		return fleet.Advertise
	}
	// The server has made the URL, so it is valid.
	console, _ := url.Parse(consoleURL)
	host, _, err := net.SplitHostPort(listen)
	listensOnAll := err == nil && (host == "" || net.ParseIP(host).IsUnspecified())
	if !listensOnAll {
		return console.Host
	}
	return net.JoinHostPort(ownHostTowards(fleet.Endpoints[0]), console.Port())
}

// ownHostTowards returns this machine's address on the route to an endpoint, or its host name if that address is
// loopback or unknown. If there is no host name either, the other members report this one as unreachable.
func ownHostTowards(endpoint string) string {
	name, _ := os.Hostname()
	address := endpoint[strings.LastIndex(endpoint, "/")+1:]
	// Dialing UDP only finds the route, and sends nothing.
	route, err := net.DialTimeout("udp", address, time.Second)
	if err != nil {
		return name
	}
	defer route.Close()
	// A UDP connection always has a UDP address.
	ip := route.LocalAddr().(*net.UDPAddr).IP
	if ip.IsLoopback() {
		return name
	}
	return ip.String()
}
