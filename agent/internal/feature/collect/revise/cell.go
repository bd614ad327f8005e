package revise

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// cell is one point of a reading. Its value is Good or suspect, or there is none.
type cell struct {
	quality sdk.Quality
	flags   sdk.ProblemFlags
	value   sdk.Value
	reason  string
}

// cellsOf returns a cell for each point of a reading.
func cellsOf(r *sdk.Reading) []cell {
	cells := make([]cell, len(r.Values))
	for point, value := range r.Values {
		cells[point] = cell{quality: sdk.Good, value: value}
	}
	for _, p := range r.Problems {
		c := cell{quality: p.Quality, flags: p.Flags, value: p.Suspect, reason: p.Reason}
		if p.Point == sdk.AllPoints {
			cells = slices.Repeat([]cell{c}, len(cells))
			continue
		}
		cells[p.Point] = c
	}
	return cells
}

func (c cell) isUnchecked() bool { return c.flags&sdk.Unchecked != 0 }

// isSpike reports whether a processor found that the value changed too fast.
func (c cell) isSpike() bool {
	return c.quality == sdk.UncertainSensorNotAccurate && c.flags&sdk.DeviceReported == 0
}

// sameAs ignores the reasons, since another reason alone is not worth a revision.
func (c cell) sameAs(other cell) bool {
	return c.quality == other.quality && c.value == other.value && c.isUnchecked() == other.isUnchecked()
}

// problem returns a cell that is not Good as the problem of a point.
func (c cell) problem(point int) sdk.Problem {
	return sdk.Problem{Point: point, Quality: c.quality, Flags: c.flags, Reason: c.reason, Suspect: c.value}
}

// countValues counts the Good and the suspect values.
func (s slotOffers) countValues() int {
	count := 0
	for _, reading := range s {
		for _, c := range cellsOf(reading) {
			if !c.value.IsZero() {
				count++
			}
		}
	}
	return count
}
