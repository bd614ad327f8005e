//go:build linux

package fleetrig

import (
	"net"
	"sync"
)

const maxFrame = 256

// Gateway is a transparent serial gateway. It takes any number of clients, puts the bytes of all on one bus, and sends
// whatever comes back to all. So two clients that poll at once take each other's answers.
type Gateway struct {
	listener net.Listener
	bus      net.Conn
	workers  sync.WaitGroup

	mu sync.Mutex
	// clients says of each whether it has sent a request.
	clients map[net.Conn]bool
	// asker is the client that sent the last request, and waiting says that it has no answer yet.
	asker      net.Conn
	waiting    bool
	collisions int
}

func startGateway(device string) (*Gateway, error) {
	bus, err := net.Dial("tcp4", device)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		bus.Close()
		return nil, err
	}
	g := &Gateway{listener: listener, bus: bus, clients: map[net.Conn]bool{}}
	g.workers.Go(g.accept)
	g.workers.Go(g.passAnswers)
	return g, nil
}

func (g *Gateway) address() string { return g.listener.Addr().String() }

// Collisions counts the signs of two clients at once: a request while another client waits for its answer,
// and a request on a connection that has sat through another client's.
func (g *Gateway) Collisions() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.collisions
}

// close waits for the clients to hang up, so the relay in front must have been closed.
func (g *Gateway) close() {
	g.listener.Close()
	g.bus.Close()
	g.workers.Wait()
}

func (g *Gateway) accept() {
	for {
		client, err := g.listener.Accept()
		if err != nil {
			return
		}
		g.workers.Go(func() { g.passRequests(client) })
	}
}

func (g *Gateway) passRequests(client net.Conn) {
	g.mu.Lock()
	g.clients[client] = false
	g.mu.Unlock()
	defer g.drop(client)

	frame := make([]byte, maxFrame)
	for {
		n, err := client.Read(frame)
		if err != nil {
			return
		}
		g.send(client, frame[:n])
	}
}

func (g *Gateway) drop(client net.Conn) {
	client.Close()
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.clients, client)
}

func (g *Gateway) send(client net.Conn, request []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	interrupts := g.waiting && g.clients[g.asker]
	if g.asker != client && (interrupts || g.clients[client]) {
		g.collisions++
	}
	g.clients[client] = true
	g.asker = client
	g.waiting = true
	_, _ = g.bus.Write(request) // A bus that is closed gives no answer.
}

func (g *Gateway) passAnswers() {
	frame := make([]byte, maxFrame)
	for {
		n, err := g.bus.Read(frame)
		if err != nil {
			return
		}
		g.broadcast(frame[:n])
	}
}

func (g *Gateway) broadcast(answer []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting = false
	for client := range g.clients {
		_, _ = client.Write(answer) // The client's own goroutine notices a broken connection.
	}
}
