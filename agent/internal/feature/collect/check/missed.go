package check

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// While a processor is down, neither it nor the processors after it see the values, which are rechecked later, apart
// from the live polls. When the processor is back, a rate check would take that time for a gap, and let a spike pass.
// So a step is first sent the last values that it missed of a device, ahead of that device's next reading. Its verdict
// on those values is ignored.

// missedValues is the values of one reading that did not reach a processor, by point.
type missedValues struct {
	sequence uint64 // of the reading; see [origin]
	slot     int64
	values   frame.Values
}

// reset empties m for the values of a row.
func (m *missedValues) reset(row *frame.Row, sequence uint64) {
	m.sequence = sequence
	m.slot = row.Slot
	m.values.Reset()
	m.values.Extend(row.Points())
}

// takeMissed returns the values of a device that the step has missed, or nil, and forgets them.
func (s *Step) takeMissed(source *sdk.Source) *missedValues {
	missed := s.missed[source]
	if missed != nil {
		delete(s.missed, source)
	}
	return missed
}

// missedFor returns where to keep the missed values of a row, or nil if a later reading has taken that place.
// It uses the memory of spare, unless that is nil.
func (s *Step) missedFor(row *frame.Row, sequence uint64, spare *missedValues) *missedValues {
	if kept := s.missed[row.Source]; kept != nil {
		if kept.sequence > sequence {
			return nil
		}
		if kept.sequence < sequence {
			kept.reset(row, sequence)
		}
		return kept
	}

	if spare == nil {
		spare = &missedValues{}
	}
	if s.missed == nil {
		s.missed = map[*sdk.Source]*missedValues{}
	}
	spare.reset(row, sequence)
	s.missed[row.Source] = spare
	return spare
}

// keepUnchecked keeps those of the latest row's values that are among the points and have been left unchecked.
func (s *Step) keepUnchecked(row *frame.Row, points []int, spare *missedValues) {
	var missed *missedValues
	selectsAll := len(points) == row.Points()
	for i := range row.Problems {
		problem := &row.Problems[i]
		if !IsUnchecked(*problem) {
			continue
		}
		if !selectsAll && !hasPoint(points, problem.Point) {
			continue
		}
		if missed == nil {
			missed = s.missedFor(row, s.sequence, spare)
		}
		if missed == nil {
			return
		}
		missed.values.Set(problem.Point, problem.Suspect)
	}
}

func hasPoint(points []int, point int) bool {
	_, found := slices.BinarySearch(points, point)
	return found
}

// keepUnanswered keeps the values of a row of a call that has had no answer.
func (s *Step) keepUnanswered(sent *frame.Frame, row *frame.Row, sequence uint64) {
	missed := s.missedFor(row, sequence, nil)
	if missed == nil {
		return
	}
	for point, t := range sent.Values.Types[row.Start:row.End] {
		if t != 0 {
			missed.values.Set(point, sent.Value(row, point))
		}
	}
}
