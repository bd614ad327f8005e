package rope

import (
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/encoder"
	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The counters, besides those of the packages sequence and encoder.
const (
	counterKernelDrops = "kernel_drops"
	counterBufferDrops = "buffer_drops"
	counterIgnored     = "ignored"
	counterForeign     = "foreign"
	counterRestarts    = "restarts"
)

// declareCounters makes every counter known to the agent, so that it shows while it is 0.
func declareCounters(sink sdk.Sink, hasEncoder bool) {
	names := []string{
		sequence.Bad, counterKernelDrops, counterBufferDrops, sequence.Repeated,
		sequence.Late, counterIgnored, counterForeign, counterRestarts,
	}
	if hasEncoder {
		names = append(names, encoder.Standing)
	}
	for _, name := range names {
		sink.Count(name, 0)
	}
}

// leadTime is how long before a run a damaged datagram can have been one of its first frames.
const leadTime = 500 * time.Millisecond

// lossCounter counts the datagrams that were damaged or dropped.
type lossCounter struct {
	sink sdk.Sink
	// sinceLastFrame is how many were lost after the last frame. No index has shown yet how much they held.
	sinceLastFrame int64
	// Damaged ones outside a run are counted late, so that a run that begins with a hole can have them among its own.
	uncounted        int64
	firstUncountedAt time.Time
}

// addDamaged notes a datagram that is no frame. The sink hears of it at the next flush.
func (c *lossCounter) addDamaged(at time.Time) {
	if c.uncounted == 0 {
		c.firstUncountedAt = at
	}
	c.sinceLastFrame++
	c.uncounted++
}

// addDropped counts datagrams that this machine dropped.
func (c *lossCounter) addDropped(counter string, n int64) {
	c.sink.Count(counter, n)
	c.sinceLastFrame += n
}

func (c *lossCounter) flush() {
	if c.uncounted > 0 {
		c.sink.Count(sequence.Bad, c.uncounted)
		c.uncounted = 0
	}
}
