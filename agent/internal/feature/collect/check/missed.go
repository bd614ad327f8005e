package check

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// While a processor is down, neither it nor the processors after it see the values, which are rechecked later, apart
// from the live polls. When the processor is back, a rate check would take that time for a gap, and let a spike pass.
// So a step is first sent the last values that it missed of a device, ahead of that device's next reading. Its verdict
// on those values is ignored.

// keepMissed keeps a copy of those of a reading's values that the step selects and that have had no verdict.
func (s *Step) keepMissed(reading *sdk.Reading) {
	var missed *sdk.Reading
	for _, p := range reading.Problems {
		if !IsUnchecked(p) || !slices.Contains(s.points(reading.Source), p.Point) {
			continue
		}
		if missed == nil {
			missed = blankCopy(reading)
		}
		missed.Values[p.Point] = p.Suspect
	}
	if missed == nil {
		return
	}

	if s.missed == nil {
		s.missed = map[*sdk.Source]*sdk.Reading{}
	}
	s.missed[reading.Source] = missed
}

// appendMissed appends the values of a device that the step has missed, and forgets them.
func (s *Step) appendMissed(values []host.CheckValue, source *sdk.Source, lastGood lastGoodFunc) []host.CheckValue {
	missed := s.missed[source]
	if missed == nil {
		return values
	}
	delete(s.missed, source)
	return s.appendValues(values, missed, lastGood)
}

// blankCopy returns a reading of the same source and slot, with no values.
func blankCopy(reading *sdk.Reading) *sdk.Reading {
	return &sdk.Reading{Source: reading.Source, Slot: reading.Slot, Values: make([]sdk.Value, len(reading.Values))}
}
