package link

import (
	"context"
	"net"
	"net/netip"
	"sync"
)

// Dialer has the form of [net.Dialer.DialContext].
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Pool holds the links of a process. Links whose addresses turn out to lead to
// one endpoint share one connection, and take turns on it.
type Pool struct {
	Dial Dialer
	// Lookup has the form of [net.Resolver.LookupNetIP]. Without it, each host
	// name is an endpoint of its own.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)

	mu    sync.Mutex
	links map[string]*Link // by address
	buses map[string]*bus  // by endpoint
}

// Open returns the link to a normalized address, which connects when it is
// first used. The caller must release it.
func (p *Pool) Open(address string) *Link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links == nil {
		p.links = map[string]*Link{}
		p.buses = map[string]*bus{}
	}
	l := p.links[address]
	if l == nil {
		l = &Link{route: route{pool: p, address: address}}
		p.links[address] = l
	}
	l.route.users.Add(1)
	return l
}

func (p *Pool) release(l *Link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	remaining := l.route.users.Add(-1)
	if remaining == 0 {
		delete(p.links, l.route.address)
		p.detach(l)
	}
}

// move puts a link on the bus of one of these endpoints, or else on a new one.
// The link must not have the turn.
func (p *Pool) move(l *Link, endpoints []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.detach(l)

	b := p.busFor(endpoints)
	b.links.Add(1)
	for _, endpoint := range endpoints {
		if p.buses[endpoint] == nil {
			p.buses[endpoint] = b
			b.keys = append(b.keys, endpoint)
		}
	}
	l.bus = b
	l.route.endpoints = endpoints
}

// busFor returns the bus of the first endpoint that has one, or a new bus. The caller holds p.mu.
func (p *Pool) busFor(endpoints []string) *bus {
	for _, endpoint := range endpoints {
		if b := p.buses[endpoint]; b != nil {
			return b
		}
	}
	return &bus{turn: make(chan struct{}, 1)}
}

// detach takes a link off its bus, and closes a bus that has no link left. The caller holds p.mu.
func (p *Pool) detach(l *Link) {
	b := l.bus
	if b == nil {
		return
	}
	l.bus = nil
	l.route.endpoints = nil

	remaining := b.links.Add(-1)
	if remaining > 0 {
		return
	}
	b.disconnect()
	for _, endpoint := range b.keys {
		delete(p.buses, endpoint)
	}
}
