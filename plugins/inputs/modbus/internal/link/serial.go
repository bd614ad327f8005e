package link

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"go.bug.st/serial"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Line is a link's framing and serial settings. All fields but RTU are zero unless the link is a serial port.
type Line struct {
	RTU      bool
	Baud     int
	Parity   string // none, even or odd
	StopBits int
}

// DataBits is the only size of character that RTU has.
const DataBits = 8

func (l Line) String() string {
	switch {
	case l.Baud > 0:
		return fmt.Sprintf("baud = %d, parity = %q, stop_bits = %d", l.Baud, l.Parity, l.StopBits)
	case l.RTU:
		return `framing = "rtu"`
	}
	return `framing = "tcp"`
}

// characters returns how long n bytes take on a serial line, and 0 on a network.
func (l Line) characters(n int) time.Duration {
	if l.Baud == 0 {
		return 0
	}
	bits := 1 + DataBits + l.StopBits
	if l.Parity != "none" {
		bits++
	}
	return time.Duration(n*bits) * time.Second / time.Duration(l.Baud)
}

// silence is the pause between frames: 3.5 characters, and no less than the
// 1.75 ms that the specification sets for fast lines.
func (l Line) silence() time.Duration { return max(l.characters(7)/2, minListenTime) }

// ReadTime is the least time for which a read of this many bytes holds a serial line.
func (l Line) ReadTime(bytes int) time.Duration {
	// These are in characters.
	const (
		request      = 8
		aroundAnswer = 5
		twoSilences  = 7
	)
	return l.characters(request + aroundAnswer + bytes + twoSilences)
}

func (l Line) mode() *serial.Mode {
	mode := &serial.Mode{BaudRate: l.Baud, DataBits: DataBits}
	switch l.Parity {
	case "even":
		mode.Parity = serial.EvenParity
	case "odd":
		mode.Parity = serial.OddParity
	}
	if l.StopBits == 2 {
		mode.StopBits = serial.TwoStopBits
	}
	return mode
}

// portError turns the failure to open a port into an error that can be stored as a reason.
func portError(address string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if portErr, ok := errors.AsType[*serial.PortError](err); ok && portErr.Code() == serial.PortBusy {
		err = errPortLocked
	}
	if errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("%w; add the agent's user to the port's group, often dialout", err)
	}
	return unreachableError{sdk.Errorf(sdk.BadNoCommunication, "opening %s: %w", address, err)}
}
