package link

import (
	"context"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"sync/atomic"
)

// route is an address, and the endpoints that it leads to.
//
// An endpoint is an IP address and port, or a serial port's real path. It is
// found before each connection, since a host can move and an adapter can come
// back under another name.
type route struct {
	pool    *Pool
	address string
	users   atomic.Int32 // the devices and tools that have opened the address

	endpoints []string
	// verifiedConnection is the number of the bus's connection that is known to lead to one of the endpoints.
	verifiedConnection int
}

// resolve returns the endpoints of the address, in order.
func (r *route) resolve(ctx context.Context, o *Options) ([]string, error) {
	if IsSerial(r.address) {
		return []string{RealPath(r.address)}, nil
	}
	host, port, _ := net.SplitHostPort(r.address) // it is normalized
	if host == localhost {
		return []string{net.JoinHostPort(loopback, port), net.JoinHostPort("::1", port)}, nil
	}
	if _, err := netip.ParseAddr(host); err == nil || r.pool.Lookup == nil {
		return []string{r.address}, nil
	}

	ctx, cancel := withConnectTimeout(ctx, o)
	defer cancel()
	ips, err := r.pool.Lookup(ctx, "ip", host)
	if err != nil || len(ips) == 0 {
		return nil, dialError(r.address, err)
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
func (r *route) dial(ctx context.Context, o *Options) (connection, string, error) {
	endpoint := r.endpoints[0]
	if IsSerial(r.address) {
		port, err := openPort(endpoint, o.Line)
		if err != nil {
			return nil, "", portError(r.address, err)
		}
		return port, endpoint, nil
	}

	target := endpoint
	if len(r.endpoints) > 1 {
		target = r.address // the dialer knows how to try several addresses in time
	}

	ctx, cancel := withConnectTimeout(ctx, o)
	defer cancel()
	conn, err := r.pool.Dial(ctx, "tcp", target)
	if err != nil {
		return nil, "", dialError(r.address, err)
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
