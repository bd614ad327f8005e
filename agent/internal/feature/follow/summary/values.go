package summary

import "math"

// The values of cells are written as the differences of their digits from a guess, which the reader can make too. The
// arithmetic may overflow, and then does so alike on both sides.

// valueCoder writes or reads the floats of one series.
type valueCoder struct {
	scale scale
	steps sequence
}

// write writes a value, and returns its digits.
func (v *valueCoder) write(w *bitWriter, s *sequence, guess int64, f float64) int64 {
	digits, steps := v.scale.split(f)
	w.signed(s, digits-guess)
	if !v.scale.exact {
		w.signed(&v.steps, steps)
	}
	return digits
}

func (v *valueCoder) read(r *bitReader, s *sequence, guess int64) (f float64, digits int64) {
	digits = guess + r.signed(s)
	var steps int64
	if !v.scale.exact {
		steps = r.signed(&v.steps)
	}
	return v.scale.join(digits, steps), digits
}

// statisticsCoder is for a point that is not a counter. It guesses that a minimum is the one before, that the maximum
// is as far above it as before, and that the mean lies halfway.
type statisticsCoder struct {
	valueCoder
	low, high                          int64
	first, lows, highs, sums, sumSteps sequence
}

func (c *statisticsCoder) lowSequence() *sequence {
	if !c.first.started {
		return &c.first
	}
	return &c.lows
}

func sameBits(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }

// isOneValue reports whether a cell's minimum says all. That is so in most cells of a slow device.
func isOneValue(c *Cell) bool {
	return c.Good() == 1 && sameBits(c.Min, c.Max) && sameBits(c.Min, c.Sum)
}

func (c *statisticsCoder) writeCell(w *bitWriter, cell *Cell) {
	spread := c.high - c.low
	c.low = c.write(w, c.lowSequence(), c.low, cell.Min)
	c.high = c.low + spread
	if cell.Good() == 1 && w.flag(isOneValue(cell)) {
		return
	}
	c.high = c.write(w, &c.highs, c.high, cell.Max)
	digits, steps := c.scale.split(cell.Sum)
	w.signed(&c.sums, digits-(c.low+c.high)*cell.Good()/2)
	w.signed(&c.sumSteps, steps)
}

func (c *statisticsCoder) readCell(r *bitReader, cell *Cell) {
	spread := c.high - c.low
	cell.Min, c.low = c.read(r, c.lowSequence(), c.low)
	c.high = c.low + spread
	if cell.Good() == 1 && r.flag() {
		cell.Max = cell.Min
		cell.Sum = cell.Min
		return
	}
	cell.Max, c.high = c.read(r, &c.highs, c.high)
	digits := r.signed(&c.sums) + (c.low+c.high)*cell.Good()/2
	cell.Sum = c.scale.join(digits, r.signed(&c.sumSteps))
}

const (
	// A step of up to shortStep slots is far smaller than a climb, so it has a sequence of its own.
	shortStep = 3
	// maxStepSlots keeps the sums of slots from overflowing.
	maxStepSlots = 1 << 24
	// rateShift gives the rate's sums some digits after the point.
	rateShift = 4
	// The weight of earlier steps is halved at each climb. In a row of short steps, they count up to rateMemory slots.
	rateMemory = 8
)

// counterCoder is for a counter. It guesses that the counter goes on at its latest rate.
type counterCoder struct {
	valueCoder
	// These are of the sample before.
	digits, at int64
	// The rate is rise ÷ slots.
	rise, slots  int64
	lastWasShort bool
	// stride is the number of slots between the two samples before, where their places are written.
	stride int64

	first, shortSteps, longSteps, sampleCounts, strides sequence
}

// guess returns the digits that are expected so many slots after the sample before, and the sequence for the error.
func (c *counterCoder) guess(slots int64) (*sequence, int64) {
	expected := c.digits
	if c.slots > 0 {
		expected += (c.rise*slots + c.slots/2) / c.slots
	}
	switch {
	case !c.first.started:
		return &c.first, expected
	case slots <= shortStep:
		return &c.shortSteps, expected
	}
	return &c.longSteps, expected
}

func (c *counterCoder) slotsUntil(at, interval int64) int64 {
	if at-c.at == interval {
		return 1
	}
	return min(max((at-c.at)/interval, 0), maxStepSlots)
}

func (c *counterCoder) advance(s *sequence, at, slots, digits int64) {
	if s != &c.first && digits >= c.digits {
		if slots > shortStep || c.lastWasShort && c.slots > rateMemory<<rateShift {
			c.rise -= c.rise / 2
			c.slots -= c.slots / 2
		}
		c.rise += (digits - c.digits) << rateShift
		c.slots += slots << rateShift
	}
	c.lastWasShort = slots <= shortStep
	c.digits = digits
	c.at = at
}

// usualSamples returns how many samples a [CellMaker] keeps of a counter that rises evenly: all, or the two ends.
func usualSamples(c *Cell) int {
	if 0 < c.Count && c.Count <= minRises {
		return int(c.Count)
	}
	return 2
}

// usualSlot returns the index of the slot of one of the usual samples.
func usualSlot(c *Cell, sample int) int64 {
	if sample == usualSamples(c)-1 {
		return c.Count - 1
	}
	return int64(sample)
}

func hasUsualSamples(c *Cell) bool {
	if len(c.Samples) != usualSamples(c) {
		return false
	}
	for i, sample := range c.Samples {
		if sample.At != c.First+usualSlot(c, i)*c.Interval {
			return false
		}
	}
	return true
}

func (c *counterCoder) writeCell(w *bitWriter, cell *Cell) {
	isUsual := w.flag(hasUsualSamples(cell))
	if !isUsual {
		w.unsigned(&c.sampleCounts, uint64(len(cell.Samples)))
	}
	previous := cell.First
	for _, sample := range cell.Samples {
		if !isUsual {
			stride := (sample.At - previous) / cell.Interval
			if w.flag(stride != c.stride) {
				w.unsigned(&c.strides, uint64(stride))
			}
			c.stride = stride
			previous = sample.At
		}
		slots := c.slotsUntil(sample.At, cell.Interval)
		s, guess := c.guess(slots)
		c.advance(s, sample.At, slots, c.write(w, s, guess, sample.Value))
	}
}

// readCell appends a cell's samples, and gives the cell its part of the list.
func (c *counterCoder) readCell(samples []Sample, r *bitReader, cell *Cell) []Sample {
	isUsual := r.flag()
	count := usualSamples(cell)
	if !isUsual {
		count = r.length(&c.sampleCounts)
	}
	first := len(samples)
	var previous int64
	for i := range count {
		slot := usualSlot(cell, i)
		if !isUsual {
			if r.flag() {
				c.stride = int64(r.unsigned(&c.strides))
			}
			slot = previous + c.stride
		}
		at := cell.First + slot*cell.Interval
		slots := c.slotsUntil(at, cell.Interval)
		s, guess := c.guess(slots)
		value, digits := c.read(r, s, guess)
		c.advance(s, at, slots, digits)
		samples = append(samples, Sample{At: at, Value: value, Climbed: slot > previous+1})
		previous = slot
	}
	cell.Samples = samples[first:len(samples):len(samples)]
	return samples
}

// writeValues writes the values of some cells. It returns its scratch list for the next call.
func writeValues(w *bitWriter, counter bool, cells []Cell, scratch []float64) []float64 {
	values := scratch[:0]
	for i := range cells {
		if !counter {
			values = append(values, cells[i].Min, cells[i].Max)
		}
		for _, sample := range cells[i].Samples {
			values = append(values, sample.Value)
		}
	}
	coder := valueCoder{scale: scaleFor(values)}
	coder.scale.write(w)

	counters := counterCoder{valueCoder: coder}
	statistics := statisticsCoder{valueCoder: coder}
	for i := range cells {
		if counter {
			counters.writeCell(w, &cells[i])
		} else {
			statistics.writeCell(w, &cells[i])
		}
	}
	return values
}

// readValues gives the cells of an outline their values.
func readValues(r *bitReader, counter bool, cells []Cell) {
	coder := valueCoder{scale: readScale(r)}
	if !counter {
		statistics := statisticsCoder{valueCoder: coder}
		for i := range cells {
			statistics.readCell(r, &cells[i])
		}
		return
	}

	expected := 0
	for i := range cells {
		expected += usualSamples(&cells[i])
	}
	samples := make([]Sample, 0, expected) // The cells share one allocation.
	counters := counterCoder{valueCoder: coder}
	for i := range cells {
		samples = counters.readCell(samples, r, &cells[i])
	}
}
