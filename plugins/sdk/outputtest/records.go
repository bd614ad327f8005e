package outputtest

import (
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Start is the time of slot 0.
var Start = time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)

// Slot returns the time of the nth slot.
func Slot(n int) time.Time { return Start.Add(time.Duration(n) * time.Second) }

// Poll is a reading of the nth slot with the points a, b and so on, from the
// device d of the input env at the site s.
func Poll(n int, values ...sdk.Value) *sdk.Reading {
	s := &sdk.Source{Site: "s", Input: "env", Device: "d"}
	for i, v := range values {
		s.Points = append(s.Points, sdk.Point{Name: string(rune('a' + i)), Type: v.Type()})
	}
	return &sdk.Reading{Source: s, Slot: Slot(n), Revision: 1, Values: values}
}

// Revised is a [Poll] with a point for each number. A 0 is a failed point, and only zeros are a failed poll.
func Revised(n, revision int, numbers ...int64) *sdk.Reading {
	r := Poll(n, make([]sdk.Value, len(numbers))...)
	r.Revision = revision
	for i, number := range numbers {
		if number == 0 {
			r.SetProblem(i, sdk.BadSensorFailure, "no value")
		} else {
			r.SetInt(i, number)
		}
	}
	if len(r.Problems) == len(numbers) {
		r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "no answer"}}
	}
	return r
}

// Outage covers the slots [from, to) of the device of [Poll].
func Outage(from, to int) *sdk.Outage {
	return &sdk.Outage{Source: Poll(0).Source, From: Slot(from), To: Slot(to), Quality: sdk.BadOutOfService, Reason: "off"}
}
