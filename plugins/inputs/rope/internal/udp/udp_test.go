package udp

import (
	"bytes"
	"net"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// openSocket returns a socket that does not receive until told to, and a way to send to it.
func openSocket(t *testing.T, o Options) (s *Socket, receive func(), send func([]byte)) {
	t.Helper()
	s, _, err := Listen("127.0.0.1:0", o)
	if err != nil {
		t.Fatal(err)
	}

	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(s.Addr()))
	if err != nil {
		t.Fatal(err)
	}

	var receiver sync.WaitGroup
	t.Cleanup(func() {
		conn.Close()
		s.Close()
		receiver.Wait()
	})
	receive = func() {
		receiver.Go(func() { _ = s.Receive() })
	}
	send = func(b []byte) {
		if _, err := conn.Write(b); err != nil {
			t.Fatal(err)
		}
	}
	return s, receive, send
}

func nextBatch(s *Socket) *Batch {
	for {
		<-s.Ready()
		if b := s.Take(); len(b.Datagrams) > 0 {
			return b
		}
	}
}

func TestADatagramComesWithItsSenderAndIsMarkedWhenCut(t *testing.T) {
	s, receive, send := openSocket(t, Options{MaxDatagram: 4, Queue: 1000})
	receive()
	for sent, want := range map[string]string{"": "", "1234": "1234", "12345": "1234"} {
		send([]byte(sent))
		if d := nextBatch(s).Datagrams[0]; string(d.Data) != want || d.Oversize != (sent != want) ||
			d.From.String() != "127.0.0.1" {
			t.Errorf("%q came as %+v", sent, d)
		}
	}
}

func TestAFullQueueKeepsTheOldestAndCountsTheRest(t *testing.T) {
	s, _, _ := openSocket(t, Options{Queue: 2 * (datagramOverhead + 2)})
	s.put([]Datagram{{Data: []byte("a")}, {Data: []byte("too long"), KernelDrops: 3}, {Data: []byte("b")}})
	if b := s.Take(); len(b.Datagrams) != 1 || string(b.Datagrams[0].Data) != "a" || b.BufferDrops != 2 ||
		b.KernelDrops != 3 {
		t.Errorf("took %+v", b)
	}
	s.put([]Datagram{{Data: []byte("c")}})
	if b := s.Take(); len(b.Datagrams) != 1 || b.BufferDrops != 0 {
		t.Errorf("then took %+v", b)
	}
}

func TestReceivingAllocatesNothing(t *testing.T) {
	s, receive, send := openSocket(t, Options{MaxDatagram: 2000, Queue: 1 << 20})
	receive()
	b := make([]byte, 1451)
	n := testing.AllocsPerRun(200, func() {
		send(b)
		nextBatch(s)
	})
	if n > 0 {
		t.Errorf("%v allocations for each datagram", n)
	}
}

func TestKernelDropsAreCounted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux reports them")
	}
	s, receive, send := openSocket(t, Options{MaxDatagram: 2000, Queue: 1 << 20, SocketBuffer: 8192})
	receive()
	send(nil)
	nextBatch(s)
	s.mu.Lock() // stalls the receiver
	sent := int64(200)
	received := int64(0)
	dropped := int64(0)
	for range sent {
		send(make([]byte, 1451))
	}

	s.mu.Unlock()
	// Drops are told only with a later datagram, which can be dropped in its turn.
	for deadline := time.Now().Add(10 * time.Second); received+dropped != sent && time.Now().Before(deadline); {
		send(nil)
		sent++
		time.Sleep(20 * time.Millisecond)
		for _, d := range s.Take().Datagrams {
			received++
			dropped += d.KernelDrops
		}
	}
	if dropped == 0 || received+dropped != sent {
		t.Errorf("of %d, %d were received and %d dropped", sent, received, dropped)
	}
}

func TestAClampedBufferIsAWarning(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the limit is Linux's")
	}
	for size, want := range map[int]bool{0: false, 65536: false, 1<<31 - 1: true} {
		s, warning, err := Listen("127.0.0.1:0", Options{SocketBuffer: size})
		if err != nil {
			t.Fatal(err)
		}
		s.Close()
		if strings.Contains(warning, "net.core.rmem_max") != want {
			t.Errorf("%d bytes: %q", size, warning)
		}
	}
}

func TestTheQueueTakesMemoryOnlyAsItFills(t *testing.T) {
	s, _, _ := openSocket(t, Options{MaxDatagram: 1500, Queue: 16 << 20})
	const size, count = 1500, 400
	for round := range 3 { // the third has the first one's pages again
		for i := range count {
			s.put([]Datagram{{Data: bytes.Repeat([]byte{byte(round + i)}, size)}})
		}
		b := s.Take()
		if len(b.Datagrams) != count || len(b.pages) != size*count/pageSize+1 {
			t.Fatalf("%d datagrams in %d pages", len(b.Datagrams), len(b.pages))
		}
		for i, d := range b.Datagrams {
			if !bytes.Equal(d.Data, bytes.Repeat([]byte{byte(round + i)}, size)) {
				t.Fatalf("datagram %d of round %d has changed", i, round)
			}
		}
	}
}
