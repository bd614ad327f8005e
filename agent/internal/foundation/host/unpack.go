package host

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file turns a plugin's answers into readings that can be stored, whatever the plugin has sent.

func unpackValues(packed *wire.Values) ([]sdk.Value, error) {
	if len(packed.GetTypes()) > maxItems {
		return nil, wire.ErrMalformed
	}
	return wireconv.UnpackValues(packed)
}

// unpackProblem gives the fallback for a quality that is unset, unknown or Good.
// It drops a suspect value that is malformed or cannot be stored.
func unpackProblem(packed *wire.Problem, fallback sdk.Quality, r *redactor) sdk.Problem {
	problem, err := wireconv.UnpackProblem(packed)
	if err != nil || unstorableReason(problem.Suspect) != "" {
		problem.Suspect = sdk.Value{}
	}
	if !packed.Quality.IsProblem() {
		problem.Quality = fallback
	}
	problem.Reason = r.cleanReason(problem.Reason)
	return problem
}

// unstorableReason says why no output could hold a value, or returns "".
func unstorableReason(v sdk.Value) string {
	switch {
	case v.Type() == sdk.Float && !isFinite(v.Float()):
		return fmt.Sprintf("the value is %v", v.Float())
	case v.Type() == sdk.String && len(v.String()) > maxTextBytes:
		return fmt.Sprintf("the text is longer than %d bytes", maxTextBytes)
	}
	return ""
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// unpackAnswers checks that a message adds up. pointsOf returns nil for a device that was not asked.
func unpackAnswers(m *wire.Answers, pointsOf func(device uint32) []sdk.Point, r *redactor) ([]PollAnswer, error) {
	values, err := unpackValues(m.Values)
	if err != nil || len(m.DeviceTimes) != len(m.Devices) {
		return nil, wire.ErrMalformed
	}

	readings := make([]sdk.Reading, len(m.Devices))
	answers := make([]PollAnswer, len(m.Devices))
	for i, id := range m.Devices {
		n := len(pointsOf(id))
		if n == 0 || n > len(values) {
			return nil, wire.ErrMalformed
		}
		readings[i] = sdk.Reading{DeviceTime: wire.OptionalTime(m.DeviceTimes[i]), Values: values[:n:n]}
		answers[i] = PollAnswer{Device: int(id), Reading: &readings[i], Trace: r.redact(m.Traces[id])}
		values = values[n:]
	}
	if len(values) > 0 {
		return nil, wire.ErrMalformed
	}

	for _, packed := range m.Problems {
		if int64(packed.Index) >= int64(len(readings)) {
			return nil, wire.ErrMalformed
		}
		reading := &readings[packed.Index]
		if packed.Point < sdk.AllPoints || int(packed.Point) >= len(reading.Values) {
			return nil, wire.ErrMalformed
		}
		addProblem(reading, unpackProblem(packed, sdk.BadCommunicationError, r))
	}
	return answers, nil
}

func hasFailedAsWhole(r *sdk.Reading) bool {
	return len(r.Problems) > 0 && r.Problems[0].Point == sdk.AllPoints
}

// hasProblem relies on a reading's problems being in the order of their points.
func hasProblem(r *sdk.Reading, point int) bool {
	_, ok := slices.BinarySearchFunc(r.Problems, point, func(p sdk.Problem, point int) int { return p.Point - point })
	return ok
}

// addProblem lets a problem of the whole reading win over those of single points.
func addProblem(r *sdk.Reading, problem sdk.Problem) {
	if problem.Point == sdk.AllPoints {
		clear(r.Values)
		r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: problem.Quality, Reason: problem.Reason}}
		return
	}
	if hasFailedAsWhole(r) {
		return
	}
	r.Values[problem.Point] = problem.Suspect // SetProblem keeps the point's value as the suspect.
	r.SetProblem(problem.Point, problem.Quality, problem.Reason)
}

// refuseInvalidValues replaces with a problem each value that is not of its point's type or cannot be stored.
// With requireAll, a point that has neither a value nor a problem gets a problem too.
// The reading has only the picked points.
func refuseInvalidValues(r *sdk.Reading, points []sdk.Point, picked []int, requireAll bool) {
	if hasFailedAsWhole(r) {
		return
	}
	for i, v := range r.Values {
		point := &points[i]
		if picked != nil {
			point = &points[picked[i]]
		}

		quality := sdk.BadConfigurationError
		reason := ""
		switch {
		case v.IsZero():
			if requireAll && !hasProblem(r, i) {
				reason = "the plugin gave no value"
			}
		case v.Type() != point.Type:
			reason = fmt.Sprintf("the plugin gave a value of type %v for a point of type %v", v.Type(), point.Type)
		default:
			quality = sdk.BadSensorFailure
			reason = unstorableReason(v)
		}
		if reason != "" {
			addProblem(r, sdk.Problem{Point: i, Quality: quality, Reason: reason})
		}
	}
}

// refuseFutureTime keeps values from being Good that the device dates to a time at
// which they cannot have been measured. That time is kept only in the reason.
func refuseFutureTime(r *sdk.Reading, now time.Time) {
	if r.DeviceTime.IsZero() || r.DeviceTime.Sub(now) <= sdk.MaxClockLead {
		return
	}
	reason := fmt.Sprintf("the device's time, %s, is more than a day in the future", r.DeviceTime.Format(time.RFC3339))
	r.DeviceTime = time.Time{}
	for i, v := range r.Values {
		if !v.IsZero() {
			r.SetProblem(i, sdk.BadSensorFailure, reason)
		}
	}
}
