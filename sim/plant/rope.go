package plant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

const (
	defaultRate         = 500_000
	defaultFrameSamples = 360

	maxFrameSamples = 16_000 // what a datagram holds
	// A simulator that has fallen behind sends the frames of at most burstTime at once, and then pauses for a
	// millisecond. A real sensor never falls behind, and a longer burst would overflow the receiver's socket.
	burstTime = 4 * time.Millisecond
	// minBurst and maxBurst bound that number of frames, unless they are [RopeConfig.Grouped].
	minBurst = 4
	maxBurst = 32
)

// RopeConfig says what a rope sensor sends, where and when.
type RopeConfig struct {
	// To is the loopback address and port that frames go to.
	To   string
	Rope ropemodel.Rope
	// Change, if set, returns the rope for each run, counted from 0. It is given
	// a copy of Rope, and must give the same answer each time.
	Change func(run int, r ropemodel.Rope) ropemodel.Rope
	// Samples is how many a run has, those of the rope's standstills included.
	Samples int64
	// Rate is in samples a second, by default 500,000, and FrameSamples is by default 360.
	Rate, FrameSamples int
	// OnCommand makes the sensor wait for start. Otherwise it makes Runs runs by
	// itself (0 means one, and a negative number no end), the first after Delay
	// and each other after Pause. It obeys start and stop in either case.
	OnCommand    bool
	Runs         int
	Delay, Pause time.Duration
	Faults       RopeFaults
	// ChangeFaults, if set, is given Faults and returns those of one run. They
	// must be valid, and their DeafTo is ignored.
	ChangeFaults func(run int, f RopeFaults) RopeFaults
	// Encoder puts the rope's true travel since the start of the run into each
	// frame, as a signed count of [EncoderMM] in bytes 9 to 12. The count falls on a
	// run backwards. The samples then start at byte 13.
	Encoder bool
	// Grouped hands the kernel many frames in one call, where it can divide them again. They still arrive as
	// datagrams of their own. It is for rates at which the simulator would otherwise take the receiver's CPU.
	Grouped bool
}

// burst returns the most frames that are sent at once.
func (c RopeConfig) burst() int {
	frames := max(minBurst, int(burstTime.Seconds()*float64(c.Rate))/c.FrameSamples)
	if c.Grouped {
		return frames
	}
	return min(frames, maxBurst)
}

// Validate reports what is wrong with c, without opening a port.
func (c RopeConfig) Validate() error {
	to, err := netip.ParseAddrPort(c.To)
	switch {
	case err != nil || !to.Addr().IsLoopback() || to.Port() == 0:
		return fmt.Errorf("a rope sensor sends to a loopback address and a port, not to %q", c.To)
	case c.Samples < 1 || c.Samples+c.Faults.ExtraSamples < 1:
		return errors.New("a rope needs at least one sample")
	case c.Rate < 0 || c.Delay < 0 || c.Pause < 0:
		return errors.New("a rope's rate and pauses cannot be negative")
	case c.FrameSamples < 0 || c.FrameSamples > maxFrameSamples:
		return fmt.Errorf("a frame holds from 1 to %d samples", maxFrameSamples)
	}
	return c.Faults.validate()
}

// RopeCounts is what a sensor has done, over all its runs.
type RopeCounts struct {
	Runs int64 // that have ended
	// Samples and Frames include those that were dropped or damaged, and no repeats.
	Samples, Frames int64
	// LostSamples is those in dropped and damaged frames.
	LostSamples int64
	// These count datagrams. SendErrors is those that the system refused.
	Dropped, Damaged, Repeated, Reordered, Garbage, SendErrors int64
	// Starts and Stops count the commands that were acknowledged.
	Starts, Stops int64
}

// RopeSensor sends a rope's samples in the default frame, or in one with an encoder's count.
type RopeSensor struct {
	config   RopeConfig
	conn     *net.UDPConn
	to       netip.AddrPort
	commands chan ropeCommand
	done     chan struct{}
	cancel   context.CancelFunc
	workers  sync.WaitGroup

	mu     sync.Mutex
	counts RopeCounts
}

type ropeCommand struct {
	function byte
	from     netip.AddrPort
}

// StartRope opens a free port for commands. The caller must call [RopeSensor.Close].
func StartRope(c RopeConfig) (*RopeSensor, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	c.Rate = cmp.Or(c.Rate, defaultRate)
	c.FrameSamples = cmp.Or(c.FrameSamples, defaultFrameSamples)
	c.Runs = cmp.Or(c.Runs, 1)

	to := netip.MustParseAddrPort(c.To)
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: to.Addr().AsSlice()})
	if err != nil {
		return nil, fmt.Errorf("starting the rope sensor: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &RopeSensor{
		config:   c,
		conn:     conn,
		to:       to,
		commands: make(chan ropeCommand),
		done:     make(chan struct{}),
		cancel:   cancel,
	}

	s.workers.Go(func() { s.receiveCommands(ctx) })
	s.workers.Go(func() { newRopeScheduler(s).serve(ctx) })
	return s, nil
}

// Close stops the sensor, and waits for its goroutines.
func (s *RopeSensor) Close() {
	s.cancel()
	s.conn.Close()
	s.workers.Wait()
}

// Address returns where the sensor takes commands.
func (s *RopeSensor) Address() string { return s.conn.LocalAddr().String() }

// Wait returns once [RopeConfig.Runs] runs have been sent or stopped, or the sensor has died.
func (s *RopeSensor) Wait(ctx context.Context) error {
	select {
	case <-s.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Counts returns what the sensor has done so far.
func (s *RopeSensor) Counts() RopeCounts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// Rope returns the rope of a run, counted from 0.
func (s *RopeSensor) Rope(run int) ropemodel.Rope {
	r := s.config.Rope
	r.Breaks = slices.Clone(r.Breaks)
	r.Losses = slices.Clone(r.Losses)
	r.Standstills = slices.Clone(r.Standstills)
	r.Faults = slices.Clone(r.Faults)
	if s.config.Change != nil {
		return s.config.Change(run, r)
	}
	return r
}

// faultsOf returns the faults of a run, counted from 0.
func (s *RopeSensor) faultsOf(run int) RopeFaults {
	f := s.config.Faults
	if s.config.ChangeFaults != nil {
		f = s.config.ChangeFaults(run, f)
	}
	// The run removes each halt as it passes it.
	f.Halts = slices.Clone(f.Halts)
	return f
}

// Fill writes the raw values of a run's samples from the one numbered first, two for each.
func (s *RopeSensor) Fill(run int, first int64, dst []int16) {
	r := s.Rope(run)
	r.Fill(first, dst)
}

// count changes the counts under the lock.
func (s *RopeSensor) count(update func(*RopeCounts)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update(&s.counts)
}

func (s *RopeSensor) send(b []byte, to netip.AddrPort) {
	if _, err := s.conn.WriteToUDPAddrPort(b, to); err != nil {
		s.count(func(c *RopeCounts) { c.SendErrors++ })
	}
}

// receiveCommands passes the valid commands on to the scheduler, until the socket closes.
func (s *RopeSensor) receiveCommands(ctx context.Context) {
	buffer := make([]byte, 1<<16)
	toMiss := s.config.Faults.DeafTo
	for {
		n, from, err := s.conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		frame := buffer[:n]
		if !slices.Equal(frame, commandFrame(startFunction)) && !slices.Equal(frame, commandFrame(stopFunction)) {
			continue
		}
		if toMiss > 0 {
			toMiss--
			continue
		}
		select {
		case s.commands <- ropeCommand{function: frame[1], from: from}:
		case <-ctx.Done():
		}
	}
}
