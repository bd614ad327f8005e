package rope

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sigurn/crc16"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// configure makes an input from these JSON fields, with a port and a spacing unless they give their own.
func configure(t *testing.T, fields string) (*input, error) {
	t.Helper()
	in := &input{}
	text := `{"listen":"127.0.0.1:19000","spacing_mm":0.5` + strings.TrimRight(","+fields, ",") + "}"
	must(t, settings.Decode([]byte(text), in))
	_, _, err := in.Describe()
	return in, err
}

type recordedRun struct {
	shape  sdk.Shape
	pass   sdk.Pass
	halts  []int64
	next   int64
	data   map[int64][]byte // by the number of the first sample
	status map[int64]uint32
	lost   int64
	counts map[string]int64
	ended  string
}

// fakeSink panics where the SDK's does, and at a hole or an end outside a run.
type fakeSink struct {
	mu     sync.Mutex
	open   *recordedRun
	runs   []*recordedRun
	counts map[string]int64
}

func (s *fakeSink) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *fakeSink) Begin(shape sdk.Shape) { s.BeginPass(shape, sdk.Pass{}) }

func (s *fakeSink) Halted(string) {
	s.locked(func() { s.open.halts = append(s.open.halts, s.open.next) })
}

func (s *fakeSink) BeginPass(shape sdk.Shape, pass sdk.Pass) {
	s.locked(func() {
		if s.open != nil {
			panic("Begin during a run")
		}
		s.open = &recordedRun{
			shape:  shape,
			pass:   pass,
			data:   map[int64][]byte{},
			status: map[int64]uint32{},
			counts: map[string]int64{},
		}
		s.runs = append(s.runs, s.open)
	})
}

func (s *fakeSink) Append(status uint32, samples []byte) {
	s.locked(func() {
		r := s.open
		r.data[r.next] = slices.Clone(samples)
		r.status[r.next] = status
		r.next += int64(len(samples) / r.shape.SampleSize())
	})
}

func (s *fakeSink) Skip(n int64, _ string) {
	s.locked(func() {
		s.open.next += n
		s.open.lost += n
	})
}
func (s *fakeSink) End(reason string) {
	s.locked(func() {
		s.open.ended = reason
		s.open = nil
	})
}

func (s *fakeSink) Count(name string, n int64) {
	s.locked(func() {
		s.counts[name] += n
		if s.open != nil {
			s.open.counts[name] += n
		}
	})
}

// String lists the runs as start/step stored-lost (why it ended), and the counters that are not 0.
func (s *fakeSink) String() string {
	var parts, counts []string
	s.locked(func() {
		for _, r := range s.runs {
			reason, _, _ := strings.Cut(r.ended, ":")
			parts = append(parts,
				fmt.Sprintf("%v/%v %d-%d (%s)", r.shape.Axis.Start, r.shape.Axis.Step, r.next-r.lost, r.lost, reason))
		}
		for name, n := range s.counts {
			if n != 0 {
				counts = append(counts, fmt.Sprint(name, " ", n))
			}
		}
	})
	slices.Sort(counts)
	return strings.Join(append(parts, counts...), ", ")
}

func (s *fakeSink) waitUntil(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the sink stays at %q", s)
		}
	}
}

func (s *fakeSink) waitFor(t *testing.T, want string) {
	t.Helper()
	s.waitUntil(t, func() bool { return s.String() == want })
}

// receive runs an input on a free port until the test ends.
func receive(t *testing.T, fields string) (*input, *fakeSink, *net.UDPAddr) {
	t.Helper()
	in, err := configure(t, `"idle_timeout":3600000000000,`+fields)
	must(t, err)
	in.Listen = "127.0.0.1:0"
	sink := &fakeSink{counts: map[string]int64{}}
	result := make(chan error, 1)
	ctx, cancel := context.WithCancel(context.Background())
	go func() { result <- in.Receive(ctx, sink) }()
	t.Cleanup(func() {
		cancel()
		must(t, <-result)
	})
	sink.waitUntil(t, func() bool { return in.session.Load() != nil })
	return in, sink, net.UDPAddrFromAddrPort(in.session.Load().socket.Addr())
}

func openSocket(t *testing.T) *net.UDPConn {
	t.Helper()
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func send(t *testing.T, conn *net.UDPConn, to *net.UDPAddr, datagrams ...[]byte) {
	t.Helper()
	for _, d := range datagrams {
		_, err := conn.WriteToUDP(d, to)
		must(t, err)
	}
}

func withChecksum(b ...byte) []byte {
	return binary.LittleEndian.AppendUint16(b, crc16.Checksum(b, crc16.MakeTable(crc16.CRC16_MODBUS)))
}

// oneSampleFrame returns a default frame with one sample.
func oneSampleFrame(address, index byte) []byte {
	return withChecksum(address, 4, 0, 0, 0, 0, index, 0, 1, 1, 2, 3, index)
}
