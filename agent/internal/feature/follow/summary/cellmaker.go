package summary

// outlierFactor defines an unusual rise: one that is more than this many times the cell's average rise.
const outlierFactor = 3

// minRises is how many rises a cell needs before their average means anything. With fewer, every rise is kept.
const minRises = 4

// CellMaker sums up a point's Good values, which come in order.
//
// For a counter it keeps the first and the last value of each cell, and the values on both sides of each step that
// could be a fault: a fall, the first rise after a fall, and an unusually large rise. That is why a report from the
// summaries equals a report from the readings.
type CellMaker struct {
	Counter bool
	// isOpen says that the last cell has yet to get the figures below. They are kept here, so that adding a value
	// touches little memory.
	isOpen        bool
	count         int64
	min, max, sum float64

	cells []Cell
	steps stepStats // of the last cell
	// lastStepKept says that the step into the last sample could be a fault.
	lastStepKept bool
}

// Add takes the value of the slot that starts at a time. facts is the point's [Facts], encoded.
func (m *CellMaker) Add(at, interval int64, value float64, facts string) {
	if !m.continuesCell(at, interval, facts) {
		m.closeCell()
		m.cells = append(m.cells, Cell{First: at, Interval: interval, Facts: facts})
		m.isOpen = true
		m.count = 0
		m.min = value
		m.max = value
		m.sum = 0
	}
	m.extend(at, value)
}

// extend is Add for a value that is known to continue the last cell.
func (m *CellMaker) extend(at int64, value float64) {
	m.count++
	if m.Counter {
		m.addSample(&m.cells[len(m.cells)-1], Sample{At: at, Value: value})
		return
	}
	m.min = min(m.min, value)
	m.max = max(m.max, value)
	m.sum += value
}

// Finish returns the cells. Nothing may be added afterwards.
func (m *CellMaker) Finish() []Cell {
	m.closeCell()
	return m.cells
}

func (m *CellMaker) continuesCell(at, interval int64, facts string) bool {
	if len(m.cells) == 0 {
		return false
	}
	c := &m.cells[len(m.cells)-1]
	isNextSlot := c.Interval == interval && at == c.First+m.count*interval
	return isNextSlot && at < Floor(c.First, Quarter)+Quarter && c.Facts == facts
}

// addSample appends a sample. It drops the previous sample if the steps on both sides of that sample are ordinary.
func (m *CellMaker) addSample(c *Cell, s Sample) {
	count := len(c.Samples)
	if count == 0 {
		c.Samples = append(c.Samples, s)
		return
	}
	rise := s.Value - c.Samples[count-1].Value
	m.steps.add(rise)
	keep := m.steps.couldBeFault(rise)
	if count > 1 && !keep && !m.lastStepKept {
		s.Climbed = true
		c.Samples[count-1] = s
	} else {
		c.Samples = append(c.Samples, s)
	}
	m.lastStepKept = keep
}

func (m *CellMaker) closeCell() {
	if !m.isOpen {
		return
	}
	c := &m.cells[len(m.cells)-1]
	c.Count = m.count
	if m.Counter {
		m.thinSamples(c)
	} else {
		c.Min = m.min
		c.Max = m.max
		c.Sum = m.sum
	}
	m.isOpen = false
	m.steps = stepStats{}
	m.lastStepKept = false
}

// thinSamples goes over a cell's samples again, now that all its rises are known.
func (m *CellMaker) thinSamples(c *Cell) {
	m.steps.hasFallen = false
	kept := c.Samples[:1]
	lastStepKept := true
	for _, s := range c.Samples[1:] {
		last := &kept[len(kept)-1]
		keep := !s.Climbed && m.steps.couldBeFault(s.Value-last.Value)
		if keep || lastStepKept {
			kept = append(kept, s)
		} else {
			*last = Sample{At: s.At, Value: s.Value, Climbed: true}
		}
		lastStepKept = keep
	}
	c.Samples = kept
}

// stepStats describes a counter's rises in one cell since its last fall. Those before the fall may be wrong values.
type stepStats struct {
	rises        int
	sum, largest float64
	// hasFallen is set from a fall until the next rise.
	hasFallen bool
}

func (s *stepStats) add(rise float64) {
	switch {
	case rise > 0:
		s.rises++
		s.sum += rise
		s.largest = max(s.largest, rise)
	case rise < 0:
		s.rises = 0
		s.sum = 0
		s.largest = 0
	}
}

// couldBeFault reports whether a step could be a fault. It must be called for the steps in order, since it remembers a
// fall in order to flag the first rise after it.
func (s *stepStats) couldBeFault(rise float64) bool {
	switch {
	case rise == 0:
		return false
	case rise < 0:
		s.hasFallen = true
		return true
	case s.hasFallen:
		s.hasFallen = false
		return true
	case s.rises < minRises:
		return true
	}
	return rise > outlierFactor*(s.sum-s.largest)/float64(s.rises-1)
}
