package config

import (
	"crypto/tls"
	"net"
	"net/netip"
	"strings"
)

// shortestToken keeps a token from being guessed, however fast one tries.
const shortestToken = 16

// Access says who may use the console and the API.
type Access struct {
	Token       string           // if it is empty, anyone on this machine may read, and actions need the agent's own token
	TLS         bool             // whether the console speaks HTTPS
	Certificate *tls.Certificate // nil unless the pipeline gives one
	Hosts       []string         // in lower case

	plainHTTP bool
}

// reachableAt turns TLS on if other machines can use the host, unless the pipeline has opted out.
func (a *Access) reachableAt(host string) {
	if !IsLoopback(host) && !a.plainHTTP {
		a.TLS = true
	}
}

// IsToken reports whether a text is long enough for a token, and can be sent in a header.
func IsToken(text string) bool {
	return len(text) >= shortestToken && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// IsLoopback reports whether a host's name or address can only be this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (l *loader) access(c checker, t agentTable) (a Access) {
	if l.withoutAccess {
		return a
	}
	const advice = "set `token` to a long random text, such as \"${ROLLCALL_TOKEN}\""
	host, _, err := net.SplitHostPort(t.Listen)
	a = Access{Token: t.Token, TLS: t.TLS != nil, plainHTTP: t.PlainHTTP}
	if err == nil {
		a.reachableAt(host)
	}
	if t.PlainHTTP && t.TLS != nil {
		c.refuseKey("plain_http", "it contradicts `tls`; remove one of them")
	}
	switch {
	case c.node.failed("token"):
	case t.Token == "" && err == nil && !IsLoopback(host):
		c.refuseKey("listen", "other machines can reach %q; %s", t.Listen, advice)
	case t.Token == "" && len(t.AllowedHosts) > 0:
		c.refuseKey("allowed_hosts", "these let other machines in; %s", advice)
	case t.Token != "" && !IsToken(t.Token):
		c.refuseKey("token", "must be at least %d ASCII characters, with no spaces", shortestToken)
	}
	for _, host := range t.AllowedHosts {
		if _, err := netip.ParseAddr(host); err != nil && strings.ContainsAny(host, ":/* ") {
			c.refuseKey("allowed_hosts", "%q is not a host; give a name or an address, with no scheme, port or wildcard", host)
		}
		a.Hosts = append(a.Hosts, strings.ToLower(host))
	}
	if t.TLS != nil && t.TLS.Cert != "" && t.TLS.Key != "" { // or else one has been refused
		if pair, err := tls.LoadX509KeyPair(l.folder.resolve(t.TLS.Cert), l.folder.resolve(t.TLS.Key)); err != nil {
			c.refuseKey("tls", "%v", err)
		} else {
			a.Certificate = &pair
		}
	}
	return a
}
