package plant

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// RopeFaults say what goes wrong with a rope sensor's frames.
type RopeFaults struct {
	Seed uint64
	// These are the chances, for each frame, that it is dropped, has a bit flipped,
	// is sent twice, is overtaken by up to four others, or is followed by garbage.
	// A frame has at most one of them. The two frames at each end of a run and on each
	// side of a restart or a death have none, since no receiver could account for their loss.
	Drop, Damage, Repeat, Reorder, Garbage float64
	// Status is the status byte of the frames that start in samples [StatusFrom, StatusTo).
	Status               byte
	StatusFrom, StatusTo int64
	// FirstIndex is the index of a run's first sample.
	FirstIndex uint32
	// RestartAt, if not 0, is the sample at which the index returns to FirstIndex while the rope goes on.
	RestartAt int64
	// DeafTo is how many commands the sensor ignores before it obeys one.
	DeafTo int
	// Halts are the times when the rope stands and the sensor is silent. For a
	// halt during which it keeps sending, see [ropemodel.Standstill].
	Halts []Halt
	// DamageFrom, if not 0, is the sample from which every frame of the run has a bit flipped.
	DamageFrom int64
	// DiesAt, if not 0, is the first sample that is never sent. From then on the
	// sensor makes no run and answers no command.
	DiesAt int64
	// ExtraSamples is added to [RopeConfig.Samples], for a run that slip, an offset
	// or a standstill makes longer or shorter than the others.
	ExtraSamples int64
}

// Halt is a silence before the sample AtSample. The index goes on afterwards.
type Halt struct {
	AtSample int64
	Duration time.Duration
}

func (f RopeFaults) validate() error {
	chances := []float64{f.Drop, f.Damage, f.Repeat, f.Reorder, f.Garbage}
	sum := f.Drop + f.Damage + f.Repeat + f.Reorder + f.Garbage
	if slices.Min(chances) < 0 || sum > 1 || math.IsNaN(sum) {
		return errors.New("the chances of a rope's faults cannot be negative, or add up to more than 1")
	}
	if min(f.StatusFrom, f.StatusTo, f.RestartAt, f.DamageFrom, f.DiesAt, int64(f.DeafTo)) < 0 {
		return errors.New("the places and counts of a rope's faults cannot be negative")
	}
	for _, halt := range f.Halts {
		if halt.AtSample < 0 || halt.Duration < 0 {
			return errors.New("the place and the duration of a halt cannot be negative")
		}
	}
	return nil
}

const (
	// maxOvertaking is the most frames that pass one that is reordered.
	maxOvertaking   = 4
	maxGarbageBytes = 200
)

// ropeRun is one pass of the rope through the sensor.
type ropeRun struct {
	sensor *RopeSensor
	rope   ropemodel.Rope
	faults RopeFaults
	rng    *rand.Rand
	began  time.Time
	next   int64 // the next sample to send
	end    int64 // the number of samples in this run

	group      frameGroup
	values     []int16
	frame      []byte
	heldFrame  []byte // a frame that is held back
	overtaking int    // how many more frames pass it
}

func newRopeRun(s *RopeSensor, run int) *ropeRun {
	faults := s.faultsOf(run)
	return &ropeRun{
		sensor: s,
		group:  frameGroup{sensor: s},
		rope:   s.Rope(run),
		faults: faults,
		rng:    rand.New(rand.NewPCG(faults.Seed, uint64(run))),
		began:  time.Now(),
		end:    s.config.Samples + faults.ExtraSamples,
		values: make([]int16, ropemodel.Channels*s.config.FrameSamples),
	}
}

// catchUp sends the frames that are due, and returns how long to wait for more.
func (r *ropeRun) catchUp() time.Duration {
	defer r.group.flush()
	for range r.sensor.config.burst() {
		if r.next >= r.end || r.dead() {
			break
		}
		due := time.Duration(float64(r.next) / float64(r.sensor.config.Rate) * float64(time.Second))
		if wait := due - time.Since(r.began); wait > 0 {
			return max(wait, time.Millisecond)
		}
		silence := r.takeHalts()
		if silence > 0 {
			// The schedule restarts from the present, so that a sensor that was
			// running late is still silent for the whole halt.
			r.sendHeldFrame()
			r.began = time.Now().Add(silence - due)
			return silence
		}
		r.sendNextFrame()
	}
	return time.Millisecond
}

// takeHalts removes the halts before the next sample, and returns their duration.
func (r *ropeRun) takeHalts() time.Duration {
	var silence time.Duration
	r.faults.Halts = slices.DeleteFunc(r.faults.Halts, func(halt Halt) bool {
		if halt.AtSample != r.next {
			return false
		}
		silence += halt.Duration
		return true
	})
	return silence
}

func (r *ropeRun) dead() bool {
	return r.faults.DiesAt > 0 && r.next >= r.faults.DiesAt
}

// sendNextFrame sends the next frame.
func (r *ropeRun) sendNextFrame() {
	size := int64(r.sensor.config.FrameSamples)
	from, to := r.indexRange()
	samples := r.limitFrame(min(size, to-r.next))
	r.buildFrame(r.faults.FirstIndex+uint32(r.next-from), samples)

	chances := r.faults
	switch {
	case r.faults.DamageFrom > 0 && r.next >= r.faults.DamageFrom:
		r.sendHeldFrame()
		chances = RopeFaults{Damage: 1}
	case r.next-from < 2*size || to-r.next <= 2*size:
		// No receiver could account for the loss of the two frames at each end.
		r.sendHeldFrame()
		chances = RopeFaults{}
	}

	r.transmit(chances, samples)
	r.next += samples
	r.sensor.count(func(c *RopeCounts) {
		c.Samples += samples
		c.Frames++
	})
}

// indexRange returns the samples around the next one that are sent with an unbroken index.
func (r *ropeRun) indexRange() (from, to int64) {
	to = r.end
	if r.faults.DiesAt > 0 {
		to = min(to, r.faults.DiesAt)
	}
	if r.next >= r.faults.RestartAt {
		return r.faults.RestartAt, to
	}
	return 0, min(to, r.faults.RestartAt)
}

// limitFrame shortens the next frame, so that a halt or the damage begins exactly at its sample.
func (r *ropeRun) limitFrame(samples int64) int64 {
	if r.faults.DamageFrom > r.next {
		samples = min(samples, r.faults.DamageFrom-r.next)
	}
	for _, halt := range r.faults.Halts {
		if halt.AtSample > r.next {
			samples = min(samples, halt.AtSample-r.next)
		}
	}
	return samples
}

// buildFrame puts the next samples into r.frame.
func (r *ropeRun) buildFrame(index uint32, samples int64) {
	var status byte
	if r.faults.StatusFrom <= r.next && r.next < r.faults.StatusTo {
		status = r.faults.Status
	}
	values := r.values[:ropemodel.Channels*samples]
	r.rope.Fill(r.next, values)

	frame := appendHeader(r.frame[:0], status, index, samples)
	if r.sensor.config.Encoder {
		frame = appendTravel(frame, r.rope.Position(r.next)-r.rope.StartMM)
	}
	r.frame = withCRC(appendValues(frame, values))
}

// frameFault is what happens to one frame.
type frameFault int

const (
	frameDropped frameFault = iota
	frameDamaged
	frameRepeated
	frameReordered
	frameBeforeGarbage
	frameIntact
)

// drawFrameFault turns a random number in [0, 1) into a fault, by the chances in f.
func drawFrameFault(f RopeFaults, random float64) frameFault {
	chances := [...]float64{
		frameDropped:       f.Drop,
		frameDamaged:       f.Damage,
		frameRepeated:      f.Repeat,
		frameReordered:     f.Reorder,
		frameBeforeGarbage: f.Garbage,
	}
	for fault, chance := range chances {
		random -= chance
		if random < 0 {
			return frameFault(fault)
		}
	}
	return frameIntact
}

// transmit draws a random fault, and sends the current frame with it. samples is the frame's number of samples.
func (r *ropeRun) transmit(f RopeFaults, samples int64) {
	fault := drawFrameFault(f, r.rng.Float64())
	switch fault {
	case frameDropped:
		r.sensor.count(func(c *RopeCounts) {
			c.Dropped++
			c.LostSamples += samples
		})
		return
	case frameDamaged:
		r.frame[r.rng.IntN(len(r.frame))] ^= 1 << r.rng.IntN(8)
		r.sensor.count(func(c *RopeCounts) {
			c.Damaged++
			c.LostSamples += samples
		})
	case frameRepeated:
		r.send(r.frame)
		r.sensor.count(func(c *RopeCounts) { c.Repeated++ })
	case frameReordered:
		r.sendHeldFrame()
		r.heldFrame = append(r.heldFrame, r.frame...)
		r.overtaking = 1 + r.rng.IntN(maxOvertaking)
		r.sensor.count(func(c *RopeCounts) { c.Reordered++ })
		return
	}

	r.send(r.frame)
	r.overtaking--
	if r.overtaking == 0 {
		r.sendHeldFrame()
	}
	if fault == frameBeforeGarbage {
		r.sendGarbage()
	}
}

func (r *ropeRun) send(datagram []byte) {
	if r.sensor.config.Grouped {
		r.group.add(datagram)
		return
	}
	r.sensor.send(datagram, r.sensor.to)
}

// sendGarbage sends random bytes whose CRC is surely wrong.
func (r *ropeRun) sendGarbage() {
	b := make([]byte, r.rng.IntN(maxGarbageBytes))
	for i := range b {
		b[i] = byte(r.rng.Uint32())
	}
	b = withCRC(b)
	b[len(b)-1]++
	r.send(b)
	r.sensor.count(func(c *RopeCounts) { c.Garbage++ })
}

// sendHeldFrame sends the frame that is held back, if there is one.
func (r *ropeRun) sendHeldFrame() {
	if len(r.heldFrame) > 0 {
		r.send(r.heldFrame)
	}
	r.heldFrame = r.heldFrame[:0]
	r.overtaking = 0
}
