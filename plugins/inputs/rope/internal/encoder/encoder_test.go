package encoder

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// fakeOutput is an output whose samples each hold the number of the sensor's sample.
type fakeOutput struct {
	slots    []int // -1 in a hole
	status   []uint32
	reasons  []string
	standing int64
}

func (o *fakeOutput) Append(status uint32, samples []byte) {
	for sample := range slices.Chunk(samples, 4) {
		o.slots = append(o.slots, int(binary.LittleEndian.Uint32(sample)))
		o.status = append(o.status, status)
	}
}

func (o *fakeOutput) Skip(samples int64, reason string) {
	o.slots = append(o.slots, slices.Repeat([]int{-1}, int(samples))...)
	o.status = append(o.status, make([]uint32, samples)...)
	o.reasons = append(o.reasons, reason)
}

func (o *fakeOutput) Count(_ string, n int64) { o.standing += n }

func (o *fakeOutput) holeMM(spacing float64) float64 {
	lost := 0
	for _, sample := range o.slots {
		if sample < 0 {
			lost++
		}
	}
	return float64(lost) * spacing
}

// leg is a stretch of samples over which the speed goes evenly from one value to another.
type leg struct {
	samples  int
	from, to float64
}

func steady(samples int, speed float64) leg { return leg{samples: samples, from: speed, to: speed} }

// pass is a rope's motion, and how an encoder shows it.
type pass struct {
	legs      []leg
	spacingMM float64 // 0.25 unless given
	countMM   float64 // 0.01
	bits      int     // 32
	frame     int     // 100 samples
	// distort changes the count of a frame.
	distort func(frame int, count int64) int64
	// Frames [lostFrom, lostTo) are lost, and with unnoticed the resampler is not told.
	lostFrom, lostTo int
	unnoticed        bool
	pauseBefore      int
}

// play returns the output, and each sample's true travel in mm.
func (p *pass) play() (*fakeOutput, []float64) {
	p.spacingMM = cmp.Or(p.spacingMM, 0.25)
	p.countMM = cmp.Or(p.countMM, 0.01)
	p.bits = cmp.Or(p.bits, 32)
	p.frame = cmp.Or(p.frame, 100)
	travel := travelOver(p.legs, math.Abs(p.spacingMM))

	out := &fakeOutput{}
	flat := func(uint16) float64 { return 0 }
	r := New(Rules{Bits: p.bits, CountMM: p.countMM, SpacingMM: p.spacingMM, SampleSize: 4, Value: flat}, out)
	for frame := range len(travel) / p.frame {
		first := frame * p.frame
		if frame >= p.lostFrom && frame < p.lostTo {
			if !p.unnoticed {
				r.Skip(int64(p.frame), "lost")
			}
			continue
		}
		if frame > 0 && frame == p.pauseBefore {
			r.Pause()
		}

		// The count starts just short of its wrap.
		count := nearest(math.Copysign(1, p.spacingMM)*travel[first]/p.countMM) - 500
		if p.distort != nil {
			count = p.distort(frame, count)
		}
		var samples []byte
		for i := range p.frame {
			samples = binary.LittleEndian.AppendUint32(samples, uint32(first+i))
		}
		r.Push(uint32(frame), uint32(count&(1<<p.bits-1)), samples)
	}
	r.Flush()
	return out, travel
}

// travelOver returns the true travel at each sample of some legs, in mm.
func travelOver(legs []leg, spacingMM float64) []float64 {
	var travel []float64
	var mm float64
	for _, l := range legs {
		for i := range l.samples {
			travel = append(travel, mm)
			mm += spacingMM * (l.from + (l.to-l.from)*float64(i)/float64(l.samples))
		}
	}
	return travel
}

func offsetFrom(frame int, offset int64) func(int, int64) int64 {
	return func(f int, count int64) int64 {
		if f >= frame {
			return count + offset
		}
		return count
	}
}

func spike(frame int, offset int64) func(int, int64) int64 {
	return func(f int, count int64) int64 {
		if f == frame {
			return count + offset
		}
		return count
	}
}

func TestSamplesLieWhereTheyWereTaken(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	jitter := func(_ int, count int64) int64 { return count + rng.Int64N(5) - 2 }
	whole := []leg{steady(4000, 1)}
	halting := []leg{steady(2030, 1), steady(3000, 0), steady(1970, 1)}
	// A place can be out by a count, by a sample, and by what a change of speed makes of a frame.
	tests := map[string]struct {
		pass
		errorMM, holeMM float64
		standing        int64
		reason          string
	}{
		"nominal":       {pass: pass{legs: whole}},
		"counting down": {pass: pass{legs: whole, countMM: -0.01}},
		"backwards":     {pass: pass{legs: whole, spacingMM: -0.25}},
		"narrow":        {pass: pass{legs: whole, bits: 16}},
		"fine spacing":  {pass: pass{legs: whole, spacingMM: 0.006}},
		"slip":          {pass: pass{legs: []leg{steady(4000, 1.01)}}, errorMM: 0.3},
		"slip at 2 mm":  {pass: pass{legs: []leg{steady(4000, 1.01)}, spacingMM: 2}, errorMM: 2},
		"slow":          {pass: pass{legs: []leg{steady(4000, 0.1)}}, errorMM: 0.3},
		"fast":          {pass: pass{legs: []leg{steady(4000, 3)}}, errorMM: 0.8},
		"ramps":         {pass: pass{legs: []leg{{4000, 0, 2}, {4000, 2, 0}}}, errorMM: 0.8},

		"standstill": {pass: pass{legs: halting}, standing: 3000},
		"jitter":     {pass: pass{legs: halting, distort: jitter}, errorMM: 0.3, standing: 3000},
		"rollback": {
			pass:    pass{legs: []leg{steady(2000, 1), {1000, 1, -1}, {1000, -1, 1}, steady(2000, 1)}},
			errorMM: 0.8, standing: 2000,
		},
		"sag at the start": {pass: pass{legs: []leg{steady(1000, -0.2), steady(4000, 1)}}, errorMM: 0.3, standing: 1200},

		"coarse":       {pass: pass{legs: whole, countMM: 5, frame: 2}, errorMM: 5},
		"coarse, slow": {pass: pass{legs: []leg{steady(8000, 0.3)}, countMM: 1, frame: 1}, errorMM: 1.25},
		"coarse, standstill": {
			pass:    pass{legs: halting, countMM: 5, frame: 2},
			errorMM: 5, holeMM: 5, standing: 3000, reason: reasonCoarse,
		},

		"lost frames":        {pass: pass{legs: whole, lostFrom: 10, lostTo: 13}, holeMM: 75, reason: "lost"},
		"lost while slow":    {pass: pass{legs: []leg{steady(4000, 0.2)}, lostFrom: 10, lostTo: 13}, errorMM: 0.3, holeMM: 15, reason: "lost"},
		"lost over a wrap":   {pass: pass{legs: []leg{steady(9000, 1)}, bits: 16, lostFrom: 10, lostTo: 70}, holeMM: 1500, reason: "lost"},
		"lost in a halt":     {pass: pass{legs: halting, lostFrom: 30, lostTo: 40}, standing: 2000},
		"lost with no index": {pass: pass{legs: whole, lostFrom: 10, lostTo: 11, unnoticed: true}, holeMM: 25, reason: reasonJump},
		"silent halt":        {pass: pass{legs: whole, pauseBefore: 20}},
		"moved in silence": {
			pass:   pass{legs: whole, lostFrom: 10, lostTo: 11, unnoticed: true, pauseBefore: 11},
			holeMM: 25, reason: reasonJump,
		},
		"too fast": {
			pass:    pass{legs: []leg{steady(1000, 3.8), steady(1000, 5), steady(1000, 3.8)}},
			errorMM: 1, holeMM: 1250, reason: reasonSparse,
		},

		"spike ahead": {pass: pass{legs: whole, distort: spike(10, 1e6)}},
		"spike back":  {pass: pass{legs: whole, distort: spike(10, -1e6)}},
		"reset":       {pass: pass{legs: whole, distort: offsetFrom(10, -25_000)}, holeMM: 25, reason: reasonJumpBack},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			out, travel := tt.play()
			spacing := math.Abs(tt.spacingMM)
			for slot, sample := range out.slots {
				if sample < 0 {
					continue
				}
				if math.Abs(travel[sample]-float64(slot)*spacing) > tt.errorMM+1e-6 {
					t.Fatalf("the sample at %v mm was taken at %v mm", float64(slot)*spacing, travel[sample])
				}
				if int(out.status[slot]) != sample/tt.frame {
					t.Fatalf("sample %d has the status of frame %d", sample, out.status[slot])
				}
			}
			length := float64(len(out.slots)) * spacing
			if want := slices.Max(travel); math.Abs(length-want) > 2*tt.errorMM+spacing+1e-6 {
				t.Errorf("the run is %v mm long, want %v", length, want)
			}
			if got := out.holeMM(spacing); math.Abs(got-tt.holeMM) > tt.errorMM {
				t.Errorf("%v mm are holes, want %v", got, tt.holeMM)
			}
			if tt.reason != "" && !slices.Equal(out.reasons, []string{tt.reason}) {
				t.Errorf("the holes are %q, want one %q", out.reasons, tt.reason)
			}
			if math.Abs(float64(out.standing-tt.standing)) > 0.1*float64(tt.standing)+50 {
				t.Errorf("%d samples stood, want about %d", out.standing, tt.standing)
			}
		})
	}
}

func TestAJumpAheadIsAHoleOfItsLength(t *testing.T) {
	p := pass{legs: []leg{steady(4000, 1)}, distort: offsetFrom(10, 5000)}
	out, _ := p.play()
	if out.holeMM(0.25) != 50 || out.slots[999] != 999 || out.slots[1200] != 1000 {
		t.Errorf("%v mm are holes, between samples %d and %d", out.holeMM(0.25), out.slots[999], out.slots[1200])
	}
}

// Whatever the counts are, no sample may stand in for more rope than is safe.
func TestWildCountsNeverInventRope(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		size := int64(1) << rng.IntN(14)
		p := pass{
			legs:        []leg{{2000, 0, 3}, {2000, 3, -1}, steady(500, 0), {1500, 0, 1}},
			frame:       1 + rng.IntN(200),
			pauseBefore: rng.IntN(30),
		}
		p.lostFrom = rng.IntN(30)
		p.lostTo = p.lostFrom + rng.IntN(3)
		p.distort = func(_ int, count int64) int64 {
			if rng.IntN(5) == 0 {
				return count + rng.Int64N(2*size) - size
			}
			return count
		}
		out, _ := p.play()
		last := -1
		repeats := 0
		for slot, sample := range out.slots {
			if sample != last {
				repeats = 0
			}
			if sample < 0 {
				continue
			}
			repeats++
			if sample < last || repeats > 7 {
				t.Fatalf("seed %d: slot %d has sample %d, %d times over, after %d", seed, slot, sample, repeats, last)
			}
			last = sample
		}
	}
}
