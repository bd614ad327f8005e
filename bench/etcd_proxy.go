package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
)

// callName finds the name in the body of a call between members. That of a pulse is inside a call named "owner".
var callName = regexp.MustCompile(`"name":"(?:owner","question":\{"name":")?([^"]*)","question"`)

// callCounter counts the bytes of the calls between members in both directions, with those of HTTP and TLS.
type callCounter struct {
	pulses, copies, others atomic.Int64
}

func (c *callCounter) counterFor(name []byte) *atomic.Int64 {
	switch {
	case string(name) == "pulse":
		return &c.pulses
	case bytes.HasPrefix(name, []byte("copies/")):
		return &c.copies
	}
	return &c.others
}

// callProxy stands in front of one member's API. It has the member's own certificate, so that it can tell the calls
// apart.
type callProxy struct {
	listener    net.Listener
	target      string
	certificate tls.Certificate
	counter     *callCounter
	cancel      context.CancelFunc
	serving     sync.WaitGroup
}

func startCallProxy(target, certificateFile string, counter *callCounter) (*callProxy, error) {
	certificate, err := tls.LoadX509KeyPair(certificateFile, certificateFile)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &callProxy{listener: listener, target: target, certificate: certificate, counter: counter, cancel: cancel}
	p.serving.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.serving.Go(func() { p.serve(ctx, client) })
		}
	})
	return p, nil
}

func (p *callProxy) address() string { return p.listener.Addr().String() }

func (p *callProxy) close() {
	p.listener.Close()
	p.cancel()
	p.serving.Wait()
}

// serve hangs up at any error, as the member would if it were not running.
func (p *callProxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	// The target is the benchmark's own member, on loopback.
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}
	member, err := dialer.DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer member.Close()

	counted := &countedConn{Conn: client, calls: p.counter}
	caller := tls.Server(counted, &tls.Config{Certificates: []tls.Certificate{p.certificate}})
	p.serving.Go(func() {
		_, _ = io.Copy(caller, member)
		client.Close()
	})
	_, _ = io.Copy(member, io.TeeReader(caller, nameFinder{conn: counted}))
}

// countedConn adds its bytes to the counter of the last call that was seen on it.
type countedConn struct {
	net.Conn
	calls   *callCounter
	current atomic.Pointer[atomic.Int64]
	// uncounted has the bytes from before the first call.
	uncounted atomic.Int64
}

func (c *countedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.add(n)
	return n, err
}

func (c *countedConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	c.add(n)
	return n, err
}

func (c *countedConn) add(n int) {
	c.uncounted.Add(int64(n))
	if counter := c.current.Load(); counter != nil {
		counter.Add(c.uncounted.Swap(0))
	}
}

// nameFinder is given what a caller sends, and tells the connection which call that is.
type nameFinder struct {
	conn *countedConn
}

func (f nameFinder) Write(data []byte) (int, error) {
	if match := callName.FindSubmatch(data); match != nil {
		f.conn.current.Store(f.conn.calls.counterFor(match[1]))
	}
	return len(data), nil
}
