package link

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"sync"
	"time"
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
	// owed has, by endpoint, the unanswered requests of a bus that has lately been closed. A gateway passes a late answer
	// to whichever client is connected, so the next bus to that endpoint must expect it.
	owed map[string]*owedAnswers
}

type owedAnswers struct {
	pending pendingRequests
	until   time.Time
}

// Open returns the link to a normalized address, which connects when it is
// first used. The caller must release it.
func (p *Pool) Open(address string) *Link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links == nil {
		p.links = map[string]*Link{}
		p.buses = map[string]*bus{}
		p.owed = map[string]*owedAnswers{}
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
	b := &bus{turn: make(chan struct{}, 1)}
	for _, endpoint := range endpoints {
		if owed := p.owed[endpoint]; owed != nil && time.Now().Before(owed.until) {
			b.inherited = owed.pending
			owed.until = time.Time{} // Its other endpoints must not give it to a second bus.
		}
	}
	return b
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
	p.keepOwed(b)
}

// keepOwed remembers the unanswered requests of a bus that has been closed. The caller holds p.mu.
func (p *Pool) keepOwed(b *bus) {
	pending := b.inherited
	if rtu, ok := b.framing.(*rtuFraming); ok {
		pending = rtu.frames.pending
	}
	if pending.isEmpty() {
		return
	}
	now := time.Now()
	maps.DeleteFunc(p.owed, func(_ string, owed *owedAnswers) bool { return now.After(owed.until) })
	owed := &owedAnswers{pending: pending, until: now.Add(pendingLifetime)}
	for _, endpoint := range b.keys {
		p.owed[endpoint] = owed
	}
}
