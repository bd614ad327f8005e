package conform

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

type mode int32

const (
	passing mode = iota
	silent       // connections stand, and what they carry is lost
	down         // connections are cut
)

// relay stands between the plugin and its device or server, to take that away.
type relay struct {
	address string
	mode    atomic.Int32
	// heard counts the plugin's connections and what it sends on them.
	heard atomic.Int64

	mu    sync.Mutex
	conns context.Context // ends to cut them
	cut   context.CancelFunc
}

// newRelay with no target is a peer that never says anything.
func (t *trial) newRelay(target string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	t.must("starting the relay", err)
	r := &relay{address: listener.Addr().String()}
	r.conns, r.cut = context.WithCancel(t.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			r.heard.Add(1)
			running.Go(func() { r.serve(conn, target) })
		}
	})
	t.ends = append(t.ends, func() {
		listener.Close()
		running.Wait()
	})
	return r
}

func (t *trial) setPeer(m mode) {
	r := t.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mode.Store(int32(m))
	if m == down {
		r.cut()
		r.conns, r.cut = context.WithCancel(t.ctx)
	}
}

func (r *relay) serve(plugin net.Conn, target string) {
	defer plugin.Close()
	r.mu.Lock()
	ctx, refused := r.conns, mode(r.mode.Load()) == down
	r.mu.Unlock()
	if refused {
		return
	} else if target == "" {
		<-ctx.Done()
		return
	}
	peer, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	end := func() {
		plugin.Close()
		peer.Close()
	}
	defer context.AfterFunc(ctx, end)()
	var back sync.WaitGroup
	back.Go(func() {
		r.carry(plugin, peer, new(atomic.Int64))
		if mode(r.mode.Load()) != silent {
			end()
		}
	})
	r.carry(peer, plugin, &r.heard)
	end()
	back.Wait()
}

func (r *relay) carry(to, from net.Conn, count *atomic.Int64) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		count.Add(int64(n))
		if n > 0 && mode(r.mode.Load()) == passing {
			_, _ = to.Write(buffer[:n]) // the other direction sees the same failure
		}
		if err != nil {
			return
		}
	}
}
