package conform

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

type relayMode int32

const (
	modePassing relayMode = iota
	modeSilent            // connections stand, and what they carry is lost
	modeDown              // connections are cut
)

// relay is a TCP proxy between the plugin and its device or server, so that a check can make that peer fall silent or
// go down.
type relay struct {
	address string
	mode    atomic.Int32
	// activity counts the plugin's connections and what it sends on them.
	activity atomic.Int64

	mu    sync.Mutex
	conns context.Context // When it ends, the open connections are cut.
	cut   context.CancelFunc
}

// newRelay starts a relay to target. With no target, it is a peer that accepts connections and never answers.
func (t *checkRun) newRelay(target string) *relay {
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
			r.activity.Add(1)
			running.Go(func() { r.serve(conn, target) })
		}
	})
	t.cleanups = append(t.cleanups, func() {
		listener.Close()
		running.Wait()
	})
	return r
}

func (t *checkRun) setPeer(m relayMode) {
	r := t.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mode.Store(int32(m))
	if m == modeDown {
		r.cut()
		r.conns, r.cut = context.WithCancel(t.ctx)
	}
}

func (r *relay) is(m relayMode) bool { return relayMode(r.mode.Load()) == m }

func (r *relay) serve(plugin net.Conn, target string) {
	defer plugin.Close()
	r.mu.Lock()
	ctx := r.conns
	refused := r.is(modeDown)
	r.mu.Unlock()
	if refused {
		return
	}
	if target == "" {
		<-ctx.Done()
		return
	}
	peer, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	closeBoth := func() {
		plugin.Close()
		peer.Close()
	}
	stop := context.AfterFunc(ctx, closeBoth)
	defer stop()
	var back sync.WaitGroup
	back.Go(func() {
		r.forward(plugin, peer, new(atomic.Int64))
		if !r.is(modeSilent) {
			closeBoth()
		}
	})
	r.forward(peer, plugin, &r.activity)
	closeBoth()
	back.Wait()
}

func (r *relay) forward(to, from net.Conn, count *atomic.Int64) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		count.Add(int64(n))
		if n > 0 && r.is(modePassing) {
			_, _ = to.Write(buffer[:n]) // The other direction sees the same failure.
		}
		if err != nil {
			return
		}
	}
}
