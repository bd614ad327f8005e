package link

import (
	"context"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
)

// An endpoint is what an address leads to: an IP address and port, or a serial
// port's real path. It is found before each connection, since a host can move
// and an adapter can come back under another name.

// takeTurn waits until the link has the bus that its address leads to. If that
// has a connection, the link may use it.
func (l *Link) takeTurn(ctx context.Context, o *Options) error {
	if l.bus != nil {
		if err := l.awaitTurn(ctx); err != nil {
			return err
		}
		l.use(o.Line)
		if l.conn != nil && l.verified == l.connections {
			return nil
		}
	}
	endpoints, err := l.resolve(ctx, o)
	switch {
	case err != nil && (l.bus == nil || l.conn == nil):
		return err
	case err != nil:
		// An open connection is not given up for a name server that is down.
	case !slices.Equal(endpoints, l.endpoints):
		l.endTurn()
		l.pool.move(l, endpoints)
		if err := l.awaitTurn(ctx); err != nil {
			l.verified = 0
			return err
		}
		l.use(o.Line)
	}
	// A name with several addresses can bring links to different hosts onto one bus.
	if !slices.Contains(l.endpoints, l.endpoint) {
		l.hangUp()
	}
	l.verified = l.connections
	return nil
}

func (l *Link) tryTurn() bool {
	if !l.hasTurn {
		select {
		case l.turn <- struct{}{}:
			l.beginTurn()
		default:
		}
	}
	return l.hasTurn
}

func (l *Link) awaitTurn(ctx context.Context) error {
	if l.tryTurn() {
		return nil
	}
	select {
	case l.turn <- struct{}{}:
		l.beginTurn()
		return nil
	case <-ctx.Done():
		return errNoTurn
	}
}

func (l *Link) beginTurn() {
	l.hasTurn = true
	if l.masters != nil {
		l.masters.begin()
	}
}

func (l *Link) endTurn() {
	if l.hasTurn {
		l.hasTurn = false
		<-l.turn
	}
}

// resolve returns the endpoints of the link's address, in order.
func (l *Link) resolve(ctx context.Context, o *Options) ([]string, error) {
	if IsSerial(l.address) {
		return []string{RealPath(l.address)}, nil
	}
	host, port, _ := net.SplitHostPort(l.address) // it is normalized
	if host == localhost {
		return []string{net.JoinHostPort(loopback, port), net.JoinHostPort("::1", port)}, nil
	}
	if _, err := netip.ParseAddr(host); err == nil || l.pool.Lookup == nil {
		return []string{l.address}, nil
	}
	ctx, cancel := withConnectTimeout(ctx, o)
	defer cancel()
	ips, err := l.pool.Lookup(ctx, "ip", host)
	if err != nil || len(ips) == 0 {
		return nil, dialError(l.address, err)
	}
	var endpoints []string
	for _, ip := range ips {
		endpoints = append(endpoints, net.JoinHostPort(ip.Unmap().String(), port))
	}
	slices.Sort(endpoints)
	return slices.Compact(endpoints), nil
}

// RealPath returns the device file that a serial port's path leads to, or the
// path itself while it leads nowhere.
func RealPath(path string) string {
	if !filepath.IsAbs(path) {
		return path // a port on Windows is no file
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// dial returns a new connection, and the endpoint that it has reached.
func (l *Link) dial(ctx context.Context, o *Options) (connection, string, error) {
	endpoint := l.endpoints[0]
	if IsSerial(l.address) {
		port, err := openPort(endpoint, o.Line)
		if err != nil {
			return nil, "", portError(l.address, err)
		}
		return port, endpoint, nil
	}
	target := endpoint
	if len(l.endpoints) > 1 {
		target = l.address // the dialer knows how to try several addresses in time
	}
	ctx, cancel := withConnectTimeout(ctx, o)
	defer cancel()
	conn, err := l.pool.Dial(ctx, "tcp", target)
	if err != nil {
		return nil, "", dialError(l.address, err)
	}
	if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok && target != endpoint {
		endpoint = remote.String()
	}
	return conn, endpoint, nil
}

func withConnectTimeout(ctx context.Context, o *Options) (context.Context, context.CancelFunc) {
	if o.ConnectTimeout <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, o.ConnectTimeout)
}
