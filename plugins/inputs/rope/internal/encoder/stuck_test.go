package encoder

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// trial is a pass of a simulated rope, with a sample every 0.25 mm at the nominal speed.
type trial struct {
	frame int
	legs  []leg
	// shown returns the travel that the encoder shows at a sample, both in mm.
	shown func(sample int, travel []float64) float64
}

// play returns the length of the run and of its holes, and the furthest that the rope went.
func (tr trial) play(seed uint64) (lengthMM, holeMM, trueMM float64) {
	const spacing, fine = 0.25, 0.05
	rope := ropemodel.Random(seed, ropemodel.Plan{LengthMM: 4000, SpacingMM: fine, Breaks: 2})
	noise := rope.Noise
	rope.Noise = 0
	travel := travelOver(tr.legs, spacing)

	out := &fakeOutput{}
	value := func(word uint16) float64 { return float64(int16(word)) }
	r := New(Rules{Bits: 32, CountMM: 0.01, SpacingMM: spacing, SampleSize: 4, Value: value}, out)
	rng := rand.New(rand.NewPCG(seed, 1))
	values := make([]int16, ropemodel.Channels)
	for first := 0; first+tr.frame <= len(travel); first += tr.frame {
		var samples []byte
		for _, mm := range travel[first:][:tr.frame] {
			trueMM = max(trueMM, mm)
			rope.Fill(nearest(mm/fine), values)
			for _, v := range values {
				samples = binary.LittleEndian.AppendUint16(samples, uint16(v+int16(noise*rng.NormFloat64())))
			}
		}
		shown := travel[first]
		if tr.shown != nil {
			shown = tr.shown(first, travel)
		}
		jitter := rng.Int64N(5) - 2
		r.Push(0, uint32(nearest(shown/0.01)+jitter), samples)
	}
	r.Flush()
	return float64(len(out.slots)) * spacing, out.holeMM(spacing), trueMM
}

// sticks is an encoder that misses the travel over some samples.
func sticks(from, samples int) func(int, []float64) float64 {
	return func(sample int, travel []float64) float64 {
		return travel[sample] - (travel[min(max(sample, from), from+samples)] - travel[from])
	}
}

func catchesUp(from, samples int) func(int, []float64) float64 {
	return func(sample int, travel []float64) float64 {
		if sample >= from && sample < from+samples {
			return travel[from]
		}
		return travel[sample]
	}
}

func jumps(at int, mm float64) func(int, []float64) float64 {
	return func(sample int, travel []float64) float64 {
		if sample >= at {
			return travel[sample] + mm
		}
		return travel[sample]
	}
}

var frameSizes = []int{1, 8, 50, 360}

func TestTravelThatTheEncoderMissesIsAHole(t *testing.T) {
	whole := []leg{steady(7200, 1)}
	gentleHalt := []leg{steady(1800, 1), {1800, 1, 0}, steady(1800, 0), {360, 0, 1}, steady(2880, 1)}
	rollback := []leg{steady(3600, 1), steady(1800, -1), steady(3600, 1)}
	tests := map[string]struct {
		trial
		maxFrame int // a longer frame still shows all of the rope
	}{
		"stuck":                    {trial: trial{legs: whole, shown: sticks(3600, 1080)}},
		"stuck in mid-frame":       {trial: trial{legs: whole, shown: sticks(3630, 660)}},
		"stuck for 90 mm":          {trial: trial{legs: whole, shown: sticks(3600, 360)}},
		"stuck for 25 mm":          {trial: trial{legs: whole, shown: sticks(3610, 100)}, maxFrame: 50},
		"stuck for 6 mm":           {trial: trial{legs: whole, shown: sticks(3600, 24)}, maxFrame: 8},
		"stuck on slow rope":       {trial: trial{legs: []leg{steady(14_400, 0.15)}, shown: sticks(7200, 5400)}},
		"stuck as the rope starts": {trial: trial{legs: gentleHalt, shown: sticks(5400, 1440)}},
		"stuck in a rollback":      {trial: trial{legs: rollback, shown: sticks(4320, 720)}},
		"stuck, then a rollback":   {trial: trial{legs: rollback, shown: sticks(2520, 1080)}},
		"catches up":               {trial: trial{legs: whole, shown: catchesUp(3600, 1080)}},
		"jumps back 150 mm":        {trial: trial{legs: whole, shown: jumps(3600, -150)}},
		"jumps back 85 mm":         {trial: trial{legs: whole, shown: jumps(3600, -85)}},
		"jumps back 20 mm":         {trial: trial{legs: whole, shown: jumps(3600, -20)}, maxFrame: 50},
		"jumps on stored rope":     {trial: trial{legs: rollback, shown: jumps(5760, 150)}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			for _, frame := range frameSizes {
				tt.frame = frame
				if tt.maxFrame > 0 && tt.frame > tt.maxFrame {
					continue
				}
				for seed := range uint64(2) {
					if length, hole, _ := tt.play(seed); hole == 0 {
						t.Errorf("frames of %d, seed %d: a run of %v mm has no hole", tt.frame, seed, length)
					}
				}
			}
		})
	}
}

func TestRopeAfterAStuckEncoderKeepsItsPlace(t *testing.T) {
	for _, shown := range []func(int, []float64) float64{
		sticks(3600, 1080),
		sticks(3600, 360),
		catchesUp(3600, 1080),
		jumps(3600, -150),
	} {
		for _, frame := range []int{8, 360} {
			length, hole, want := trial{frame: frame, legs: []leg{steady(7200, 1)}, shown: shown}.play(1)
			if math.Abs(length-want) > 3 {
				t.Errorf("frames of %d: the run has %v mm with a hole of %v, want %v", frame, length, hole, want)
			}
		}
	}
}

func TestWhatARopeReallyDoesLeavesNoHole(t *testing.T) {
	var surging []leg
	for range 6 {
		surging = append(surging, leg{samples: 1440, from: 0.2, to: 0.02}, leg{samples: 1440, from: 0.02, to: 0.2})
	}

	tests := map[string][]leg{
		"stands":          {steady(3600, 1), steady(1080, 0), steady(3600, 1)},
		"stands at first": {steady(3600, 0), {1800, 0, 1}, steady(1800, 1)},
		"halts gently":    {steady(1800, 1), {1800, 1, 0}, steady(1800, 0), {1800, 0, 1}, steady(1800, 1)},
		"barely stops":    {steady(1800, 1), {1800, 1, 0}, {1800, 0, 1}, steady(1800, 1)},
		"creeps":          {steady(1800, 1), steady(7200, 0.1), steady(1800, 1)},
		"surges":          surging,
		"rolls back":      {steady(3600, 1), steady(1080, -1), steady(3600, 1)},
		"halts and sags":  {steady(3600, 1), steady(1080, 0), steady(720, -0.1), steady(1080, 0), steady(3600, 1)},
	}
	for name, legs := range tests {
		t.Run(name, func(t *testing.T) {
			for _, frame := range frameSizes {
				for seed := range uint64(2) {
					length, hole, want := trial{frame: frame, legs: legs}.play(seed)
					// The last frame's travel is a guess.
					if hole > 0 || math.Abs(length-want) > 5 {
						t.Errorf("frames of %d, seed %d: the run has %v mm with holes of %v, want %v",
							frame, seed, length, hole, want)
					}
				}
			}
		})
	}
}

func TestANarrowCountThatWrapsDuringALossIsNoRollback(t *testing.T) {
	// The rope starts while frames are lost, and goes 500 mm of the count's 655.
	p := pass{legs: []leg{steady(2000, 1), steady(1000, 0), steady(4000, 1)}, bits: 16, lostFrom: 25, lostTo: 50}
	out, _ := p.play()
	length := float64(len(out.slots)) * 0.25
	hole := out.holeMM(0.25)
	if length != 1500 || hole != 500 {
		t.Errorf("the run has %v mm, with a hole of %v", length, hole)
	}
}
