package rope

import (
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/udp"
)

const (
	// waitMemory is how long a datagram's wait counts towards a drop. The kernel tells of a drop with the first datagram
	// that it takes again, which is read straight after those that filled the buffer.
	waitMemory = time.Second
	// dropLogInterval is the least time between two lines about drops.
	dropLogInterval = 10 * time.Second
)

// dropWatch says how long the socket went unread before the kernel dropped frames. That tells a stall of this
// machine from a burst of the sensor or the network, which need different remedies.
type dropWatch struct {
	longestWait time.Duration
	longestAt   time.Time
	loggedAt    time.Time
}

// observe takes each datagram in turn, and returns a line for the log or "".
func (w *dropWatch) observe(d *udp.Datagram) string {
	if d.Waited >= w.longestWait || d.At.Sub(w.longestAt) > waitMemory {
		w.longestWait = d.Waited
		w.longestAt = d.At
	}
	if d.KernelDrops == 0 || d.At.Sub(w.loggedAt) < dropLogInterval {
		return ""
	}

	w.loggedAt = d.At
	return fmt.Sprintf("the kernel dropped %d frames, after the socket's buffer had gone unread for %v; "+
		"a larger socket_buffer rides out more", d.KernelDrops, w.longestWait.Round(100*time.Microsecond))
}
