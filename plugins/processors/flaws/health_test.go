package flaws

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/ropemodel"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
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
		all = append(all, stretch{found.Channel, reason, found.Position - found.Width/2, found.Position + found.Width/2})
	}
	slices.SortFunc(all, func(a, b stretch) int { return int(a.from - b.from) })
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
		return a.channel == b.channel && a.reason == b.reason && math.Abs(a.from-b.from) <= within && math.Abs(a.to-b.to) <= within
	})
	if !same {
		t.Errorf("got the stretches %v, want %v", r.stretches(), want)
	}
}

func TestFaultFreeRopeIsWhollySearched(t *testing.T) {
	for _, m := range makers[:4] {
		t.Run(m.name, func(t *testing.T) {
			config := areaConfig
			if m.name == "no wave" {
				config = lockedCoilConfig
			}
			var runs, doubted int
			eachRope(6, func(r ropemodel.Rope) {
				r.Losses = ropemodel.Random(r.Seed, ropemodel.Plan{LengthMM: testRopeMM, Losses: 2}).Losses
				var got result
				for range 2 {
					s := m.make(r)
					got = inspect(t, config, s, s.blocks(), got.baselines...)
					runs++
					if len(got.stretches()) > 0 {
						doubted++
						t.Logf("seed %d at %v mm: %v", r.Seed, r.SpacingMM, got.stretches())
					}
					r.NoiseSeed++
				}
			})
			t.Logf("%d of %d runs have a stretch that is unsearched or rough", doubted, runs)
			if doubted*100 > runs {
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
}

var failures = []failure{
	{"dead", ropemodel.FaultChannel, ropemodel.Dead, 60, 4},
	{"stuck", ropemodel.FaultChannel, ropemodel.Stuck, 15, 0},
	{"saturated", ropemodel.FaultChannel, ropemodel.Saturated, 5, 0},
	{"weak", ropemodel.FaultChannel, ropemodel.Weak, 100, 4},
	{"lifted", ropemodel.FaultChannel, ropemodel.Lifted, 200, 4},
	{"area dead", ropemodel.AreaChannel, ropemodel.Dead, 400, 0},
	{"area stuck", ropemodel.AreaChannel, ropemodel.Stuck, 15, 0},
	{"area saturated", ropemodel.AreaChannel, ropemodel.Saturated, 15, 0},
	{"area weak", ropemodel.AreaChannel, ropemodel.Weak, 400, 0},
}

// plant returns a fault that reaches the rope's start, its end or neither.
func (f failure) plant(r ropemodel.Rope, rng *rand.Rand) ropemodel.ChannelFault {
	shortest := max(f.shortestMM, f.periods*r.Strand.PeriodMM)
	length := shortest * math.Pow(0.6*testRopeMM/shortest, rng.Float64())
	room := testRopeMM - length
	from := []float64{0, room, room * rng.Float64(), room * rng.Float64()}[rng.IntN(4)]
	return ropemodel.ChannelFault{Channel: f.channel, Kind: f.kind, FromMM: from, ToMM: from + length, Gain: 0.35 * rng.Float64()}
}

func TestNoFlawIsMissedInSilence(t *testing.T) {
	for i, f := range failures {
		t.Run(f.name, func(t *testing.T) {
			channel := []string{"lf", "lma"}[f.channel]
			var bare, extra []float64
			var falseFlaws, falseSevere int
			reasons := map[string]int{}
			eachRope(20, func(r ropemodel.Rope) {
				r.Losses = ropemodel.Random(r.Seed, ropemodel.Plan{LengthMM: testRopeMM, Losses: 3}).Losses
				s := record(r, testRopeMM)
				healthy := inspect(t, areaConfig, s, s.blocks())
				fault := f.plant(r, rand.New(rand.NewPCG(r.Seed, uint64(i))))
				r.Faults = []ropemodel.ChannelFault{fault}
				s = record(r, testRopeMM)
				// Every other rope is on its first run.
				got := inspect(t, areaConfig, s, s.blocks(), healthy.baselines[:2*(r.Seed%2)]...)
				about := fmt.Sprintf("seed %d at %v mm, %.0f to %.0f, gain %.2f: %v", r.Seed, r.SpacingMM, fault.FromMM, fault.ToMM, fault.Gain, got.stretches())

				for _, want := range healthy.flaws {
					flaw := findings.ParseFlaw(want)
					if !got.hasFlawOver(flaw) && !got.covers(flaw.Channel, flaw.Position, min(flaw.Width/2, 20)) {
						t.Errorf("%s: the flaw on %s at %.0f is missed", about, flaw.Channel, flaw.Position)
					}
				}
				for _, found := range got.flaws {
					if flaw := findings.ParseFlaw(found); !healthy.hasFlawOver(flaw) {
						falseFlaws++
						if flaw.Grade == findings.Severe {
							falseSevere++
							t.Logf("%s: a false severe flaw at %.0f", about, flaw.Position)
						}
					}
				}
				var covered, reported float64
				for _, s := range got.stretches() {
					reasons[s.reason]++
					reported += s.to - s.from
					if s.channel == channel && s.reason != "rough" {
						covered += max(0, min(s.to, fault.ToMM)-max(s.from, fault.FromMM))
					}
				}
				left := fault.ToMM - fault.FromMM - covered
				if left > 100 || reported-covered > 700 || len(got.rough) > 0 {
					t.Log(about)
				}
				bare = append(bare, left)
				extra = append(extra, reported-covered)
			})
			t.Logf("%d runs, %v, %d false flaws, %d severe\nmm not reported: %s\nmm too much: %s",
				len(bare), reasons, falseFlaws, falseSevere, spread(bare), spread(extra))
		})
	}
}

// hasFlawOver reports whether a flaw of the same kind overlaps one.
func (r result) hasFlawOver(want findings.Flaw) bool {
	return slices.ContainsFunc(r.flaws, func(f fields) bool {
		flaw := findings.ParseFlaw(f)
		return flaw.Kind == want.Kind && math.Abs(flaw.Position-want.Position) <= max(10, flaw.Width/2, want.Width/2)
	})
}

func TestStandingRopeHasNoSignal(t *testing.T) {
	var early, late []float64
	eachRope(12, func(r ropemodel.Rope) {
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
		if early[len(early)-1] > 30 || late[len(late)-1] > 10 {
			t.Log(about)
		}
		for _, k := range r.Breaks {
			mm := math.Abs(k.PositionMM - r.StartMM)
			if mm > at {
				mm += length
			}
			if got.at(mm) == nil && !got.covers("lf", mm, k.LengthMM/2) {
				t.Errorf("%s: the break at %.0f is missed", about, mm)
			}
		}
	})
	t.Logf("mm too much at an end: %s\nmm too little: %s", spread(early), spread(late))
}
