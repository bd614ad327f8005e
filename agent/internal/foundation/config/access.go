package config

import (
	"crypto/tls"
	"net"
	"net/netip"
	"strings"
)

// minTokenLength keeps a token from being guessed, however fast one tries.
const minTokenLength = 16

// accessMode says whether the token and the certificate in [agent] are read.
type accessMode int

const (
	withAccess accessMode = iota
	withoutAccess
)

// Access says who may use the console and the API.
type Access struct {
	// Token may be empty. Anyone on this machine may then read, and actions need the token that the agent generates.
	Token       string
	TLS         bool             // whether the console speaks HTTPS
	Certificate *tls.Certificate // nil unless the pipeline gives one
	Hosts       []string         // in lower case

	plainHTTP bool
}

// enableTLSIfRemote turns TLS on if other machines can use the host, unless the pipeline has opted out.
func (a *Access) enableTLSIfRemote(host string) {
	if !IsLoopback(host) && !a.plainHTTP {
		a.TLS = true
	}
}

// IsToken reports whether a text is long enough for a token, and can be sent in a header.
func IsToken(text string) bool {
	isNotVisibleASCII := func(r rune) bool { return r <= ' ' || r > '~' }
	return len(text) >= minTokenLength && !strings.ContainsFunc(text, isNotVisibleASCII)
}

// IsLoopback reports whether a host's name or address can only be this machine.
func IsLoopback(host string) bool {
	if strings.EqualFold(host, "localhost") {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}

func (t agentTable) access(c checker) Access {
	access := Access{Token: t.Token, TLS: t.TLS != nil, plainHTTP: t.PlainHTTP}
	listensRemotely := false
	if host, _, err := net.SplitHostPort(t.Listen); err == nil {
		listensRemotely = !IsLoopback(host)
		access.enableTLSIfRemote(host)
	}
	if t.PlainHTTP && t.TLS != nil {
		c.refuseKey("plain_http", "it contradicts `tls`; remove one of them")
	}
	t.checkToken(c, listensRemotely)

	for _, host := range t.AllowedHosts {
		if _, err := netip.ParseAddr(host); err != nil && strings.ContainsAny(host, ":/* ") {
			c.refuseKey("allowed_hosts", "%q is not a host; give a name or an address, with no scheme, port or wildcard", host)
		}
		access.Hosts = append(access.Hosts, strings.ToLower(host))
	}
	access.Certificate = t.certificate(c)
	return access
}

func (t agentTable) checkToken(c checker, listensRemotely bool) {
	const advice = "set `token` to a long random text, such as \"${ROLLCALL_TOKEN}\""
	if c.node.isRefused("token") {
		return
	}
	switch {
	case t.Token == "" && listensRemotely:
		c.refuseKey("listen", "other machines can reach %q; %s", t.Listen, advice)
	case t.Token == "" && len(t.AllowedHosts) > 0:
		c.refuseKey("allowed_hosts", "these let other machines in; %s", advice)
	case t.Token != "" && !IsToken(t.Token):
		c.refuseKey("token", "must be at least %d ASCII characters, with no spaces", minTokenLength)
	}
}

func (t agentTable) certificate(c checker) *tls.Certificate {
	// Both paths are required, so an empty one has been refused already.
	if t.TLS == nil || t.TLS.Cert == "" || t.TLS.Key == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(c.doc.folder.resolve(t.TLS.Cert), c.doc.folder.resolve(t.TLS.Key))
	if err != nil {
		c.refuseKey("tls", "%v", err)
		return nil
	}
	return &pair
}
