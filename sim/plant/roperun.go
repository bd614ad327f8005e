package plant

import (
	"errors"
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
	// DeafTo is how many commands the sensor misses before it hears one.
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
	if sum := f.Drop + f.Damage + f.Repeat + f.Reorder + f.Garbage; slices.Min(chances) < 0 || !(sum <= 1) {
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

// ropeRun is one pass of the rope through the sensor.
type ropeRun struct {
	*RopeSensor
	rope   ropemodel.Rope
	faults RopeFaults
	rng    *rand.Rand
	began  time.Time
	next   int64
	end    int64 // the number of samples in this run

	values     []int16
	frame      []byte
	overtaken  []byte // a frame that is held back
	overtaking int    // how many more frames pass it
}

func newRopeRun(s *RopeSensor, run int) *ropeRun {
	faults := s.faultsOf(run)
	return &ropeRun{
		RopeSensor: s,
		rope:       s.Rope(run),
		faults:     faults,
		rng:        rand.New(rand.NewPCG(faults.Seed, uint64(run))),
		began:      time.Now(),
		end:        s.config.Samples + faults.ExtraSamples,
		values:     make([]int16, ropemodel.Channels*s.config.FrameSamples),
	}
}

// catchUp sends the frames that are due, and returns how long to wait for more.
func (r *ropeRun) catchUp() time.Duration {
	for range maxBurst {
		if r.next >= r.end || r.dead() {
			break
		}
		due := time.Duration(float64(r.next) / float64(r.config.Rate) * float64(time.Second))
		if wait := due - time.Since(r.began); wait > 0 {
			return max(wait, time.Millisecond)
		}
		if silence := r.takeHalts(); silence > 0 {
			// The schedule restarts from the present, so that a sensor that was
			// running late is still silent for the whole halt.
			r.release()
			r.began = time.Now().Add(silence - due)
			return silence
		}
		r.step()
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

// step sends the next frame.
func (r *ropeRun) step() {
	size := int64(r.config.FrameSamples)
	from, to := r.numbering()
	samples := r.cutShort(min(size, to-r.next))
	r.buildFrame(r.faults.FirstIndex+uint32(r.next-from), samples)

	chances := r.faults
	switch {
	case r.faults.DamageFrom > 0 && r.next >= r.faults.DamageFrom:
		r.release()
		chances = RopeFaults{Damage: 1}
	case r.next-from < 2*size || to-r.next <= 2*size:
		r.release()
		chances = RopeFaults{}
	}
	r.transmit(chances, samples)
	r.next += samples
	r.count(func(c *RopeCounts) {
		c.Samples += samples
		c.Frames++
	})
}

// numbering returns the samples around the next one that are sent with an unbroken index.
func (r *ropeRun) numbering() (from, to int64) {
	to = r.end
	if r.faults.DiesAt > 0 {
		to = min(to, r.faults.DiesAt)
	}
	if r.next >= r.faults.RestartAt {
		return r.faults.RestartAt, to
	}
	return 0, min(to, r.faults.RestartAt)
}

// cutShort shortens the next frame, so that a halt or the damage begins exactly at its sample.
func (r *ropeRun) cutShort(samples int64) int64 {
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
	if r.config.Encoder {
		frame = appendTravel(frame, r.rope.Position(r.next)-r.rope.StartMM)
	}
	r.frame = withCRC(appendValues(frame, values))
}

// transmit sends the frame, of so many samples, as the dice decide.
func (r *ropeRun) transmit(f RopeFaults, samples int64) {
	dice := r.rng.Float64()
	hits := func(chance float64) bool {
		dice -= chance
		return dice < 0
	}
	switch {
	case hits(f.Drop):
		r.count(func(c *RopeCounts) {
			c.Dropped = c.Dropped + 1
			c.LostSamples = c.LostSamples + samples
		})
		return
	case hits(f.Damage):
		r.frame[r.rng.IntN(len(r.frame))] ^= 1 << r.rng.IntN(8)
		r.count(func(c *RopeCounts) {
			c.Damaged = c.Damaged + 1
			c.LostSamples = c.LostSamples + samples
		})
	case hits(f.Repeat):
		r.send(r.frame, r.to)
		r.count(func(c *RopeCounts) { c.Repeated++ })
	case hits(f.Reorder):
		r.release()
		r.overtaken, r.overtaking = append(r.overtaken, r.frame...), 1+r.rng.IntN(4)
		r.count(func(c *RopeCounts) { c.Reordered++ })
		return
	case hits(f.Garbage):
		defer r.sendGarbage()
	}
	r.send(r.frame, r.to)
	r.overtaking--
	if r.overtaking == 0 {
		r.release()
	}
}

// sendGarbage sends random bytes whose CRC is surely wrong.
func (r *ropeRun) sendGarbage() {
	b := make([]byte, r.rng.IntN(200))
	for i := range b {
		b[i] = byte(r.rng.Uint32())
	}
	b = withCRC(b)
	b[len(b)-1]++
	r.send(b, r.to)
	r.count(func(c *RopeCounts) { c.Garbage++ })
}

// release sends the frame that is held back, if there is one.
func (r *ropeRun) release() {
	if len(r.overtaken) > 0 {
		r.send(r.overtaken, r.to)
	}
	r.overtaken = r.overtaken[:0]
	r.overtaking = 0
}
