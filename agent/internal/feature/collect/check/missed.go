package check

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// While a processor is down, neither it nor those after it see the values, which
// are checked later and apart from the live polls. A rate check would take that time
// for a gap, and let a spike pass. So a step is given what it has missed ahead of a
// device's next reading, and its verdict on that is dropped.

// noteMissed keeps a copy of those of a reading's values that the step selects and that have had no verdict.
func (s *Step) noteMissed(r *sdk.Reading) {
	var missed *sdk.Reading
	for _, p := range r.Problems {
		if !IsUnchecked(p) || !slices.Contains(s.points(r.Source), p.Point) {
			continue
		}
		if missed == nil {
			missed = &sdk.Reading{Source: r.Source, Slot: r.Slot, Values: make([]sdk.Value, len(r.Values))}
		}
		missed.Values[p.Point] = p.PlainSuspect()
	}
	if missed == nil {
		return
	}
	if s.missed == nil {
		s.missed = map[*sdk.Source]*sdk.Reading{}
	}
	s.missed[r.Source] = missed
}

// noteUnanswered is noteMissed for the readings of a call that has failed.
func (s *Step) noteUnanswered(values []host.CheckValue) {
	for i, v := range values {
		if i == 0 || v.Reading != values[i-1].Reading {
			s.noteMissed(v.Reading)
		}
	}
}

// appendMissed appends the values that the step has missed before a reading. It
// then notes those of the reading itself that an earlier step has left unchecked.
func (s *Step) appendMissed(values []host.CheckValue, r *sdk.Reading, previous func(*sdk.Source) []host.SlotValue) []host.CheckValue {
	if missed := s.missed[r.Source]; missed != nil {
		delete(s.missed, r.Source)
		values = s.appendValues(values, missed, previous)
	}
	s.noteMissed(r)
	return values
}
