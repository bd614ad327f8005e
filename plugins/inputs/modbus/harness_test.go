package modbus

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sigurn/crc16"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// describeDevice makes a device from the fields of a JSON object.
func describeDevice(t testing.TB, shared *plugin, fields string) (*device, sdk.Device, error) {
	t.Helper()
	d := &device{plugin: shared}
	if err := settings.Decode([]byte("{"+fields+"}"), d); err != nil {
		t.Fatal(err)
	}
	described, err := d.Describe()
	return d, described, err
}

// newDevice makes a device whose settings must be valid.
func newDevice(t testing.TB, shared *plugin, fields ...string) *device {
	t.Helper()
	d, _, err := describeDevice(t, shared, strings.Join(fields, ","))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.link.Close)
	return d
}

// uint16Points returns the setting for a uint16 at each of these holding registers.
func uint16Points(addresses ...int) string {
	var points []string
	for _, a := range addresses {
		points = append(points, fmt.Sprintf(`{"name":"p%d","register":"holding:%[1]d","type":"uint16"}`, a))
	}
	return `"points":[` + strings.Join(points, ",") + `]`
}

func pollOnce(d *device, timeout time.Duration) (*sdk.Reading, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	r := &sdk.Reading{Values: make([]sdk.Value, len(d.Points))}
	err := d.Read(ctx, r)
	return r, err
}

// formatOutcome returns each point's value, or else the quality that the SDK gives it.
func formatOutcome(r *sdk.Reading, err error) string {
	var out []string
	for i, v := range r.Values {
		text := v.String()
		problem := slices.IndexFunc(r.Problems, func(p sdk.Problem) bool { return p.Point == i })
		switch {
		case problem >= 0:
			text += r.Problems[problem].Quality.String()
		case v.IsZero():
			text = sdk.QualityOf(err).String()
		}
		out = append(out, text)
	}
	return strings.Join(slices.Compact(out), " ")
}

// expectPolls polls once for each outcome, in which equal neighbors are written once.
func expectPolls(t *testing.T, d *device, timeout time.Duration, outcomes ...string) {
	t.Helper()
	for i, want := range outcomes {
		r, err := pollOnce(d, timeout)
		if got := formatOutcome(r, err); got != want {
			t.Fatalf("poll %d of unit %d: got %s, want %s (error %v, problems %v)", i+1, d.UnitID, got, want, err, r.Problems)
		}
	}
}

// mock is a device that misbehaves by a script, on pipes and a fake clock.
type mock struct {
	script   func(*call)
	rtu      bool                            // set before the first read
	accept   func(ctx context.Context) error // may refuse a dial
	plugin   *plugin
	running  sync.WaitGroup
	mu       sync.Mutex
	conns    []net.Conn
	requests int
}

// call is one request to a mock.
type call struct {
	net.Conn
	frame        []byte // in RTU, padded in front so that the unit lies where TCP has it
	rtu          bool
	arrivedAt    time.Time
	n, socket    int // count from 1
	connectedAt  time.Time
	unit         byte
	start, count int
}

// withMock runs a test against a mock. Time moves only when all are waiting, so
// a timeout is never the fault of a slow machine.
func withMock(t *testing.T, script func(*call), test func(*testing.T, *mock)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := &mock{script: script, accept: func(context.Context) error { return nil }}
		m.plugin = newPlugin(m.dial)
		t.Cleanup(m.running.Wait)
		test(t, m)
	})
}

func (m *mock) device(t *testing.T, fields ...string) *device {
	t.Helper()
	return newDevice(t, m.plugin, append(fields, `"address":"mock"`)...)
}

func (m *mock) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if err := m.accept(ctx); err != nil {
		return nil, err
	}
	client, server := net.Pipe()
	m.mu.Lock()
	m.conns = append(m.conns, server)
	socket := len(m.conns)
	m.mu.Unlock()
	connectedAt := time.Now()

	calls := make(chan *call, 100) // stands in for the kernel's buffer, which a pipe lacks
	m.running.Go(func() {
		defer close(calls)
		for {
			c, err := readCall(server, m.rtu)
			if err != nil {
				return
			}
			c.n = m.countRequest()
			c.socket = socket
			c.connectedAt = connectedAt
			calls <- c
		}
	})
	m.running.Go(func() {
		for c := range calls {
			m.script(c)
		}
	})
	return client, nil
}

func (m *mock) countRequest() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests++
	return m.requests
}

// readCall waits for the next request to read registers.
func readCall(conn net.Conn, rtu bool) (*call, error) {
	frame := make([]byte, 12)
	onWire := frame
	if rtu {
		frame = make([]byte, 14) // with the CRC
		onWire = frame[6:]
	}
	if _, err := io.ReadFull(conn, onWire); err != nil {
		return nil, err
	}
	return &call{
		Conn:      conn,
		frame:     frame,
		rtu:       rtu,
		arrivedAt: time.Now(),
		unit:      frame[6],
		start:     int(binary.BigEndian.Uint16(frame[8:])),
		count:     int(binary.BigEndian.Uint16(frame[10:])),
	}, nil
}

func (m *mock) expectCounts(t *testing.T, sockets, requests int) {
	t.Helper()
	synctest.Wait()
	if len(m.conns) != sockets || m.requests != requests {
		t.Errorf("%d sockets and %d requests, want %d and %d", len(m.conns), m.requests, sockets, requests)
	}
}

func (c *call) send(parts ...[]byte) {
	_, _ = c.Write(slices.Concat(parts...)) // the client is free to hang up
}

var modbusCRC = crc16.MakeTable(crc16.CRC16_MODBUS)

// framed puts a PDU into the frame that answers the call.
func (c *call) framed(pdu ...byte) []byte {
	if c.rtu {
		body := append([]byte{c.unit}, pdu...)
		return binary.LittleEndian.AppendUint16(body, crc16.Checksum(body, modbusCRC))
	}
	return append([]byte{c.frame[0], c.frame[1], 0, 0, 0, byte(1 + len(pdu)), c.unit}, pdu...)
}

func (c *call) exception(code byte) []byte { return c.framed(c.frame[7]|0x80, code) }

// answer gives each register the value base + its address.
func (c *call) answer(base int) []byte {
	pdu := []byte{c.frame[7], byte(2 * c.count)}
	for i := range c.count {
		pdu = binary.BigEndian.AppendUint16(pdu, uint16(base+c.start+i))
	}
	return c.framed(pdu...)
}

func answerCorrectly(c *call) { c.send(c.answer(0)) }

// faultyAtFirst misbehaves for this many requests.
func faultyAtFirst(requests int, fault func(*call)) func(*call) {
	return func(c *call) {
		if c.n <= requests {
			fault(c)
		} else {
			answerCorrectly(c)
		}
	}
}

// overwrite writes bytes into a frame, and returns it.
func overwrite(frame []byte, at int, b ...byte) []byte {
	copy(frame[at:], b)
	return frame
}
