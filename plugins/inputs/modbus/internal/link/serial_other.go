//go:build !linux

package link

import (
	"os"
	"time"

	"go.bug.st/serial"
)

// openPort opens a serial port for this process alone, as the library always does.
func openPort(name string, line Line) (connection, error) {
	opened, err := serial.Open(name, line.mode())
	if err != nil {
		return nil, err
	}
	return &port{Port: opened}, nil
}

// port gives a deadline to reads. A write has none: the line has no flow control to hold it up.
type port struct {
	serial.Port
	deadline time.Time
}

func (p *port) SetDeadline(t time.Time) error {
	p.deadline = t
	return nil
}

func (p *port) Read(b []byte) (int, error) {
	timeout := serial.NoTimeout
	if !p.deadline.IsZero() {
		// Windows counts whole milliseconds, and its drivers need a timeout above 0.
		timeout = max(time.Until(p.deadline), 0) + time.Millisecond
	}
	if err := p.SetReadTimeout(timeout); err != nil {
		return 0, err
	}
	n, err := p.Port.Read(b)
	if n == 0 && err == nil {
		return 0, os.ErrDeadlineExceeded
	}
	return n, err
}
