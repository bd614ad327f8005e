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
	plugin     *plugin
	dialed     []string
	incoming   chan net.Conn
	closed     chan struct{}
	forwarding sync.WaitGroup
}

// withSimulation runs a test against a plant with one address. On its blank devices,
// the first 200 holding registers hold 1000 × the unit id + their address.
func withSimulation(t *testing.T, c plant.Config, test func(*testing.T, *simulation)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{incoming: make(chan net.Conn), closed: make(chan struct{})}
		s.plugin = newPlugin(s.dial)
		c.Units = c.Blanks + c.Meters + c.Transmitters
		c.Listen = func(string) (net.Listener, error) { return memoryListener{s}, nil }
		var err error
		s.Plant, err = plant.Start(c)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(s.forwarding.Wait)
		t.Cleanup(s.Close)
		for _, d := range s.DevicesOf(plant.Blank) {
			for a := range uint16(200) {
				d.Pin(plant.Holding, a, 1000*uint16(d.Unit)+a)
			}
		}
		test(t, s)
	})
}

func (s *simulation) device(t *testing.T, fields ...string) *device {
	t.Helper()
	return newDevice(t, s.plugin, append(fields, `"address":"gateway.test"`)...)
}

// follow gives the plant rules as rollcall-sim --fault does.
func (s *simulation) follow(t *testing.T, rules ...string) {
	t.Helper()
	for _, text := range rules {
		rule, err := plant.ParseRule(text)
		if err != nil {
			t.Fatal(err)
		}
		if err := s.Follow(rule); err != nil {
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
	s.forward(near, far)
	s.forward(far, near)
	s.incoming <- server
	return client, nil
}

// forward stands in for the kernel's buffer, which a pipe lacks.
func (s *simulation) forward(from, to net.Conn) {
	segments := make(chan []byte, 1000)
	s.forwarding.Go(func() {
		defer close(segments)
		buffer := make([]byte, 1000)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			segments <- slices.Clone(buffer[:n])
		}
	})
	s.forwarding.Go(func() {
		defer to.Close()
		for segment := range segments {
			_, _ = to.Write(segment) // either end is free to hang up
		}
	})
}

type memoryListener struct{ *simulation }

func (l memoryListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.incoming:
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
