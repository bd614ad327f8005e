// Package relay passes TCP connections on between programs on this machine, and can cut one program off while the others
// get through. So a test makes partitions without privileges, although all programs use the same addresses.
//
// A program is known by its working folder, which its child processes share. That takes Linux's /proc.
package relay

import (
	"maps"
	"net"
	"sync"
)

// Cut is how a relay treats a program that is cut off.
type Cut int

const (
	// Silent drops what is sent, as a broken cable does. The program learns of it only by a timeout.
	Silent Cut = iota + 1
	// Refused closes each connection at once, as some firewalls do.
	Refused
)

// Relay listens on one address, and passes each connection on to its target.
type Relay struct {
	listener net.Listener
	target   string
	workers  sync.WaitGroup

	mu          sync.Mutex
	cuts        map[string]Cut // by folder
	connections map[*connection]bool
	closed      bool
}

// Start listens on an address. The caller must call [Relay.Close].
func Start(address, target string) (*Relay, error) {
	listener, err := net.Listen("tcp4", address)
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener, target: target, cuts: map[string]Cut{}, connections: map[*connection]bool{}}
	r.workers.Go(r.accept)
	return r, nil
}

// Address returns where the relay listens.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// Cut cuts off the programs that run in a folder, on their open connections too.
func (r *Relay) Cut(folder string, how Cut) {
	r.mu.Lock()
	r.cuts[folder] = how
	r.mu.Unlock()

	for _, c := range r.openConnections() {
		c.isCut()
	}
}

// Heal lets the programs of a folder through again. It closes their connections, since those have lost bytes.
func (r *Relay) Heal(folder string) {
	r.mu.Lock()
	_, wasCut := r.cuts[folder]
	delete(r.cuts, folder)
	r.mu.Unlock()
	if !wasCut {
		return
	}

	for _, c := range r.openConnections() {
		if c.broken.Load() && c.isFrom(folder) {
			c.close()
		}
	}
}

// Close closes the port and all connections, and waits for the relay's goroutines.
func (r *Relay) Close() {
	r.listener.Close()
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()

	for _, c := range r.openConnections() {
		c.close()
	}
	r.workers.Wait()
}

func (r *Relay) accept() {
	for {
		client, err := r.listener.Accept()
		if err != nil {
			return
		}
		c := newConnection(r, client)
		if !r.add(c) {
			client.Close()
			return
		}
		r.workers.Go(func() {
			defer r.remove(c)
			c.serve()
		})
	}
}

// add reports false if the relay has been closed.
func (r *Relay) add(c *connection) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.connections[c] = true
	}
	return !r.closed
}

func (r *Relay) remove(c *connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.connections, c)
}

func (r *Relay) openConnections() []*connection {
	r.mu.Lock()
	defer r.mu.Unlock()
	var open []*connection
	for c := range r.connections {
		open = append(open, c)
	}
	return open
}

// cutFor returns 0 for a connection that gets through.
func (r *Relay) cutFor(c *connection) Cut {
	r.mu.Lock()
	cuts := maps.Clone(r.cuts)
	r.mu.Unlock()

	for folder, how := range cuts {
		if c.isFrom(folder) {
			return how
		}
	}
	return 0
}
