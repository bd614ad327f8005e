package check

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxValuesPerLock bounds how long live polls wait for the chain while the past is checked.
const maxValuesPerLock = maxValuesPerCall / 4

// Row is a reading in a series from the past.
type Row struct {
	*sdk.Reading
	// Neighbor marks a copy of stored values, which is there only for the others to be compared with.
	Neighbor bool
}

// Series is readings of one source, in the order of their slots.
type Series []Row

// Selected returns the points of a source that any processor checks.
func (c *Chain) Selected(source *sdk.Source) []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	var points []int
	for _, step := range c.loadSteps().current {
		points = append(points, step.Selects(source)...)
	}
	slices.Sort(points)
	return slices.Compact(points)
}

// CheckPast checks each series as if it were being polled, apart from what the
// processors remember of the live polls. It reports whether they all answered.
func (c *Chain) CheckPast(all []Series) bool {
	c.flagFalseStarts(all)

	var readings []*sdk.Reading
	for _, series := range all {
		for _, row := range series {
			readings = append(readings, row.Reading)
		}
	}

	run := c.newScratchRun()
	defer run.close()
	run.check(readings, true)
	return !run.failed
}

// scratchRun checks readings under copies of their sources. A processor takes each copy for another device, so what it
// remembers of the live polls is not disturbed.
type scratchRun struct {
	chain    *Chain
	copies   map[*sdk.Source]*sdk.Source
	lastGood map[*sdk.Source]*lastValues // by copy; it is for a processor that restarts midway
	failed   bool                        // a processor has not answered
	frame    frame.Frame                 // the chunk that is being checked
}

func (c *Chain) newScratchRun() *scratchRun {
	return &scratchRun{
		chain:    c,
		copies:   map[*sdk.Source]*sdk.Source{},
		lastGood: map[*sdk.Source]*lastValues{},
	}
}

// check checks readings in chunks, and unlocks the chain between them so that live polls are not held up. With
// remember, the processors keep these values to compare later ones with.
func (s *scratchRun) check(readings []*sdk.Reading, remember bool) {
	start := 0
	values := 0
	for i, reading := range readings {
		values += len(reading.Values)
		if values >= maxValuesPerLock || i == len(readings)-1 {
			s.checkChunk(readings[start:i+1], remember)
			start = i + 1
			values = 0
		}
	}
}

func (s *scratchRun) checkChunk(readings []*sdk.Reading, remember bool) {
	f := &s.frame
	f.Reset()
	for _, reading := range readings {
		f.AddReading(reading).Source = s.copyOf(reading.Source)
	}
	rows := make([]*frame.Row, len(f.Rows))
	for i := range rows {
		rows[i] = &f.Rows[i]
	}

	s.chain.mu.Lock()
	defer s.chain.mu.Unlock()
	p := pass{
		frame:    f,
		live:     remember,
		lastGood: func(source *sdk.Source) host.LastGood { return s.lastGood[source] },
		call:     &s.chain.call,
		times:    &s.chain.times,
	}
	p.run(s.chain.loadSteps().current, rows)
	if p.failed {
		s.failed = true
	}

	copyVerdicts(readings, f)
	if remember {
		for _, row := range rows {
			s.lastGood[row.Source].update(f, row)
		}
	}
}

func (s *scratchRun) copyOf(source *sdk.Source) *sdk.Source {
	if scratch := s.copies[source]; scratch != nil {
		return scratch
	}
	scratch := new(*source)
	s.copies[source] = scratch
	s.lastGood[scratch] = new(newLastValues(len(source.Points)))
	return scratch
}

// close makes the processors forget the copies.
func (s *scratchRun) close() {
	if len(s.copies) > 0 {
		s.chain.Forget(func(source *sdk.Source) bool { return s.lastGood[source] != nil })
	}
}
