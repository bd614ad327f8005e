package inspection

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

var (
	sweepRopes = flag.Int("ropes", 10, "the ropes in each case of TestAlignmentSweep")
	sweepSeed  = flag.Uint64("seed", 1, "the seed of the first of them")
)

// scan is one simulated pass, with a sample for each millimetre. Its signature is measured
// from the samples. Its flaws are the planted ones, with errors like the detector's.
type scan struct {
	rope        ropemodel.Rope
	samples     int64
	length      float64 // the rope's length, as configured on the input
	noSignature bool
}

func (s scan) profile() *profile {
	rng := rand.New(rand.NewPCG(s.rope.NoiseSeed, 1))
	p := wholePass()
	p.Length = s.length
	p.endAt(s.samples)
	var blind []span
	for _, halt := range s.rope.Standstills {
		blind = append(blind, span{from: float64(halt.AtSample), to: float64(halt.AtSample + halt.Samples)})
		p.addUnsearched("lf", findings.NoSignal, blind[len(blind)-1].from, blind[len(blind)-1].to)
	}
	for _, fault := range s.rope.Faults {
		blind = append(blind, spanBetween(float64(s.rope.SampleAt(fault.FromMM)), float64(s.rope.SampleAt(fault.ToMM))))
		p.addUnsearched("lf", findings.Dead, blind[len(blind)-1].from, blind[len(blind)-1].to)
	}
	for _, b := range s.rope.Breaks {
		at := float64(s.rope.SampleAt(b.PositionMM))
		if at <= 0 || at >= float64(s.samples) ||
			slices.ContainsFunc(blind, func(s span) bool { return at >= s.from && at <= s.to }) {
			continue
		}
		p.report(findings.Flaw{
			Place: findings.Place{
				Channel:  "lf",
				Position: at + 0.5*rng.NormFloat64(),
				Width:    0.8*b.LengthMM + rng.NormFloat64(),
			},
			Kind: findings.LocalFault, Grade: findings.Severe, Peak: math.Abs(b.Height) * (1 + 0.025*rng.NormFloat64()),
			Partial: at < b.LengthMM/2 || at > float64(s.samples)-b.LengthMM/2,
		}.Finding())
	}
	if s.noSignature {
		return newProfile(p.evaluate(), nil)
	}

	words := make([]int16, ropemodel.Channels*s.samples)
	s.rope.Fill(0, words)
	meter := findings.NewSignatureMeter("lf", 0, 1)
	var parts []findings.Signature
	for i := range s.samples {
		parts = append(parts, meter.Add(float64(words[ropemodel.Channels*i]))...)
	}
	parts = append(parts, meter.Flush(s.samples)...)
	for i, part := range parts {
		parts[i] = findings.ParseSignature(part.Finding().Fields)
	}
	return newProfile(p.evaluate(), parts)
}

// scanPair is two passes over one rope, as a test builds them up.
type scanPair struct {
	earlier, later scan
	rng            *rand.Rand
	// unrelated means that every alignment is wrong.
	unrelated bool
	// added are the true places of the breaks that only the later pass has.
	added []float64
}

// newScanPair gives each pass up to 1 % of slip, and the later one an
// offset and every other time the opposite direction.
func newScanPair(seed uint64, length float64, breaks int, maxOffset float64) *scanPair {
	rope := ropemodel.Random(seed, ropemodel.Plan{LengthMM: length, SpacingMM: 1, Breaks: breaks})
	// A sensor that samples each 0.25 mm has half the noise in a millimetre.
	rope.Noise /= 2
	p := &scanPair{rng: rand.New(rand.NewPCG(seed, 2))}
	p.earlier = scan{rope: rope, samples: int64(length), length: length}
	p.later = p.earlier
	p.later.rope.NoiseSeed++
	p.later.rope.Breaks = slices.Clone(rope.Breaks)
	p.earlier.rope.Slip = p.random(-0.01, 0.01)
	p.later.rope.Slip = p.random(-0.01, 0.01)
	if seed%2 == 0 {
		p.later.rope = p.later.rope.Reversed(length)
	}
	p.later.rope = p.later.rope.Offset(p.random(-maxOffset, maxOffset))
	return p
}

func (p *scanPair) random(low, high float64) float64 { return low + (high-low)*p.rng.Float64() }

// addBreak breaks a wire between the passes, clear of the older breaks.
func (p *scanPair) addBreak() *scanPair {
	for {
		at := p.later.rope.Position(int64(p.random(0.02, 0.98) * float64(p.later.samples)))
		rope := &p.later.rope
		if !slices.ContainsFunc(rope.Breaks, func(b ropemodel.Break) bool { return math.Abs(b.PositionMM-at) < 60 }) {
			rope.Breaks = append(rope.Breaks,
				ropemodel.Break{PositionMM: at, LengthMM: 20, Height: 6 * rope.Strand.Height, Lobes: 2})
			p.added = append(p.added, at)
			return p
		}
	}
}

func (p *scanPair) withoutSignature() *scanPair {
	p.earlier.noSignature = true
	p.later.noSignature = true
	return p
}

// withEvenBreaks gives the rope equal breaks, a fixed distance apart.
func (p *scanPair) withEvenBreaks(apart float64) *scanPair {
	var breaks []ropemodel.Break
	for at := apart / 2; at < p.earlier.length; at += apart {
		breaks = append(breaks,
			ropemodel.Break{PositionMM: at, LengthMM: 20, Height: 6 * p.earlier.rope.Strand.Height, Lobes: 2})
	}
	p.earlier.rope.Breaks = breaks
	p.later.rope.Breaks = slices.Clone(breaks)
	return p
}

// otherRope makes the later pass one over another rope of the same make.
func (p *scanPair) otherRope(seed uint64) *scanPair {
	other := ropemodel.Random(^seed,
		ropemodel.Plan{LengthMM: p.later.length, SpacingMM: 1, Breaks: len(p.later.rope.Breaks)})
	for i := range other.Breaks {
		other.Breaks[i].Height *= p.later.rope.Strand.Height / other.Strand.Height
	}
	p.later.rope.Seed = other.Seed
	p.later.rope.Breaks = other.Breaks
	p.unrelated = true
	return p
}

// worstError returns how far an alignment is from the truth, over the rope that both passes saw moving.
func (p *scanPair) worstError(a Alignment) float64 {
	worst := math.Inf(-1)
	for sample := int64(0); sample < p.later.samples; sample += 100 {
		place := p.later.rope.Position(sample)
		truth := p.earlier.rope.SampleAt(place)
		if truth > 0 && truth < p.earlier.samples && place != p.later.rope.Position(sample+1) {
			worst = max(worst, math.Abs(a.Apply(float64(sample))-float64(truth)))
		}
	}
	return math.Abs(worst)
}

// sweepResult counts what became of some pairs. Changes are counted where the pair was aligned.
type sweepResult struct {
	bySignal, byFlaws, wrong   int
	flaws, falseNew, missedNew int
	errors                     []float64
}

func (r *sweepResult) add(t *testing.T, seed uint64, p *scanPair) {
	fixed := p.earlier.profile()
	moving := p.later.profile()
	a := align(fixed, moving)
	switch a.Method {
	case NotAligned:
		return
	case BySignal:
		r.bySignal++
	default:
		r.byFlaws++
	}

	miss := p.worstError(a)
	r.errors = append(r.errors, miss)
	// The truth is known to a sample.
	if p.unrelated || miss > a.Uncertainty+1 {
		r.wrong++
		t.Errorf("seed %d is wrong by %.0f mm: %s", seed, miss, a.Text)
		return
	}

	for _, c := range Compare(fixed.run, moving.run, a, DefaultTolerance, DefaultGrowth).Changes {
		if c.After == nil {
			continue
		}
		r.flaws++
		place := p.later.rope.Position(int64(c.After.Recorded))
		added := slices.ContainsFunc(p.added, func(at float64) bool { return math.Abs(at-place) < 10 })
		switch {
		case added && c.Before != nil:
			r.missedNew++
			t.Errorf("seed %d: the new flaw at %.0f is %s", seed, place, c.Change)
		case !added && c.Change == New:
			r.falseNew++
			t.Errorf("seed %d: the old flaw at %.0f is new: %s", seed, place, a.Text)
		}
	}
}

func TestAlignmentSweep(t *testing.T) {
	tests := []struct {
		name string
		// aligned is the least share of the pairs that must be aligned.
		aligned float64
		pair    func(seed uint64) *scanPair
	}{
		{"6 breaks", 0.95, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 6, 300).addBreak() }},
		{"6 breaks, offset up to 8 m", 0.9, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 6, 8000).addBreak() }},
		{"3 breaks", 0.9, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 3, 300).addBreak() }},
		{"2 breaks", 0.5, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 2, 300).addBreak() }},
		{"1 break", 0.3, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 1, 300).addBreak() }},
		{"no old break", 0.2, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 0, 300).addBreak() }},
		{"100 m, no old break, offset up to 30 m", 0.6, func(seed uint64) *scanPair { return newScanPair(seed, 100_000, 0, 30_000).addBreak() }},
		{"100 breaks", 0.95, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 100, 3000).addBreak() }},
		{"no signature, 6 breaks", 0.95, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 6, 300).addBreak().withoutSignature() }},
		{"no signature, 3 breaks", 0.6, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 3, 300).addBreak().withoutSignature() }},
		{"no signature, 2 km, 200 breaks", 0.95, func(seed uint64) *scanPair { return newScanPair(seed, 2e6, 200, 50_000).addBreak().withoutSignature() }},
		{"evenly spaced breaks", 0.15, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 0, 5000).withEvenBreaks(2000).addBreak() }},
		{"no signature, evenly spaced breaks", 0, func(seed uint64) *scanPair {
			return newScanPair(seed, 20_000, 0, 5000).withEvenBreaks(1000).withoutSignature()
		}},
		{"no signature, 3 evenly spaced breaks", 0, func(seed uint64) *scanPair {
			return newScanPair(seed, 20_000, 0, 8000).withEvenBreaks(7000).addBreak().withoutSignature()
		}},
		{"evenly spaced breaks, 150 mm apart", 0, func(seed uint64) *scanPair { return newScanPair(seed, 10_000, 0, 1000).withEvenBreaks(150).addBreak() }},
		{"5 m, 4 breaks", 0.5, func(seed uint64) *scanPair { return newScanPair(seed, 5000, 4, 300).addBreak() }},
		{"a wave of even height, 1 break", 0, func(seed uint64) *scanPair {
			p := newScanPair(seed, 20_000, 1, 300).addBreak()
			for _, rope := range []*ropemodel.Rope{&p.earlier.rope, &p.later.rope} {
				rope.Strand.Variation = 0
				rope.Strand.PeriodMM *= 3
				rope.Noise /= 10
				rope.Drift = 0
			}
			return p
		}},
		{"noise that repeats with the pass, 2 breaks", 0, func(seed uint64) *scanPair {
			p := newScanPair(seed, 20_000, 2, 300)
			p.later.rope.NoiseSeed = p.earlier.rope.NoiseSeed
			p.earlier.rope.Strand.Variation = 0
			p.later.rope.Strand.Variation = 0
			return p
		}},
		{"part of the rope, from mid-pass", 0.3, func(seed uint64) *scanPair {
			p := newScanPair(seed, 40_000, 12, 300)
			p.later.rope = p.later.rope.Offset(p.random(0, 25_000))
			p.later.samples = int64(p.random(5000, 15_000))
			return p.addBreak()
		}},
		{"a dead stretch", 0.9, func(seed uint64) *scanPair {
			p := newScanPair(seed, 20_000, 6, 300).addBreak()
			from := p.random(1000, 12_000)
			p.later.rope.Faults = []ropemodel.ChannelFault{
				{Kind: ropemodel.Dead, FromMM: from, ToMM: from + p.random(500, 6000)},
			}
			return p
		}},
		{"a standstill", 0, func(seed uint64) *scanPair {
			p := newScanPair(seed, 20_000, 6, 300).addBreak()
			halt := ropemodel.Standstill{
				AtSample: int64(p.random(500, 19_500)),
				Samples:  int64(100 * math.Pow(300, p.rng.Float64())),
			}
			p.later.rope.Standstills = []ropemodel.Standstill{halt}
			p.later.samples += halt.Samples
			return p
		}},
		{"a standstill before the start", 0.9, func(seed uint64) *scanPair {
			p := newScanPair(seed, 20_000, 6, 300).addBreak()
			p.later.rope.Standstills = []ropemodel.Standstill{{Samples: 5000}}
			p.later.samples += 5000
			return p
		}},
		{"two ropes, no break", 0, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 0, 300).otherRope(seed) }},
		{"two ropes, 5 m, 2 breaks", 0, func(seed uint64) *scanPair { return newScanPair(seed, 5000, 2, 300).otherRope(seed) }},
		{"two ropes, 1 break", 0, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 1, 300).otherRope(seed) }},
		{"two ropes, 6 breaks", 0, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 6, 300).otherRope(seed) }},
		{"two ropes, 100 breaks", 0, func(seed uint64) *scanPair { return newScanPair(seed, 20_000, 100, 300).otherRope(seed) }},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var r sweepResult
			for i := range *sweepRopes {
				seed := *sweepSeed + uint64(i)
				r.add(t, seed, test.pair(seed))
			}
			text := fmt.Sprintf("of %d pairs, %d are aligned by the signal, %d by the flaws, and %d wrongly; of %d flaws, %d are falsely new and %d new ones are missed",
				*sweepRopes, r.bySignal, r.byFlaws, r.wrong, r.flaws, r.falseNew, r.missedNew)
			if n := len(r.errors); n > 0 {
				slices.Sort(r.errors)
				text += fmt.Sprintf("; the error is %.0f mm at the median and %.0f at worst", r.errors[n/2], r.errors[n-1])
			}
			t.Log(text)
			if float64(r.bySignal+r.byFlaws) < test.aligned*float64(*sweepRopes) {
				t.Errorf("under %v %% are aligned", 100*test.aligned)
			}
		})
	}
}

func BenchmarkAlign(b *testing.B) {
	for _, size := range []struct{ metres, breaks int }{{20, 6}, {2000, 0}, {2000, 100}, {2000, 10_000}} {
		b.Run(fmt.Sprintf("%dm-%dbreaks", size.metres, size.breaks), func(b *testing.B) {
			p := newScanPair(4, 1000*float64(size.metres), size.breaks, 300)
			fixed := p.earlier.profile()
			moving := p.later.profile()
			for b.Loop() {
				a := align(fixed, moving)
				if a.Method == NotAligned {
					b.Fatal(a.Text)
				}
				Compare(fixed.run, moving.run, a, DefaultTolerance, DefaultGrowth)
			}
		})
	}
}
