package report

// standsOut is how many times its cell's usual rise a step must be, to be kept.
const standsOut = 3

// cellMaker sums up a point's Good values, which come in order.
//
// Of a counter it keeps the first and the last value of each cell, and both sides
// of each step that could be a fault: a fall, the first rise after it, and a rise that
// stands out. That is why summaries give the report that the readings would give.
type cellMaker struct {
	counter bool
	cells   []cell

	// These are about the rises in the last cell, since its last fall. Those before it may be wrong values.
	rises        int
	sum, largest float64
	hasFallen    bool
	// lastMatters says that the step into the last sample is kept.
	lastMatters bool
}

func (m *cellMaker) add(at, interval int64, value float64, facts string) {
	if !m.continues(at, interval, facts) {
		m.closeCell()
		m.cells = append(m.cells, cell{first: at, interval: interval, facts: facts, min: value, max: value})
	}
	c := &m.cells[len(m.cells)-1]
	c.count++
	if !m.counter {
		c.min = min(c.min, value)
		c.max = max(c.max, value)
		c.sum += value
		return
	}
	n := len(c.samples)
	if n == 0 {
		c.samples = append(c.samples, sample{at: at, value: value})
		return
	}
	rise := value - c.samples[n-1].value
	switch {
	case rise > 0:
		m.rises++
		m.sum += rise
		m.largest = max(m.largest, rise)
	case rise < 0:
		m.rises = 0
		m.sum = 0
		m.largest = 0
	}
	matters := m.matters(rise)
	if n > 1 && !matters && !m.lastMatters {
		c.samples[n-1] = sample{at: at, value: value, climbed: true}
	} else {
		c.samples = append(c.samples, sample{at: at, value: value})
	}
	m.lastMatters = matters
}

func (m *cellMaker) continues(at, interval int64, facts string) bool {
	if len(m.cells) == 0 {
		return false
	}
	c := &m.cells[len(m.cells)-1]
	return c.interval == interval && at == c.last()+interval && at < floor(c.first, quarter)+quarter && c.facts == facts
}

// matters judges the cell's next step by its rises so far.
func (m *cellMaker) matters(rise float64) bool {
	switch {
	case rise == 0:
		return false
	case rise < 0:
		m.hasFallen = true
		return true
	case m.hasFallen:
		m.hasFallen = false
		return true
	case m.rises <= standsOut:
		return true // too few to have a usual one
	}
	return rise > standsOut*(m.sum-m.largest)/float64(m.rises-1)
}

// closeCell judges the last cell's samples again, now that all its rises are known.
func (m *cellMaker) closeCell() {
	if m.counter && len(m.cells) > 0 {
		c := &m.cells[len(m.cells)-1]
		m.hasFallen = false
		kept := c.samples[:1]
		lastMatters := true
		for _, s := range c.samples[1:] {
			last := &kept[len(kept)-1]
			matters := !s.climbed && m.matters(s.value-last.value)
			if matters || lastMatters {
				kept = append(kept, s)
			} else {
				*last = sample{at: s.at, value: s.value, climbed: true}
			}
			lastMatters = matters
		}
		c.samples = kept
	}
	*m = cellMaker{counter: m.counter, cells: m.cells}
}

// finish returns the cells. Nothing may be added afterwards.
func (m *cellMaker) finish() []cell {
	m.closeCell()
	return m.cells
}
