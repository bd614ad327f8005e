package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// newSocketPair returns a socket, and the device at its other end.
func newSocketPair(t *testing.T) (*socket, net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := Dial(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	device, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { device.Close() })
	return conn.(*socket), device
}

func TestASocketMissesNoAnswerWhileItWaits(t *testing.T) {
	s, device := newSocketPair(t)
	go func() { _, _ = io.Copy(device, device) }()
	answer := make([]byte, 2)
	for i := range 500 {
		request := []byte{byte(i >> 8), byte(i)}
		if _, err := s.writeAndWait(request); err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadFull(s, answer); err != nil || !bytes.Equal(answer, request) {
			t.Fatalf("the answer to %x is %x: %v", request, answer, err)
		}
	}
}

func TestASocketWritesMoreThanItsBufferHolds(t *testing.T) {
	s, device := newSocketPair(t)
	sent := bytes.Repeat([]byte("0123456"), 1<<20)
	received := make(chan []byte)
	go func() {
		all := make([]byte, len(sent))
		_, _ = io.ReadFull(device, all)
		device.Close()
		received <- all
	}()
	if n, err := s.writeAndWait(sent); n != len(sent) || err != nil || !bytes.Equal(<-received, sent) {
		t.Errorf("wrote %d of %d bytes, or others: %v", n, len(sent), err)
	}
}

func TestASocketReportsItsDeadlineAndItsEnd(t *testing.T) {
	s, device := newSocketPair(t)
	_ = s.SetDeadline(time.Now().Add(time.Millisecond))
	_, _ = s.writeAndWait([]byte{1}) // On a busy machine the deadline has passed already.
	if _, err := s.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a silent device gives %v", err)
	}
	if n, err := s.writeAndWait([]byte{1}); n != 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("past the deadline it wrote %d bytes: %v", n, err)
	}

	_ = s.SetDeadline(time.Time{})
	_ = device.(*net.TCPConn).CloseWrite()
	if _, err := s.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("a closed connection gives %v", err)
	}
}
