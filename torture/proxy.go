//go:build linux

package main

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// proxy stands between an output and its database, to cut connections and lose answers.
type proxy struct {
	listener net.Listener
	target   string
	// writeMarker is a text that only a request to write contains.
	writeMarker   []byte
	answersToLose atomic.Int64
	answersLost   atomic.Int64
	workers       sync.WaitGroup

	mu sync.Mutex
	// connections is the context of the open connections. A cut cancels and replaces it.
	connections       context.Context
	cancelConnections context.CancelFunc
}

func startProxy(target, writeMarker string) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{listener: listener, target: target, writeMarker: []byte(writeMarker)}
	p.connections, p.cancelConnections = context.WithCancel(context.Background())
	p.workers.Go(p.accept)
	return p, nil
}

// accept serves clients until the listener is closed, and then ends their connections.
func (p *proxy) accept() {
	defer p.cut()
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		ctx := p.connections
		p.mu.Unlock()
		p.workers.Go(func() { p.serve(ctx, client) })
	}
}

func (p *proxy) address() string { return p.listener.Addr().String() }

func (p *proxy) close() {
	p.listener.Close()
	p.workers.Wait()
}

// cut ends every connection.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cancelConnections()
	p.connections, p.cancelConnections = context.WithCancel(context.Background())
}

// loseAnswers lets the next n writes through, and hangs up when the database answers.
func (p *proxy) loseAnswers(n int) { p.answersToLose.Store(int64(n)) }

func (p *proxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	var wrote atomic.Bool
	p.workers.Go(func() {
		defer hangUp()
		relay(client, server, func(b []byte) bool {
			if bytes.Contains(b, p.writeMarker) {
				wrote.Store(true)
			}
			return true
		})
	})
	p.workers.Go(func() {
		defer hangUp()
		relay(server, client, func([]byte) bool {
			answersWrite := wrote.Swap(false)
			if !answersWrite {
				return true
			}
			remaining := p.answersToLose.Add(-1)
			if remaining < 0 {
				return true
			}
			p.answersLost.Add(1)
			return false
		})
	})
	<-ctx.Done()
	server.Close()
}

// relay copies until a connection ends, or until forward rejects what was read.
func relay(from, to net.Conn, forward func([]byte) bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !forward(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
