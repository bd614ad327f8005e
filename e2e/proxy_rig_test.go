package e2e

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// proxy carries a member's connections to etcd. While it is cut they stay open, and nothing crosses.
type proxy struct {
	net.Listener
	cut atomic.Bool
}

func newProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{Listener: listener}
	var workers sync.WaitGroup

	// This runs after the agents have been killed, which ends their connections.
	t.Cleanup(func() {
		p.Close()
		workers.Wait()
	})

	forward := func(from, to net.Conn) {
		defer to.Close()
		_, _ = io.Copy(droppingWriter{Writer: to, drop: &p.cut}, from) // It ends when either side hangs up.
	}
	workers.Go(func() {
		for {
			client, err := p.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			workers.Go(func() { forward(client, server) })
			workers.Go(func() { forward(server, client) })
		}
	})
	return p
}

// droppingWriter discards what is written while its flag is set.
type droppingWriter struct {
	io.Writer
	drop *atomic.Bool
}

func (w droppingWriter) Write(b []byte) (int, error) {
	if w.drop.Load() {
		return len(b), nil
	}
	return w.Writer.Write(b)
}
