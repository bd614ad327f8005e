package check

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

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
	for _, step := range c.steps {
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

// scratchRun checks readings under copies of their sources. A processor takes
// those for other devices, and so keeps a separate memory of them.
type scratchRun struct {
	chain    *Chain
	copies   map[*sdk.Source]*sdk.Source
	lastGood map[*sdk.Source][]host.SlotValue // by copy, for a processor that restarts midway
	failed   bool
}

func (c *Chain) newScratchRun() *scratchRun {
	return &scratchRun{chain: c, copies: map[*sdk.Source]*sdk.Source{}, lastGood: map[*sdk.Source][]host.SlotValue{}}
}

// check takes the chain for one short call at a time, so that live polls get their turn.
func (s *scratchRun) check(readings []*sdk.Reading, live bool) {
	const valuesPerTurn = valuesPerCheck / 4
	start := 0
	values := 0
	for i, r := range readings {
		values += len(r.Values)
		if values >= valuesPerTurn || i == len(readings)-1 {
			s.turn(readings[start:i+1], live)
			start = i + 1
			values = 0
		}
	}
}

func (s *scratchRun) turn(readings []*sdk.Reading, live bool) {
	originals := make([]*sdk.Source, len(readings))
	for i, r := range readings {
		originals[i] = r.Source
		r.Source = s.copyOf(r.Source)
	}
	previous := func(source *sdk.Source) []host.SlotValue { return s.lastGood[source] }

	s.chain.mu.Lock()
	defer s.chain.mu.Unlock()
	if !check(s.chain.steps, readings, live, previous, checkPatience) {
		s.failed = true
	}

	for i, r := range readings {
		samples := s.lastGood[r.Source]
		for point, value := range r.Values {
			if live && !value.IsZero() {
				samples[point] = host.SlotValue{Slot: r.Slot, Value: value}
			}
		}
		r.Source = originals[i]
	}
}

func (s *scratchRun) copyOf(source *sdk.Source) *sdk.Source {
	scratch := s.copies[source]
	if scratch == nil {
		scratch = new(*source)
		s.copies[source] = scratch
		s.lastGood[scratch] = make([]host.SlotValue, len(source.Points))
	}
	return scratch
}

func (s *scratchRun) close() {
	if len(s.copies) > 0 {
		s.chain.Forget(func(source *sdk.Source) bool { return s.lastGood[source] != nil })
	}
}
