package fleet

import (
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// idleTimeout is short, since a connection that a firewall or a reboot has ended fails the next call on it.
	idleTimeout = 10 * time.Second
	// maxIdleConnections allows for a pulse, the copying of a store and some questions at once.
	maxIdleConnections = 4
)

// transports keeps the connections to the other members. Each call has a connection to
// itself while it lasts, so that no long answer holds up a pulse.
type transports struct {
	mu       sync.Mutex
	byMember map[string]memberTransport
}

type memberTransport struct {
	*http.Transport
	certificate string
}

// newTransport returns a transport that uses no proxy from the environment, which would see the token.
func newTransport(target contact) *http.Transport {
	return &http.Transport{
		ExpectContinueTimeout: acceptTimeout,
		// A connection that is being made outlasts the call that it was for.
		TLSHandshakeTimeout: idleTimeout,
		DialContext:         (&net.Dialer{Timeout: idleTimeout}).DialContext,
		TLSClientConfig:     target.tlsConfig(),
		IdleConnTimeout:     idleTimeout,
		MaxIdleConnsPerHost: maxIdleConnections,
	}
}

// to returns the transport for a member. On nil, it returns one that keeps no connection.
func (t *transports) to(member string, target contact) *http.Transport {
	if t == nil {
		single := newTransport(target)
		single.DisableKeepAlives = true
		return single
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	known, ok := t.byMember[member]
	if ok && known.certificate == target.Certificate {
		return known.Transport
	}
	if ok {
		known.CloseIdleConnections()
	}
	if t.byMember == nil {
		t.byMember = map[string]memberTransport{}
	}
	t.byMember[member] = memberTransport{Transport: newTransport(target), certificate: target.Certificate}
	return t.byMember[member].Transport
}

func (t *transports) closeIdle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, known := range t.byMember {
		known.CloseIdleConnections()
	}
}
