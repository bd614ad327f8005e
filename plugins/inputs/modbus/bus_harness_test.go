package modbus

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// sharedBus is a transparent gateway with several clients, on a fake clock. It
// puts their requests on the bus in turn, and passes each answer to all of them.
// Each register holds 1000 times the unit id, plus its address.
type sharedBus struct {
	answerTime time.Duration
	// showsRequests also passes each request to the clients that did not send it.
	showsRequests bool
	// losesRequests drops a request that comes while a unit is at work on another.
	losesRequests bool
	// answer, if not nil, passes on the answer to a request in its own way.
	answer func(*call)

	requests chan *call
	running  sync.WaitGroup
	delayed  sync.WaitGroup // what answer has left to send later

	mu      sync.Mutex
	clients map[net.Conn]chan []byte
	dialed  []string
}

func withSharedBus(t *testing.T, answerTime time.Duration, test func(*testing.T, *sharedBus)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &sharedBus{answerTime: answerTime, requests: make(chan *call, 1000), clients: map[net.Conn]chan []byte{}}
		var serving sync.WaitGroup
		serving.Go(b.serve)
		t.Cleanup(func() {
			b.running.Wait()
			close(b.requests)
			serving.Wait()
			b.delayed.Wait()
		})
		test(t, b)
	})
}

func (b *sharedBus) serve() {
	var busyUntil time.Time
	for c := range b.requests {
		if b.showsRequests {
			b.pass(c.frame[6:], c.Conn)
		}
		if c.unit == deadUnit || b.losesRequests && c.arrivedAt.Before(busyUntil) {
			continue
		}
		time.Sleep(b.answerTime)
		busyUntil = time.Now()
		if b.answer != nil {
			b.answer(c)
			continue
		}
		b.pass(c.answer(1000*int(c.unit)), nil)
	}
}

// deadUnit never answers on a shared bus.
const deadUnit = 60

func (b *sharedBus) pass(frame []byte, except net.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for conn, out := range b.clients {
		if conn != except {
			out <- frame
		}
	}
}

func (b *sharedBus) dial(_ context.Context, _, address string) (net.Conn, error) {
	client, server := net.Pipe()
	out := make(chan []byte, 10000) // stands in for the kernel's buffer, which a pipe lacks
	b.mu.Lock()
	b.clients[server] = out
	b.dialed = append(b.dialed, address)
	b.mu.Unlock()
	b.running.Go(func() {
		for frame := range out {
			_, _ = server.Write(frame) // the client is free to hang up
		}
	})
	b.running.Go(func() {
		for {
			c, err := readCall(server, true)
			if err != nil {
				break
			}
			b.requests <- c
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.clients, server)
		close(out)
	})
	return client, nil
}

func (b *sharedBus) connections() (open int, dialed []string) {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.clients), slices.Clone(b.dialed)
}

// master polls devices in turn, as an agent does on one link.
type master struct {
	devices []*device
	// The polls' outcomes:
	good, contested, other int
	wrong                  []string
	lastGood               bool
}

// master makes an agent of its own, which reads these registers of each unit.
func (b *sharedBus) master(t *testing.T, units []int, registers ...int) *master {
	t.Helper()
	shared := newPlugin(b.dial)
	m := &master{}
	for _, unit := range units {
		d := newDevice(t, shared, addressField("gateway.test"), asRTU, uint16Points(registers...), fmt.Sprint(`"unit_id":`, unit))
		m.devices = append(m.devices, d)
	}
	return m
}

// run polls once a second, from a time after now. A poll starts only inside its slot.
func (m *master) run(after time.Duration, slots int) {
	time.Sleep(after)
	end := time.Now()
	for range slots {
		time.Sleep(time.Until(end))
		end = end.Add(time.Second)
		for _, d := range m.devices {
			switch {
			case !time.Now().Before(end):
				m.other++
			case d.UnitID == deadUnit: // it gets only the time that is left
				m.poll(d, time.Until(end))
			default:
				m.poll(d, time.Second)
			}
		}
	}
}

func (m *master) poll(d *device, timeout time.Duration) {
	r, err := pollOnce(d, timeout)
	for i, v := range r.Values {
		if v.IsZero() {
			continue
		}
		var address int
		_, _ = fmt.Sscanf(d.Points[i].Name, "p%d", &address) // uint16Points has made the name
		if want := 1000*d.UnitID + address; v.Float() != float64(want) {
			m.wrong = append(m.wrong, fmt.Sprint(v, " for ", want))
		}
	}
	m.lastGood = err == nil && len(r.Problems) == 0
	switch {
	case m.lastGood:
		m.good++
	case blamesAnotherMaster(err):
		m.contested++
	default:
		m.other++
	}
}

func blamesAnotherMaster(err error) bool {
	return sdk.QualityOf(err) == sdk.BadCommunicationError && strings.Contains(err.Error(), "another master is on the bus")
}

func runConcurrently(tasks ...func()) {
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(task)
	}
	running.Wait()
}
