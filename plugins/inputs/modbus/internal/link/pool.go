package link

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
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
}

// bus is the connection to one endpoint, and all that is known of the units there.
type bus struct {
	// These change under the pool's lock.
	links atomic.Int32 // how many are on it
	keys  []string     // its endpoints in the pool

	// turn holds a token while a link uses the bus, and guards the rest.
	turn        chan struct{}
	conn        connection // nil when closed
	endpoint    string     // where conn leads
	connections int        // how many have been opened
	line        Line       // what conn was opened with
	framing     framing
	mute        muteWatch
	masters     *masterWatch // nil until the bus has spoken RTU
	proven      bool         // something has answered on this line

	connectedAt, closedAt time.Time
	lastEnded             time.Time     // when the last request was answered or given up
	lastGap               time.Duration // what its device wants after it
}

func (b *bus) hangUp() {
	if b.conn != nil {
		b.conn.Close()
		b.conn = nil
		b.closedAt = time.Now()
	}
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
		l = &Link{pool: p, address: address}
		p.links[address] = l
	}
	l.users.Add(1)
	return l
}

// Release undoes [Pool.Open]. The last user of an endpoint closes its connection.
func (l *Link) Release() {
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.users.Add(-1) == 0 {
		delete(p.links, l.address)
		p.leave(l)
	}
}

// move puts a link on the bus of one of these endpoints, or else on a new one.
// The link must not have the turn.
func (p *Pool) move(l *Link, endpoints []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leave(l)
	l.endpoints = endpoints
	if i := slices.IndexFunc(endpoints, func(e string) bool { return p.buses[e] != nil }); i >= 0 {
		l.bus = p.buses[endpoints[i]]
	} else {
		l.bus = &bus{turn: make(chan struct{}, 1)}
	}
	l.links.Add(1)
	for _, e := range endpoints {
		if p.buses[e] == nil {
			p.buses[e] = l.bus
			l.keys = append(l.keys, e)
		}
	}
}

// leave takes a link off its bus. It needs the lock.
func (p *Pool) leave(l *Link) {
	b := l.bus
	l.bus = nil
	l.endpoints = nil
	if b == nil || b.links.Add(-1) > 0 {
		return
	}
	b.hangUp()
	for _, e := range b.keys {
		delete(p.buses, e)
	}
}
