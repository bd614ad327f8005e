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

// leadTime is how long before a run begins a damaged datagram can still have been one of its first frames.
const leadTime = 500 * time.Millisecond

// lossCounter counts the datagrams that were damaged or dropped.
type lossCounter struct {
	sink sdk.Sink
	// sinceLastFrame is how many datagrams were lost after the last frame. How many samples they held is
	// unknown until the next frame's index arrives.
	sinceLastFrame int64
	// Damaged datagrams outside a run are counted after a delay, so that they are attributed to the next run
	// if that begins with a hole.
	uncounted        int64
	firstUncountedAt time.Time
}

// addDamaged notes a datagram that is not a valid frame. It is counted in the sink at the next flush.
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
