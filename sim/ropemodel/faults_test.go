package ropemodel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func channelOf(values []int16, channel int) []int16 {
	var one []int16
	for i := channel; i < len(values); i += Channels {
		one = append(one, values[i])
	}
	return one
}

// distance returns the root mean square of got - gain × want.
func distance(got, want []int16, gain float64) float64 {
	var squares float64
	for i := range got {
		difference := float64(got[i]) - gain*float64(want[i])
		squares += difference * difference
	}
	return math.Sqrt(squares / float64(len(got)))
}

func withoutNoise(r Rope) Rope {
	r.Noise = 0
	return r
}

func TestChannelFaultsChangeOnlyTheirStretch(t *testing.T) {
	const gain = 0.1
	for _, spacing := range []float64{0.25, -0.25} {
		healthy := Random(4, Plan{LengthMM: 3000, SpacingMM: spacing, Breaks: 4, Losses: 1})
		for channel := range Channels {
			// The stretch from 1,000 to 2,000 mm has the same samples in both directions.
			const from, to = 4000, 8001
			before := samples(healthy, 12_000)
			signal := channelOf(samples(withoutNoise(healthy), 12_000), channel)[from:to]
			noisy := channelOf(before, channel)[from:to]
			tests := []struct {
				kind  FaultKind
				want  []int16
				gain  float64
				noise float64
			}{
				{Dead, signal, 0, ConverterNoise},
				{Stuck, slices.Repeat(noisy[:1], to-from), 1, 0},
				{Saturated, slices.Repeat([]int16{math.MaxInt16}, to-from), 1, 0},
				{Weak, noisy, gain, ConverterNoise},
				{Lifted, signal, gain, healthy.Noise},
			}
			for _, test := range tests {
				r := healthy
				r.Faults = []ChannelFault{{Channel: channel, Kind: test.kind, FromMM: 1000, ToMM: 2000, Gain: gain}}
				after := samples(r, 12_000)
				noise := distance(channelOf(after, channel)[from:to], test.want, test.gain)
				if math.Abs(noise-test.noise) > 0.06*test.noise {
					t.Errorf("spacing %v, %+v: the noise is %v, want %v", spacing, r.Faults[0], noise, test.noise)
				}
				for n := from; n < to; n++ {
					after[n*Channels+channel] = before[n*Channels+channel]
				}
				if !slices.Equal(after, before) {
					t.Errorf("spacing %v, %+v: values outside the fault changed", spacing, r.Faults[0])
				}
			}
		}
	}
}

func TestStandstillShowsOnePlaceAndThenGoesOn(t *testing.T) {
	moving := Random(5, Plan{LengthMM: 500, SpacingMM: 0.05, Breaks: 3})
	halted := moving
	halted.Standstills = []Standstill{{AtSample: 9001, Samples: 500}, {AtSample: 1001, Samples: 4000}}

	signal := samples(withoutNoise(halted), 14_500)
	rest := slices.Concat(signal[:1001*Channels], signal[5001*Channels:9001*Channels], signal[9501*Channels:])
	if !slices.Equal(rest, samples(withoutNoise(moving), 10_000)) {
		t.Error("without its standstills, the pass differs from one that never stood")
	}
	standing := channelOf(signal, FaultChannel)[1001:5001]
	if slices.Min(standing) != slices.Max(standing) {
		t.Error("the signal changes while the rope stands")
	}
	noise := distance(channelOf(samples(halted, 14_500), FaultChannel)[1001:5001], standing, 1)
	if math.Abs(noise/halted.Noise-1) > 0.06 {
		t.Errorf("the noise while the rope stands is %v, want %v", noise, halted.Noise)
	}
	for sample, step := range map[int64]int64{1000: 1000, 3000: 1001, 5001: 1001, 5002: 1002, 14_500: 10_000} {
		want := moving.Position(step)
		if got := halted.Position(sample); got != want {
			t.Errorf("sample %d is at %v mm, want %v", sample, got, want)
		}
	}
}

func TestSlipReversalAndOffsetMoveABreak(t *testing.T) {
	plain := Rope{SpacingMM: 1, Breaks: []Break{{PositionMM: 2020, LengthMM: 20, Height: 3000, Lobes: 1}}}
	slipping := plain
	slipping.Slip = 0.01
	tests := []struct {
		name string
		rope Rope
		want int
	}{
		{"slip", slipping, 2000},
		{"offset", plain.Offset(300), 1720},
		{"reversed", plain.Reversed(3000), 980},
		{"reversed and offset", plain.Reversed(3000).Offset(300), 680},
	}
	for _, test := range tests {
		values := channelOf(samples(test.rope, 3000), FaultChannel)
		peak := slices.Index(values, slices.Max(values))
		if mm := test.rope.Position(int64(peak)); peak != test.want || math.Abs(mm-2020) > 1e-6 {
			t.Errorf("%s: the break is at sample %d and %v mm, want %d and 2020 mm", test.name, peak, mm, test.want)
		}
	}
}

func TestCutsChangeNothingUnderFaults(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, spacing := range []float64{0.02, -0.05} {
		plan := Plan{LengthMM: 1500, SpacingMM: spacing, Breaks: 6, Losses: 2}
		r := Random(7, plan)
		r.Slip = -0.007
		r.Standstills = []Standstill{{AtSample: 0, Samples: 77}, {AtSample: 7001, Samples: 1234}}
		for kind := Dead; kind <= Lifted; kind++ {
			from := 250 * float64(kind)
			fault := ChannelFault{Channel: int(kind) % Channels, Kind: kind, FromMM: from, ToMM: from + 300, Gain: 0.3}
			r.Faults = append(r.Faults, fault)
		}
		if !slices.Equal(samples(r, plan.Samples()), samplesInPieces(r, plan.Samples(), rng)) {
			t.Errorf("at a spacing of %v, the pieces differ from the whole", spacing)
		}
	}
}
