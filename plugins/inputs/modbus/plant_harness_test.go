package modbus

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// simulation is the simulator's devices behind one address, in memory and on a fake clock.
type simulation struct {
	*plant.Plant
	plugin   *plugin
	dialed   []string
	calls    chan net.Conn
	closed   chan struct{}
	carrying sync.WaitGroup
}

// simulated runs a test against a plant with one address. On its blank devices,
// the first 200 holding registers hold 1000 × the unit id + their address.
func simulated(t *testing.T, c plant.Config, test func(*testing.T, *simulation)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{calls: make(chan net.Conn), closed: make(chan struct{})}
		s.plugin = newPlugin(s.dial)
		c.Units = c.Blanks + c.Meters + c.Transmitters
		c.Listen = func(string) (net.Listener, error) { return memoryListener{s}, nil }
		var err error
		s.Plant, err = plant.Start(c)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(s.carrying.Wait)
		t.Cleanup(s.Close)
		for _, d := range s.DevicesOf(plant.Blank) {
			for a := range uint16(200) {
				d.Pin(plant.Holding, a, 1000*uint16(d.Unit)+a)
			}
		}
		test(t, s)
	})
}

func (s *simulation) device(t *testing.T, members ...string) *device {
	t.Helper()
	return configure(t, s.plugin, append(members, `"address":"gateway.test"`)...)
}

// follow gives the plant rules as rollcall-sim --fault does.
func (s *simulation) follow(t *testing.T, rules ...string) {
	t.Helper()
	for _, text := range rules {
		rule, err := plant.ParseRule(text)
		if err == nil {
			err = s.Follow(rule)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func (s *simulation) heal(t *testing.T) {
	t.Helper()
	for _, d := range s.Devices() {
		if err := d.Heal(); err != nil {
			t.Fatal(err)
		}
	}
}

func (s *simulation) expectConnections(t *testing.T, want int) {
	t.Helper()
	synctest.Wait()
	if got := s.Devices()[0].Counters().Connections; got != want {
		t.Errorf("%d connections, want %d", got, want)
	}
}

func (s *simulation) dial(_ context.Context, _, address string) (net.Conn, error) {
	s.dialed = append(s.dialed, address)
	client, near := net.Pipe()
	server, far := net.Pipe()
	s.carry(near, far)
	s.carry(far, near)
	s.calls <- server
	return client, nil
}

// carry stands in for the kernel's buffer, which a pipe lacks.
func (s *simulation) carry(from, to net.Conn) {
	segments := make(chan []byte, 1000)
	s.carrying.Go(func() {
		defer close(segments)
		for buffer := make([]byte, 1000); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			segments <- slices.Clone(buffer[:n])
		}
	})
	s.carrying.Go(func() {
		defer to.Close()
		for segment := range segments {
			_, _ = to.Write(segment) // either end is free to hang up
		}
	})
}

type memoryListener struct{ *simulation }

func (l memoryListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.calls:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l memoryListener) Close() error {
	close(l.closed)
	return nil
}
func (memoryListener) Addr() net.Addr { return &net.TCPAddr{Port: 502} }
