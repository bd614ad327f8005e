//go:build unix

package link

import (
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

func TestStaleAnswersAreDrainedOnABusyMachine(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	gateway, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer gateway.Close()

	const stale = "answers to another master"
	if _, err := io.WriteString(gateway, stale); err != nil {
		t.Fatal(err)
	}
	conn := &stalledConn{TCPConn: client.(*net.TCPConn)}
	for !hasUnreadBytes(conn) {
		time.Sleep(time.Millisecond)
	}
	drained, err := io.ReadAll(&burstReader{ctx: t.Context(), conn: conn, silence: minListenTime})
	if string(drained) != stale || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("drained %q, and then %v", drained, err)
	}
}
