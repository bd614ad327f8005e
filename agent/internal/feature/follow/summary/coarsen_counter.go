package summary

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A report judges each step of a counter by the steps around it and by the highest rates of each day. So a day keeps,
// beside the totals at its bounds, each step that might not be ordinary, the steps around those, and its highest rates.
// The numbers here are on the safe side of those in package counter, whose tests compare reports before and after.
const (
	// contextSteps is how many steps on each side decide what an unusual one is taken for.
	contextSteps = 5
	// maxTopRates is how many of a day's highest rates a report looks at.
	maxTopRates = 8
	// A rate is confirmed by the steps on both sides, or by confirmingRates others, that are within alikeFactor of it.
	confirmingRates = 5
	alikeFactor     = 4
	// A step is ordinary up to ordinaryFactor times the day's confirmed rate, and ordinaryGapFactor across a gap.
	ordinaryFactor    = 3
	ordinaryGapFactor = 1.125
	// A counter that is cleared was not cleared in a gap if its value is clearFactor times what it counts in that time.
	clearFactor = 1000
)

// counterStep is a sample, and the step that ends in it.
type counterStep struct {
	Sample
	cell           *Cell
	rise, duration float64
	// gap says that the slots in the step have no values, and edge that its ends cannot be in one cell.
	gap, edge bool
	keep      bool
}

func (s *counterStep) rate() float64 {
	if s.rise == 0 {
		return 0
	}
	return s.rise / s.duration
}

// counterDay decides which of a day's samples are kept.
type counterDay struct {
	steps []counterStep
	// peak is the day's highest rate that other steps confirm, or 0.
	peak float64
	// lowestTopRate is the lowest of the rates that are kept to show the peak.
	lowestTopRate float64
	// maxRate is the lowest max_per_hour that was or is declared, for each nanosecond.
	maxRate        float64
	resets, summed bool
}

// thinCounter returns a counter's cells of one day with only the samples that reports need, if they cut time at bounds.
func thinCounter(cells []Cell, grain Grain, bounds []int64, present *Facts) []Cell {
	d := counterDay{steps: listSteps(cells), maxRate: math.Inf(1)}
	d.declare(present)
	for i := range cells {
		if i > 0 && cells[i].Facts == cells[i-1].Facts {
			continue
		}
		facts, err := DecodeFacts(cells[i].Facts)
		if err != nil {
			return slices.Clone(cells) // The report that reads them gives the error.
		}
		d.declare(facts)
	}

	d.keepBounds(bounds)
	if d.resets {
		// A report suspects a clear in any step that takes about a day.
		d.keepBounds([]int64{Floor(cells[0].First, Day) + Day/2})
	}
	d.keepRates()
	for i := range d.steps {
		if !d.isOrdinary(i) {
			d.keepContext(i)
		}
	}
	d.keepContext(len(d.steps)) // The next day's first step may be unusual.
	d.keepFastSteps()
	return d.join(cells, grain)
}

func listSteps(cells []Cell) []counterStep {
	var steps []counterStep
	for i := range cells {
		c := &cells[i]
		for j, sample := range c.Samples {
			step := counterStep{Sample: sample, cell: c, edge: true}
			if len(steps) > 0 {
				before := &steps[len(steps)-1]
				step.rise = sample.Value - before.Value
				step.duration = float64(sample.At - before.At)
				step.gap = j == 0 && sample.At-before.At > c.Interval
				step.edge = j == 0 && !canJoin(before.cell, c)
			}
			steps = append(steps, step)
		}
	}
	return steps
}

func (d *counterDay) declare(f *Facts) {
	if f == nil {
		return
	}
	d.resets = d.resets || f.Resets
	d.summed = d.summed || f.Sum.Summed
	if f.MaxPerHour > 0 {
		d.maxRate = min(d.maxRate, f.MaxPerHour/float64(time.Hour))
	}
}

// keepSamples keeps those from first to last, as far as they exist.
func (d *counterDay) keepSamples(first, last int) {
	for i := max(first, 0); i <= min(last, len(d.steps)-1); i++ {
		d.steps[i].keep = true
	}
}

// keepBounds keeps the sample at each bound, or else the two between which a report interpolates.
func (d *counterDay) keepBounds(bounds []int64) {
	for _, bound := range bounds {
		i, found := slices.BinarySearchFunc(d.steps, bound, func(s counterStep, at int64) int {
			return cmp.Compare(s.At, at)
		})
		if found {
			d.keepSamples(i, i)
		} else {
			d.keepSamples(i-1, i)
		}
	}
}

// keepContext keeps a step with those around it. It also keeps the nearest steps in which the counter moved, however
// long it stood still in between.
func (d *counterDay) keepContext(step int) {
	d.keepSamples(step-1-contextSteps, step+contextSteps)
	for _, direction := range []int{-1, 1} {
		moves := 0
		for i := step + direction; i > 0 && i < len(d.steps) && moves < contextSteps; i += direction {
			if d.steps[i].rise != 0 {
				d.keepSamples(i-1, i)
				moves++
			}
		}
	}
}

// keepRates finds the day's peak, and keeps the steps that show it and the smallest rise.
func (d *counterDay) keepRates() {
	rises := d.trustedRises()
	if len(rises) == 0 {
		return
	}
	smallest := slices.MinFunc(rises, func(a, b int) int { return cmp.Compare(d.steps[a].rise, d.steps[b].rise) })
	d.keepSamples(smallest-1, smallest)

	// A report takes a rate only as far as the steps beside it confirm it, if they do.
	rateOf := func(i int) float64 { return cmp.Or(d.confirmedRate(i), d.steps[i].rate()) }
	slices.SortStableFunc(rises, func(a, b int) int { return cmp.Compare(rateOf(b), rateOf(a)) })
	for rank, i := range rises[:min(len(rises), maxTopRates)] {
		d.keepSamples(i-2, i+1)
		d.lowestTopRate = rateOf(i)
		isConfirmed := d.confirmedRate(i) > 0
		if isConfirmed || rank >= confirmingRates-1 && areAlike(rateOf(i), rateOf(rises[rank-confirmingRates+1])) {
			d.peak = max(d.peak, rateOf(i))
		}
		if isConfirmed {
			return
		}
	}
}

// keepFastSteps restores the samples in and around each step that would otherwise be a new one among the top rates.
func (d *counterDay) keepFastSteps() {
	for isChanged := true; isChanged; {
		isChanged = false
		from := 0
		for to := 1; to < len(d.steps); to++ {
			if !d.steps[to].keep {
				continue
			}
			rate := (d.steps[to].Value - d.steps[from].Value) / float64(d.steps[to].At-d.steps[from].At)
			around := d.steps[max(0, from-1):min(len(d.steps), to+2)]
			if rate > d.lowestTopRate && slices.ContainsFunc(around, func(s counterStep) bool { return !s.keep }) {
				d.keepSamples(from-1, to+1)
				isChanged = true
			}
			from = to
		}
	}
}

// trustedRises returns the steps that rise, except for those near a fall or an edge, whose values may be wrong.
func (d *counterDay) trustedRises() (rises []int) {
	isSuspect := func(s counterStep) bool { return s.rise < 0 || s.edge }
	for i := range d.steps {
		around := d.steps[max(1, i-contextSteps):min(len(d.steps), i+contextSteps+1)]
		if d.steps[i].rise > 0 && !slices.ContainsFunc(around, isSuspect) {
			rises = append(rises, i)
		}
	}
	return rises
}

// confirmedRate returns how much of a step's rate is confirmed by its length, or by the steps beside it.
func (d *counterDay) confirmedRate(i int) float64 {
	rate := d.steps[i].rate()
	if d.steps[i].Climbed {
		return rate
	}
	if i+1 == len(d.steps) {
		return 0
	}
	before := d.steps[i-1].rate()
	after := d.steps[i+1].rate()
	if !areAlike(before, rate) || !areAlike(after, rate) {
		return 0
	}
	return min(rate, max(before, after))
}

func areAlike(a, b float64) bool { return a > 0 && b > 0 && a <= b*alikeFactor && b <= a*alikeFactor }

// isOrdinary reports whether a report books a step as it was measured, whatever the other days hold.
func (d *counterDay) isOrdinary(i int) bool {
	s := &d.steps[i]
	startsFromZero := s.rise > 0 && s.rise == s.Value
	if s.edge || s.rise < 0 || startsFromZero || s.rate() > min(d.maxRate, ordinaryFactor*d.peak) {
		return false
	}
	if !s.gap {
		return true
	}

	interval := float64(s.cell.Interval)
	if s.rise > d.peak*max(ordinaryGapFactor*s.duration, ordinaryFactor*interval) {
		return false
	}
	if d.resets && (d.peak == 0 || s.Value < clearFactor*d.peak*s.duration) {
		return false
	}
	return d.keepsSpacing(i) || s.duration <= (maxHiddenSlots+1)*interval && !d.summed
}

// keepsSpacing reports whether a gap is like the steps beside it, as with rows that were imported at a wider spacing
// than the slots.
func (d *counterDay) keepsSpacing(i int) bool {
	isAsLong := func(other int) bool {
		return other < len(d.steps) && d.steps[other].gap && d.steps[i].duration <= spacingMargin*d.steps[other].duration
	}
	return isAsLong(i-1) && isAsLong(i+1)
}

// join makes the cells of the samples that are kept. A gap stays between two cells if both its ends are kept.
func (d *counterDay) join(cells []Cell, grain Grain) []Cell {
	continues := make([]bool, 0, len(cells))
	for i := range d.steps {
		s := &d.steps[i]
		if i == 0 || s.cell != d.steps[i-1].cell {
			breaks := s.edge || s.gap && s.keep && d.steps[i-1].keep
			continues = append(continues, !breaks)
		}
	}

	joined := joinCells(cells, grain, func(_ *Cell, i int) bool { return continues[i] })
	steps := d.steps
	for i := range joined {
		c := &joined[i]
		count := len(c.Samples)
		c.Samples = c.Samples[:0]
		previous := c.First
		for _, s := range steps[:count] {
			if s.keep {
				c.Samples = append(c.Samples, Sample{At: s.At, Value: s.Value, Climbed: s.At-previous > c.Interval})
				previous = s.At
			}
		}
		if len(c.Samples) < count {
			c.Grain = max(c.Grain, grain)
		}
		steps = steps[count:]
	}
	return joined
}
