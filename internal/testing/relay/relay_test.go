//go:build linux

package relay

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func startEcho(t *testing.T) *Relay {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn) // It ends when the relay hangs up.
			}()
		}
	}()

	r, err := Start("127.0.0.1:0", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func dial(t *testing.T, r *Relay) net.Conn {
	conn, err := net.Dial("tcp4", r.Address())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// echo sends a byte, and waits for it to come back.
func echo(conn net.Conn, limit time.Duration) error {
	if err := conn.SetDeadline(time.Now().Add(limit)); err != nil {
		return err
	}
	if _, err := conn.Write([]byte{1}); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

func TestARelayCutsOffOnlyTheProgramsOfOneFolder(t *testing.T) {
	here, err := os.Readlink("/proc/self/cwd")
	if err != nil {
		t.Fatal(err)
	}
	r := startEcho(t)
	conn := dial(t, r)

	r.Cut(t.TempDir(), Silent)
	if err := echo(conn, time.Minute); err != nil {
		t.Errorf("with another folder cut off: %v", err)
	}
	r.Cut(here, Silent)
	if err := echo(conn, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a silent cut gives %v, and not a timeout", err)
	}
	r.Cut(here, Refused)
	if err := echo(dial(t, r), time.Minute); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a refusal gives %v, and not a closed connection", err)
	}
	r.Heal(here)
	if err := echo(dial(t, r), time.Minute); err != nil {
		t.Errorf("after the cut has healed: %v", err)
	}
}
