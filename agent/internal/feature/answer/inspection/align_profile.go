package inspection

import (
	"math"
	"slices"
	"sort"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// A level of a signature takes in the signal up to this many steps away.
	levelReach = 2
	// A signature is not used if it has fewer known levels, more levels, or varies by a smaller share than these.
	minLevels    = 30
	maxLevels    = 1 << 20
	minVariation = 0.004
	// A level this many deviations from the median is a single event, which proves no more than a lone flaw does.
	outlierDeviations = 4
	// The levels' likeness to themselves is measured over up to this many steps.
	maxLag = 100
)

// profile is what a run can be aligned by. Its spans are of positions, and not of travel.
type profile struct {
	sight  *sight
	extent span
	// levels is nil if the run has no signature of any use.
	levels *levels
	// strength is the usual height of the rope's own signal, or 0 if it is not known.
	strength float64
	// landmarks are in order, and classes has them by class.
	landmarks []*landmark
	classes   map[flawClass][]*landmark
}

// landmark is a flaw whose centre is known.
type landmark struct {
	*Flaw
	// scatter is how far apart two runs usually place it.
	scatter float64
	// density is the number of flaws of its class for each millimetre around it.
	density float64
}

func loadProfile(reader *store.Reader, r *Run) (*profile, error) {
	events, err := reader.Events(r.Run, findings.TypeSignature)
	if err != nil {
		return nil, err
	}
	var parts []findings.Signature
	for _, e := range events {
		parts = append(parts, findings.ParseSignature(e.Fields))
	}
	return newProfile(r, parts), nil
}

func newProfile(r *Run, parts []findings.Signature) *profile {
	p := &profile{sight: newSight(r), extent: r.positionsOf(span{0, r.Measured()}), classes: map[flawClass][]*landmark{}}
	for _, f := range r.comparable(Alignment{}) {
		if f.Kind == findings.TypeRough || f.Partial || f.Position < p.extent.from || f.Position > p.extent.to {
			continue
		}
		mark := &landmark{Flaw: f, scatter: 1 + math.Abs(r.Axis.Step)/2 + math.Abs(f.Width)/40}
		p.landmarks = append(p.landmarks, mark)
		p.classes[f.class()] = append(p.classes[f.class()], mark)
	}
	inspected := max(r.Inspected(), 1)
	for _, marks := range p.classes {
		for i, mark := range marks {
			// In a cluster, a chance match is far more likely than the whole run suggests.
			cluster := marks[max(i-2, 0):min(i+3, len(marks))]
			length := cluster[len(cluster)-1].Position - cluster[0].Position
			mark.density = max(float64(len(marks))/inspected, float64(len(cluster)-1)/(length+UsualTolerance))
		}
	}
	if levels := newLevels(p, parts); levels != nil {
		p.strength = levels.median()
		if levels.centre() {
			levels.measureMemory()
			p.levels = levels
		}
	}
	return p
}

// landmarksIn returns those of some sorted landmarks that lie in a span.
func landmarksIn(marks []*landmark, s span) []*landmark {
	from := sort.Search(len(marks), func(i int) bool { return marks[i].Position >= s.from })
	to := sort.Search(len(marks), func(i int) bool { return marks[i].Position > s.to })
	return marks[from:max(from, to)]
}

// around returns up to so many landmarks of f's class on each side of a position.
func (p *profile) around(f *Flaw, position float64, each int) []*landmark {
	marks := p.classes[f.class()]
	at := sort.Search(len(marks), func(i int) bool { return marks[i].Position >= position })
	return marks[max(at-each, 0):min(at+each, len(marks))]
}

// nearest returns the landmark of f's class that is nearest to a position, or nil.
func (p *profile) nearest(f *Flaw, position float64) *landmark {
	var nearest *landmark
	for _, mark := range p.around(f, position, 1) {
		if nearest == nil || math.Abs(mark.Position-position) < math.Abs(nearest.Position-position) {
			nearest = mark
		}
	}
	return nearest
}

// levels is the signature of a run's sound rope, by rising position.
type levels struct {
	start, step float64
	// values are logarithms less their median, so a sensor's gain does not matter. NaN is unknown.
	values []float64
	// memory is the length of rope that holds one independent value.
	memory float64
}

// newLevels joins the parts of the first signature among some. It leaves out the flaws,
// which are evidence of their own, and the rope that had no live signal.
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
	run := p.sight.run
	reach := levelReach * l.step
	for _, part := range parts {
		if part.Channel != first.Channel || part.Step != first.Step {
			continue
		}
		// After a long hole, a part's levels can lie between those of the first.
		source := levels{start: part.Start, step: part.Step, values: part.Levels}
		from, to := l.indexes(ordered(part.Start-part.Step/2, part.Start+part.Step*float64(len(part.Levels))))
		for i := from; i < to; i++ {
			travel := run.travelTo(l.position(i))
			if p.sight.live(part.Channel, span{travel - reach + 1, travel + reach - 1}) {
				l.values[i] = math.Log(source.at(l.position(i)))
			}
		}
	}
	for _, f := range run.Flaws {
		if f.Channel != first.Channel {
			continue
		}
		from, to := l.indexes(span{f.Position - f.Width/2 - reach, f.Position + f.Width/2 + reach})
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

// centre takes the median and the outliers out, and reports whether enough variation is left.
func (l *levels) centre() bool {
	known := l.known()
	if len(known) < minLevels {
		return false
	}
	median := known[len(known)/2]
	// Four fifths of a normal distribution lie within this many deviations of each other.
	deviation := (known[len(known)*9/10] - known[len(known)/10]) / 2.56
	for i := range l.values {
		l.values[i] -= median
		if math.Abs(l.values[i]) > outlierDeviations*deviation {
			l.values[i] = math.NaN()
		}
	}
	return deviation >= minVariation
}

// measureMemory uses Bartlett's formula for the variance of a chance correlation.
func (l *levels) measureMemory() {
	// A long run needs no more pairs than this for each lag.
	stride := 1 + len(l.values)/2000
	steps := 1.0
	for lag := 1; lag <= min(maxLag, len(l.values)/4); lag++ {
		var c correlation
		for i := lag; i < len(l.values); i += stride {
			c.add(l.values[i-lag], l.values[i])
		}
		r := c.coefficient()
		steps += 2 * r * r
	}
	l.memory = steps * l.step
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

// correlation sums pairs of values.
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
