package flaws

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// lockedCoilConfig is areaConfig for a rope with no strand wave.
var lockedCoilConfig = `{"strand_wave":false,` + areaConfig[1:]

// stretch is a reported stretch, with its ends in rising order.
type stretch struct {
	channel, reason string
	from, to        float64
}

func (s stretch) String() string {
	return fmt.Sprintf("%s %s %.0f to %.0f", s.channel, s.reason, s.from, s.to)
}

// stretches returns the unsearched and the rough stretches, by rising position.
func (r result) stretches() []stretch {
	var all []stretch
	for _, f := range slices.Concat(r.unsearched, r.rough) {
		found := findings.ParseUnsearched(f)
		reason := string(found.Reason)
		if f["reason"].IsZero() {
			reason = "rough"
		}
		all = append(all,
			stretch{
				channel: found.Channel,
				reason:  reason,
				from:    found.Position - found.Width/2,
				to:      found.Position + found.Width/2,
			})
	}
	slices.SortFunc(all, func(a, b stretch) int {
		return cmp.Or(cmp.Compare(math.Round(a.from), math.Round(b.from)), cmp.Compare(a.channel, b.channel))
	})
	return all
}

// covers reports whether a stretch on a channel comes within a distance of a position.
func (r result) covers(channel string, mm, within float64) bool {
	return slices.ContainsFunc(r.stretches(), func(s stretch) bool {
		return s.channel == channel && mm >= s.from-within && mm <= s.to+within
	})
}

func (r result) expectStretches(t *testing.T, within float64, want ...stretch) {
	t.Helper()
	same := slices.EqualFunc(r.stretches(), want, func(a, b stretch) bool {
		return a.channel == b.channel && a.reason == b.reason && math.Abs(a.from-b.from) <= within &&
			math.Abs(a.to-b.to) <= within
	})
	if !same {
		t.Errorf("got the stretches %v, want %v", r.stretches(), want)
	}
}

// recordModulated records a rope as a real sensor might. Its wave beats with the lay of
// six strands and swells over some metres, and its noise has passed a low-pass filter.
func recordModulated(r ropemodel.Rope) signal {
	rng := rand.New(rand.NewPCG(r.Seed, 9))
	beat := 0.4 * rng.Float64()
	swell := 0.2 * rng.Float64()
	swellMM := 500 + 3000*rng.Float64()
	memory := 0.8 * rng.Float64()
	noiseRNG := rand.New(rand.NewPCG(r.NoiseSeed, 9))
	phase := 100 * noiseRNG.Float64()

	bare := r
	bare.Strand.Height = 0
	bare.Noise = 0
	s := record(bare, testRopeMM)
	var wave float64
	var noise [ropemodel.Channels]float64
	hold := int64(max(1, 0.05/math.Abs(r.SpacingMM)))
	for n := range s.count() {
		if n%hold == 0 {
			mm := r.Position(n)
			angle := 2 * math.Pi * mm / r.Strand.PeriodMM
			height := r.Strand.Height * (1 + beat*math.Sin(angle/6)) * (1 + swell*math.Sin(phase+2*math.Pi*mm/swellMM))
			wave = height * math.Sin(angle) / (1 + beat) / (1 + swell)
		}
		for c := range noise {
			noise[c] = memory*noise[c] + math.Sqrt(1-memory*memory)*r.Noise*noiseRNG.NormFloat64()
		}
		s.add(n, ropemodel.FaultChannel, wave+noise[0])
		s.add(n, ropemodel.AreaChannel, noise[1])
	}
	return s
}

func TestFaultFreeRopeIsWhollySearched(t *testing.T) {
	for _, m := range append(recorders[:4:4], recorder{name: "modulated", record: recordModulated}) {
		t.Run(m.name, func(t *testing.T) {
			config := areaConfig
			if m.name == "no wave" {
				config = lockedCoilConfig
			}
			var runs, incomplete int
			forEachRope(0, func(r ropemodel.Rope) {
				rng := rand.New(rand.NewPCG(r.Seed, 8))
				damaged := ropemodel.Random(r.Seed,
					ropemodel.Plan{LengthMM: testRopeMM, Breaks: rng.IntN(25), Losses: rng.IntN(4)})
				r.Breaks = damaged.Breaks
				r.Losses = damaged.Losses
				var got result
				for range 2 {
					s := m.record(r)
					got = inspect(t, config, s, s.blocks(), got.baselines...)
					runs++
					if len(got.stretches()) > 0 {
						incomplete++
						t.Logf("seed %d at %v mm: %v", r.Seed, r.SpacingMM, got.stretches())
					}
					r.NoiseSeed++
					r.Slip = 0.02*rng.Float64() - 0.01
				}
			})
			t.Logf("%d of %d runs have a stretch that is unsearched or rough", incomplete, runs)
			if incomplete*100 > runs {
				t.Error("more than 1 % is too many")
			}
		})
	}
}

// failure is a way to spoil a stretch of a pass.
type failure struct {
	name    string
	channel int
	kind    ropemodel.FaultKind
	// The stretch is at least this long, and has this many strand periods.
	shortestMM, periods float64
	// A flaw that lies this far beyond the reported end of the stretch can be missed.
	edgeMM float64
}

var failures = []failure{
	{"dead", ropemodel.FaultChannel, ropemodel.Dead, 60, 4, 0},
	{"stuck", ropemodel.FaultChannel, ropemodel.Stuck, 15, 0, 0},
	{"saturated", ropemodel.FaultChannel, ropemodel.Saturated, 15, 0, 0},
	{"weak", ropemodel.FaultChannel, ropemodel.Weak, 100, 4, 0},
	{"lifted", ropemodel.FaultChannel, ropemodel.Lifted, 400, 4, 100},
	{"area dead", ropemodel.AreaChannel, ropemodel.Dead, 400, 0, 0},
	{"area stuck", ropemodel.AreaChannel, ropemodel.Stuck, 15, 0, 0},
	{"area saturated", ropemodel.AreaChannel, ropemodel.Saturated, 15, 0, 0},
	{"area weak", ropemodel.AreaChannel, ropemodel.Weak, 400, 0, 0},
}

// plant returns a fault that reaches the rope's start, its end or neither.
func (f failure) plant(r ropemodel.Rope, rng *rand.Rand) ropemodel.ChannelFault {
	shortest := max(f.shortestMM, f.periods*r.Strand.PeriodMM)
	length := shortest * math.Pow(0.6*testRopeMM/shortest, rng.Float64())
	room := testRopeMM - length
	from := []float64{0, room, room * rng.Float64(), room * rng.Float64()}[rng.IntN(4)]
	return ropemodel.ChannelFault{
		Channel: f.channel,
		Kind:    f.kind,
		FromMM:  from,
		ToMM:    from + length,
		Gain:    0.35 * rng.Float64(),
	}
}

func TestNoFlawIsMissedInSilence(t *testing.T) {
	for i, f := range failures {
		t.Run(f.name, func(t *testing.T) {
			channel := []string{"lf", "lma"}[f.channel]
			var unreported, extra []float64
			var falseFlaws, falseRough int
			forEachRope(20, func(r ropemodel.Rope) {
				r.Losses = ropemodel.Random(r.Seed, ropemodel.Plan{LengthMM: testRopeMM, Losses: 3}).Losses
				s := record(r, testRopeMM)
				healthy := inspect(t, areaConfig, s, s.blocks())
				fault := f.plant(r, rand.New(rand.NewPCG(r.Seed, uint64(i))))
				r.Faults = []ropemodel.ChannelFault{fault}
				s = record(r, testRopeMM)
				// Every other rope is on its first run.
				got := inspect(t, areaConfig, s, s.blocks(), healthy.baselines[:2*(r.Seed%2)]...)
				about := fmt.Sprintf("seed %d at %v mm, %.0f to %.0f, gain %.2f: %v",
					r.Seed, r.SpacingMM, fault.FromMM, fault.ToMM, fault.Gain, got.stretches())

				for _, want := range healthy.flaws {
					flaw := findings.ParseFlaw(want)
					if !got.hasFlawOver(flaw) && !got.covers(flaw.Channel, flaw.Position, flaw.Width/2+f.edgeMM) {
						t.Errorf("%s: the flaw on %s at %.0f is missed", about, flaw.Channel, flaw.Position)
					}
				}
				for _, found := range got.flaws {
					if flaw := findings.ParseFlaw(found); !healthy.hasFlawOver(flaw) {
						t.Logf("%s: a false %s flaw at %.0f, %.0f wide", about, flaw.Grade, flaw.Position, flaw.Width)
						falseFlaws++
						break
					}
				}
				if len(got.rough) > len(healthy.rough) {
					t.Logf("%s: the fault makes rope rough", about)
					falseRough++
				}
				var covered, reported float64
				for _, s := range got.stretches() {
					reported += s.to - s.from
					if s.channel == channel {
						covered += max(0, min(s.to, fault.ToMM)-max(s.from, fault.FromMM))
					}
				}
				if covered == 0 {
					t.Errorf("%s: the fault is not noticed", about)
				}
				unreported = append(unreported, fault.ToMM-fault.FromMM-covered)
				extra = append(extra, reported-covered)
			})
			t.Logf("%d runs, %d with a false flaw\nmm not reported: %s\nmm too much: %s",
				len(extra), falseFlaws, describeSpread(unreported), describeSpread(extra))
			if falseFlaws*20 > len(extra) || falseRough*100 > len(extra) {
				t.Errorf("of %d runs, %d have a false flaw and %d are falsely rough", len(extra), falseFlaws, falseRough)
			}
		})
	}
}

func TestFaultsAreNamedAndPlaced(t *testing.T) {
	const lf = ropemodel.FaultChannel
	const lma = ropemodel.AreaChannel
	for _, c := range []struct {
		channel int
		kind    ropemodel.FaultKind
		gain    float64
		want    stretch
	}{
		{lf, ropemodel.Dead, 0, stretch{channel: "lf", reason: "dead", from: 0, to: 6000}},
		{lf, ropemodel.Dead, 0, stretch{channel: "lf", reason: "dead", from: 3000, to: 6000}},
		{lf, ropemodel.Dead, 0, stretch{channel: "lf", reason: "dead", from: 0, to: 5200}},
		{lf, ropemodel.Stuck, 0, stretch{channel: "lf", reason: "stuck", from: 2200, to: 2230}},
		{lf, ropemodel.Saturated, 0, stretch{channel: "lf", reason: "saturated", from: 2200, to: 3700}},
		{lf, ropemodel.Weak, 0.4, stretch{channel: "lf", reason: "weak", from: 0, to: 3300}},
		{lf, ropemodel.Weak, 0.4, stretch{channel: "lf", reason: "weak", from: 2200, to: 3700}},
		{lf, ropemodel.Weak, 0.3, stretch{channel: "lf", reason: "weak", from: 1200, to: 6000}},
		{lf, ropemodel.Lifted, 0, stretch{channel: "lf", reason: "no_signal", from: 2200, to: 3700}},
		{lma, ropemodel.Stuck, 0, stretch{channel: "lma", reason: "stuck", from: 0, to: 6000}},
		{lma, ropemodel.Dead, 0, stretch{channel: "lma", reason: "dead", from: 3000, to: 6000}},
		{lma, ropemodel.Saturated, 0, stretch{channel: "lma", reason: "saturated", from: 2200, to: 3700}},
		{lma, ropemodel.Weak, 0.4, stretch{channel: "lma", reason: "weak", from: 0, to: 3300}},
	} {
		t.Run(c.want.String(), func(t *testing.T) {
			r := testRope()
			r.Faults = []ropemodel.ChannelFault{
				{Channel: c.channel, Kind: c.kind, FromMM: c.want.from, ToMM: c.want.to, Gain: c.gain},
			}
			s := record(r, 6000)
			got := inspect(t, areaConfig, s, s.blocks())
			got.expectStretches(t, 20, c.want)
			got.expectFlaws(t)
			expectNear(t, got.summary, "coverage", 1-(c.want.to-c.want.from)/6000, 0.005)
		})
	}
}

func TestAChannelThatFlickersMakesNoFlaw(t *testing.T) {
	r := testRope()
	for _, ends := range [][2]float64{{1000, 2000}, {2050, 3000}, {3020, 5940}} {
		r.Faults = append(r.Faults, ropemodel.ChannelFault{Kind: ropemodel.Dead, FromMM: ends[0], ToMM: ends[1]})
	}
	s := record(r, 6000)
	got := inspect(t, areaConfig, s, s.blocks())
	got.expectFlaws(t)
	got.expectStretches(t, 10, stretch{channel: "lf", reason: "dead", from: 1000, to: 6000})
}

func TestBreaksDoNotHideALiftedStretch(t *testing.T) {
	r := ropemodel.Random(300156, ropemodel.Plan{LengthMM: testRopeMM, SpacingMM: 1, Breaks: 20})
	r.Faults = []ropemodel.ChannelFault{{Kind: ropemodel.Lifted, FromMM: 5527, ToMM: 6000, Gain: 0.34}}
	s := record(r, testRopeMM)
	if got := inspect(t, `{}`, s, s.blocks()); !got.covers("lf", 5750, 0) {
		t.Errorf("got the stretches %v", got.stretches())
	}
}

func TestHumOnADeadChannelIsNoWave(t *testing.T) {
	s := record(ropemodel.Rope{
		SpacingMM: 0.1,
		Noise:     ropemodel.ConverterNoise,
		Strand:    ropemodel.Strand{PeriodMM: 20, Height: 3},
	}, 3000)
	inspect(t, `{}`, s, s.blocks()).expectStretches(t, 1, stretch{channel: "lf", reason: "dead", from: 0, to: 3000})
}

func TestRopeWithNoWaveNeedsItsSetting(t *testing.T) {
	r := testRope(1000, 2500)
	r.Strand.Height = 0
	s := record(r, 4000)
	got := inspect(t, areaConfig, s, s.blocks())
	got.expectFlaws(t, 1000, 2500)
	got.expectStretches(t, 1, stretch{channel: "lf", reason: "no_signal", from: 0, to: 4000})
	expectNear(t, got.summary, "motion_checked", 1, 0)

	got = inspect(t, lockedCoilConfig, s, s.blocks())
	got.expectFlaws(t, 1000, 2500)
	got.expectStretches(t, 0)
	expectNear(t, got.summary, "motion_checked", 0, 0)

	r.Faults = []ropemodel.ChannelFault{{Kind: ropemodel.Dead, FromMM: 0, ToMM: 4000}}
	s = record(r, 4000)
	inspect(t, lockedCoilConfig, s, s.blocks()).expectStretches(t, 1,
		stretch{channel: "lf", reason: "dead", from: 0, to: 4000})
}

// hasFlawOver reports whether a flaw of the same kind overlaps one.
func (r result) hasFlawOver(want findings.Flaw) bool {
	return slices.ContainsFunc(r.flaws, func(f fields) bool {
		flaw := findings.ParseFlaw(f)
		return flaw.Kind == want.Kind && math.Abs(flaw.Position-want.Position) <= max(10, flaw.Width/2, want.Width/2)
	})
}

func TestRopeThatMovesOnAfterALongStandstillIsSearched(t *testing.T) {
	for _, standing := range []int64{12_500, 15_000, 17_500, 20_000} {
		r := testRope(2100, 4000)
		r.Noise = 5
		r.Standstills = []ropemodel.Standstill{{AtSample: 20_000, Samples: standing}}
		mm := float64(standing) * r.SpacingMM
		s := record(r, 5000+mm)
		got := inspect(t, areaConfig, s, s.blocks())
		got.expectStretches(t, 10, stretch{channel: "lf", reason: "no_signal", from: 2000, to: 2000 + mm})
		got.expectFlaws(t, 2100+mm, 4000+mm)
	}
}

func TestStandingRopeHasNoSignal(t *testing.T) {
	var early, late []float64
	forEachRope(12, func(r ropemodel.Rope) {
		rng := rand.New(rand.NewPCG(r.Seed, 7))
		step := math.Abs(r.SpacingMM)
		shortest := max(150, 4*r.Strand.PeriodMM)
		length := shortest * math.Pow(5000/shortest, rng.Float64())
		at := []float64{0, testRopeMM, 500 + 5000*rng.Float64()}[rng.IntN(3)]
		r.Standstills = []ropemodel.Standstill{{AtSample: int64(at / step), Samples: int64(length / step)}}
		s := record(r, testRopeMM+length)
		s.run.Axis.Start = 0
		s.run.Axis.Step = step
		got := inspect(t, areaConfig, s, s.blocks())
		all := got.stretches()
		about := fmt.Sprintf("seed %d at %v mm, standing from %.0f to %.0f: %v", r.Seed, r.SpacingMM, at, at+length, all)
		if len(all) != 1 || !strings.HasPrefix(all[0].String(), "lf no_signal") {
			t.Error(about)
			return
		}
		early = append(early, max(at-all[0].from, all[0].to-at-length))
		late = append(late, max(all[0].from-at, at+length-all[0].to))
		if early[len(early)-1] > 100 || late[len(late)-1] > 30 {
			t.Errorf("%s: an end is far off", about)
		}
		for _, brk := range r.Breaks {
			mm := math.Abs(brk.PositionMM - r.StartMM)
			if mm > at {
				mm += length
			}
			if got.flawAt(mm) == nil && !got.covers("lf", mm, brk.LengthMM/2) {
				t.Errorf("%s: the break at %.0f is missed", about, mm)
			}
		}
	})
	t.Logf("mm too much at an end: %s\nmm too little: %s", describeSpread(early), describeSpread(late))
}
