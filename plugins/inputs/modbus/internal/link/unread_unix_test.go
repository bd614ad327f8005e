//go:build unix

package link

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// stalledConn is a socket whose first deadline has passed by the time of the read, as on a busy machine.
type stalledConn struct {
	*net.TCPConn
	hasStalled bool
}

func (c *stalledConn) SetDeadline(t time.Time) error {
	if !c.hasStalled {
		c.hasStalled = true
		t = time.Now().Add(-time.Second)
	}
	return c.TCPConn.SetDeadline(t)
}

// newTCPPair returns the two ends of a connection.
func newTCPPair(t *testing.T) (client *net.TCPConn, device net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	device, err = listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { device.Close() })
	return conn.(*net.TCPConn), device
}

// deliver sends a text, and waits until it has arrived.
func deliver(t *testing.T, from net.Conn, to connection, text string) {
	if _, err := io.WriteString(from, text); err != nil {
		t.Fatal(err)
	}
	for !hasUnreadBytes(to) {
		time.Sleep(time.Millisecond)
	}
}

func TestAnAnswerThatHasArrivedIsReadOnABusyMachine(t *testing.T) {
	client, device := newTCPPair(t)
	deliver(t, device, client, "answer")
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	r := &contextReader{ctx: ctx, conn: client}
	r.extendDeadline()

	buffer := make([]byte, maxTCPFrame)
	if n, err := r.Read(buffer); string(buffer[:n]) != "answer" || err != nil {
		t.Errorf("read %q: %v", buffer[:n], err)
	}
	deliver(t, device, client, "a device that never stops")
	if n, err := r.Read(buffer); n != 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("then read %q: %v", buffer[:n], err)
	}
}

func TestStaleAnswersAreDrainedOnABusyMachine(t *testing.T) {
	const stale = "answers to another master"
	client, gateway := newTCPPair(t)
	deliver(t, gateway, client, stale)
	conn := &stalledConn{TCPConn: client}
	drained, err := io.ReadAll(&burstReader{ctx: t.Context(), conn: conn, silence: minListenTime})
	if string(drained) != stale || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("drained %q, and then %v", drained, err)
	}
}
