package relay

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

const bufferSize = 32 << 10

// connection is one client's connection through a relay.
type connection struct {
	relay  *Relay
	client net.Conn
	// broken is set once the connection has been cut. Nothing passes from then on.
	broken atomic.Bool

	// ctx ends when the connection is closed.
	ctx   context.Context
	close context.CancelFunc

	mu sync.Mutex
	// folders has the answers of isFrom, which takes milliseconds.
	folders map[string]bool
}

func newConnection(r *Relay, client net.Conn) *connection {
	c := &connection{relay: r, client: client, folders: map[string]bool{}}
	c.ctx, c.close = context.WithCancel(context.Background())
	return c
}

// isFrom reports whether the client's program works in a folder.
func (c *connection) isFrom(folder string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	isFrom, known := c.folders[folder]
	if !known {
		socket := socketName(c.client.RemoteAddr().(*net.TCPAddr), c.client.LocalAddr().(*net.TCPAddr))
		isFrom = socket != "" && hasSocket(folder, socket)
		c.folders[folder] = isFrom
	}
	return isFrom
}

// isCut applies the relay's cuts to the connection, and reports whether it is broken.
func (c *connection) isCut() bool {
	how := c.relay.cutFor(c)
	if how != 0 {
		c.broken.Store(true)
	}
	if how == Refused {
		c.close()
	}
	return c.broken.Load()
}

// serve passes bytes on until either side closes.
func (c *connection) serve() {
	defer c.close()
	context.AfterFunc(c.ctx, func() { c.client.Close() })
	if c.isCut() {
		c.pass(c.client, nil)
		return
	}

	server, err := net.Dial("tcp4", c.relay.target)
	if err != nil {
		return
	}
	context.AfterFunc(c.ctx, func() { server.Close() })

	var answers sync.WaitGroup
	answers.Go(func() {
		c.pass(server, c.client)
		// A client that is cut off cannot learn that the server has hung up.
		if !c.broken.Load() {
			c.close()
		}
	})
	c.pass(c.client, server)
	c.close()
	answers.Wait()
}

// pass copies bytes until a side fails. It drops them once the connection is broken, and only then can to be nil.
func (c *connection) pass(from, to net.Conn) {
	buffer := make([]byte, bufferSize)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if c.isCut() {
			continue
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
