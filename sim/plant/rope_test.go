package plant

import (
	"bytes"
	"encoding/binary"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// startRope returns a sensor, the socket that it sends to, and a function that reads a datagram there.
func startRope(t *testing.T, c RopeConfig) (*RopeSensor, net.PacketConn, func() []byte) {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	c.To = conn.LocalAddr().String()
	c.Rope = ropemodel.Random(1, ropemodel.Plan{LengthMM: 1000, SpacingMM: 1})
	s, err := StartRope(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s, conn, func() []byte {
		b := make([]byte, 2000)
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		n, _, err := conn.ReadFrom(b)
		if err != nil {
			t.Fatal(err)
		}
		return b[:n]
	}
}

func TestRopeCountsAreWhatAReceiverSees(t *testing.T) {
	const first = 1<<32 - 100
	s, _, read := startRope(t, RopeConfig{Samples: 995, FrameSamples: 10, Faults: RopeFaults{
		Seed: 3, Drop: 0.1, Damage: 0.1, Repeat: 0.1, Reorder: 0.1, Garbage: 0.1,
		FirstIndex: first, Status: 9, StatusFrom: 990, StatusTo: 995,
	}})
	if err := s.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	c := s.Counts()
	var bad, samples int64
	var order []uint32
	for range c.Frames - c.Dropped + c.Repeated + c.Garbage {
		b := read()
		if !intact(b) {
			bad++
			continue
		}
		n := indexOf(b) - first
		count := binary.BigEndian.Uint16(b[7:])
		want := make([]int16, 2*count)
		s.Fill(0, int64(n), want)
		packed, _ := binary.Append(nil, binary.BigEndian, want)
		if !bytes.Equal(b[9:len(b)-2], packed) || (b[2] == 9) != (n == 990) {
			t.Errorf("the frame at %d is % X", n, b)
		}
		if !slices.Contains(order, n) {
			order = append(order, n)
			samples += int64(count)
		}
	}
	if c.Samples != 995 || samples+c.LostSamples != 995 || bad != c.Damaged+c.Garbage || slices.IsSorted(order) ||
		min(c.Dropped, c.Damaged, c.Repeated, c.Reordered, c.Garbage) == 0 {
		t.Errorf("%d samples and %d bad datagrams came, in the order %v, after %+v", samples, bad, order, c)
	}
}

func TestRopeIndexStartsAgainAtARestartAndInEachRun(t *testing.T) {
	_, _, read := startRope(t, RopeConfig{Samples: 30, FrameSamples: 10, Runs: 2, Faults: RopeFaults{RestartAt: 15}})
	for i, want := range []uint32{0, 10, 0, 10, 0, 10, 0, 10} {
		if got := binary.BigEndian.Uint32(read()[3:]); got != want {
			t.Errorf("frame %d has the index %d, want %d", i, got, want)
		}
	}
}

func TestRopeObeysCommands(t *testing.T) {
	s, conn, read := startRope(t, RopeConfig{Samples: 1e6, Rate: 1, OnCommand: true, Faults: RopeFaults{DeafTo: 1}})
	start := []byte{1, 1, 0xC1, 0xE0}
	stop := []byte{1, 2, 0x81, 0xE1}
	send := func(commands ...[]byte) {
		for _, b := range commands {
			if _, err := conn.WriteTo(b, s.conn.LocalAddr()); err != nil {
				t.Fatal(err)
			}
		}
	}
	send(start, []byte{1, 1, 0, 0}, start)
	ack := read()
	frame := read()
	if !bytes.Equal(ack, start) || len(frame) != 11+4*360 {
		t.Fatalf("start brought % X and %d bytes", ack, len(frame))
	}
	send(stop)
	ack = read()
	want := RopeCounts{Runs: 1, Samples: 360, Frames: 1, Starts: 1, Stops: 1}
	if !bytes.Equal(ack, stop) || s.Counts() != want {
		t.Errorf("stop brought % X, after %+v", ack, s.Counts())
	}
}

func TestRopeConfigIsChecked(t *testing.T) {
	for _, c := range []RopeConfig{
		{To: "192.0.2.1:19000", Samples: 1},
		{To: "127.0.0.1:19000"},
		{To: "127.0.0.1:19000", Samples: 1, FrameSamples: 20_000},
		{To: "127.0.0.1:19000", Samples: 1, Faults: RopeFaults{Drop: 0.6, Damage: 0.6}},
	} {
		if c.Validate() == nil {
			t.Errorf("%+v is accepted", c)
		}
	}
}
