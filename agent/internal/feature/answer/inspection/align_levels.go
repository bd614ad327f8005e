package inspection

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// A level of a signature takes in the signal up to this many steps away.
	levelReach = 2
	// A signature is not used if it has fewer than minLevels known levels or more than maxLevels in all, or if its
	// relative variation is below minVariation.
	minLevels    = 30
	maxLevels    = 1 << 20
	minVariation = 0.004
	// A level this many deviations from the median is a single event, which proves no more than a lone flaw does.
	outlierDeviations = 4
	// The autocorrelation of the levels is measured up to this many steps.
	maxLag = 100
	// A long run needs no more pairs than this for each lag.
	maxPairsPerLag = 2000
	// The first and the ninth decile of a normal distribution are this many deviations apart.
	decileRangeDeviations = 2.56
)

// levels is a run's signature: the strength of the signal along its undamaged rope, by rising position.
type levels struct {
	start, step float64
	// values are logarithms less their median, so a sensor's gain does not matter. NaN is unknown.
	values []float64
	// correlationLength is the length of rope that holds one independent value.
	correlationLength float64
}

// newLevels joins the parts that have the same channel and step as the first. It leaves out the flaws, which count as
// separate evidence, and the rope that had no live signal. It returns nil if the signature is unusable.
func newLevels(p *profile, parts []findings.Signature) *levels {
	if len(parts) == 0 {
		return nil
	}
	first := parts[0]
	l := &levels{step: math.Abs(first.Step)}
	count := p.extent.length() / l.step
	if !(count >= minLevels && count <= maxLevels) {
		return nil
	}

	l.start = p.extent.from + math.Mod(first.Start-p.extent.from, l.step)
	l.values = slices.Repeat([]float64{math.NaN()}, int(count)+1)
	run := p.run
	reach := levelReach * l.step
	for _, part := range parts {
		if part.Channel != first.Channel || part.Step != first.Step {
			continue
		}
		// After a long hole, a part's levels can lie between those of the first.
		source := levels{start: part.Start, step: part.Step, values: part.Levels}
		from, to := l.indexes(spanBetween(part.Start-part.Step/2, part.Start+part.Step*float64(len(part.Levels))))
		for i := from; i < to; i++ {
			travel := run.axis.travelTo(l.position(i))
			if p.visibility.live(part.Channel, span{from: travel - reach + 1, to: travel + reach - 1}) {
				l.values[i] = math.Log(source.at(l.position(i)))
			}
		}
	}

	for _, f := range run.Flaws {
		if f.Channel != first.Channel {
			continue
		}
		from, to := l.indexes(span{from: f.Position - f.Width/2 - reach, to: f.Position + f.Width/2 + reach})
		for i := from; i < to; i++ {
			l.values[i] = math.NaN()
		}
	}
	return l
}

// known returns the values that are known, in rising order.
func (l *levels) known() []float64 {
	known := slices.DeleteFunc(slices.Clone(l.values), math.IsNaN)
	slices.Sort(known)
	return known
}

// median returns the usual level, or 0 if too few are known. The levels must not be centred yet.
func (l *levels) median() float64 {
	known := l.known()
	if len(known) < minLevels {
		return 0
	}
	return math.Exp(known[len(known)/2])
}

// centre subtracts the median and drops the outliers. It reports whether enough variation is left to align by.
func (l *levels) centre() bool {
	known := l.known()
	if len(known) < minLevels {
		return false
	}
	median := known[len(known)/2]
	deviation := (known[len(known)*9/10] - known[len(known)/10]) / decileRangeDeviations
	for i := range l.values {
		l.values[i] -= median
		if math.Abs(l.values[i]) > outlierDeviations*deviation {
			l.values[i] = math.NaN()
		}
	}
	return deviation >= minVariation
}

// measureCorrelationLength uses Bartlett's formula for the variance of a chance correlation.
func (l *levels) measureCorrelationLength() {
	stride := 1 + len(l.values)/maxPairsPerLag
	steps := 1.0
	for lag := 1; lag <= min(maxLag, len(l.values)/4); lag++ {
		var c correlation
		for i := lag; i < len(l.values); i += stride {
			c.add(l.values[i-lag], l.values[i])
		}
		r := c.coefficient()
		steps += 2 * r * r
	}
	l.correlationLength = steps * l.step
}

func (l *levels) position(index int) float64 { return l.start + float64(index)*l.step }

// indexes returns the range of the values that lie in a span.
func (l *levels) indexes(s span) (from, to int) {
	clamp := func(index float64) int {
		if !(index > 0) {
			return 0
		}
		return int(min(index, float64(len(l.values))))
	}
	return clamp(math.Ceil((s.from - l.start) / l.step)), clamp(math.Floor((s.to-l.start)/l.step) + 1)
}

// at interpolates the value at a position.
func (l *levels) at(position float64) float64 {
	index := (position - l.start) / l.step
	// Rounding must not let an unknown neighbour hide a value.
	const slack = 1e-4
	if !(index > -slack && index < float64(len(l.values)-1)+slack) {
		return math.NaN()
	}
	i := int(index + slack)
	share := index - float64(i)
	if share < slack {
		return l.values[i]
	}
	return l.values[i] + share*(l.values[i+1]-l.values[i])
}

// resampled returns the mean of the known values around each step, from the start.
func (l *levels) resampled(step float64) []float64 {
	values := make([]float64, int(float64(len(l.values))*l.step/step))
	for i := range values {
		centre := l.start + float64(i)*step
		from, to := l.indexes(span{from: centre - step/2, to: centre + step/2})
		var sum, known float64
		for _, v := range l.values[from:to] {
			if !math.IsNaN(v) {
				sum += v
				known++
			}
		}
		values[i] = sum / known
	}
	return values
}

func countKnown(values []float64) int {
	known := 0
	for _, v := range values {
		if !math.IsNaN(v) {
			known++
		}
	}
	return known
}

// correlation holds the count of some pairs of values a and b, and the sums of them and their products.
type correlation struct{ n, a, b, aa, bb, ab float64 }

// add leaves out a pair with an unknown value.
func (c *correlation) add(a, b float64) {
	product := a * b
	if math.IsNaN(product) {
		return
	}
	c.n++
	c.a += a
	c.b += b
	c.aa += a * a
	c.bb += b * b
	c.ab += product
}

// coefficient is Pearson's, or 0 if either side does not vary.
func (c *correlation) coefficient() float64 {
	spread := (c.n*c.aa - c.a*c.a) * (c.n*c.bb - c.b*c.b)
	if !(spread > 0) {
		return 0
	}
	return (c.n*c.ab - c.a*c.b) / math.Sqrt(spread)
}
